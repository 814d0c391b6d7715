/* A job from its start until its last process is gone. */
#include "daemon/controller/restore/recovery.h"
#include "lib/base/log.h"
#include "lib/base/ranges.h"
#include "lib/explain/explain.h"

void run_begin(struct controller *controller, struct job *job)
{
    job->run = xcalloc(1, sizeof(*job->run));
    job->run->ready = xcalloc(job->record->n_node_allocs, sizeof(bool));
    job->run->serials = xcalloc(job->record->n_node_allocs, sizeof(uint64_t));
    job->family->admitted += !job->admitted;
    job->admitted = true;
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        struct node_state *node = node_find(controller, job->record->node_allocs[i]->node);
        if (node && !job->record->node_allocs[i]->ended)
            VEC_PUSH(&node->jobs, job);
    }
}

void run_free(struct job *job)
{
    if (!job->run)
        return;
    VEC_EACH (step, &job->run->steps)
        record_free(*step);
    VEC_FREE(&job->run->steps);
    free(job->run->ready);
    free(job->run->serials);
    free(job->run);
    job->run = NULL;
}

/* So that `berth why` can still say what kept it from better GPUs or cores when those jobs have gone. */
static void note_neighbours(const struct controller *controller, NodeAlloc *node_alloc)
{
    enum { MAX_NEIGHBOURS = 16 };
    int index = cluster_find_node(controller->cluster, node_alloc->node);
    const struct job_set *jobs = &controller->nodes[index]->jobs;
    if (!jobs->count || !node_alloc_could_be_better(&controller->cluster->nodes.items[index], node_alloc))
        return;
    if (controller->cluster->settings.private_data & PRIVATE_JOBS) {
        RECORD_APPEND(node_alloc, neighbours, 0);
        return;
    }
    for (size_t i = 0; i < MIN(jobs->count, MAX_NEIGHBOURS); i++)
        RECORD_APPEND(node_alloc, neighbours, jobs->items[i]->record->id);
    sort(node_alloc->neighbours, node_alloc->n_neighbours, sizeof(uint32_t), compare_u32);
}

/* What the scheduler has decided, apart from the shares. */
static void record_terms(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    const struct alloc *alloc = job->sched.alloc;
    const struct shape *shape = alloc->shape;
    const Reservation *reservation = reservation_find(controller, job->spec->record->reservation);
    int64_t deadline = job->spec->record->deadline;
    SCOPED(tres_list, tres);
    alloc_list_tres(alloc, controller->cluster, &tres);
    record->priority = sched_priority(controller->sched, shape, &job->sched, spec_priority(job->spec->record));
    record->time_limit_min = alloc->end == NEVER ? UNLIMITED : (uint32_t)((alloc->end - alloc->start) / 60);
    if (alloc->is_preempted) /* in the very pass that started it */
        record->time_limit_min = shape_request(shape)->time_limit_min;
    if (deadline)
        record->time_limit_min = (uint32_t)MIN(record->time_limit_min, MAX(1, (deadline - record->start_time) / 60));
    record->mem_basis = shape_request(shape)->mem_basis;
    record->mem_mb = shape_request(shape)->mem_mb;
    record->billing = tres_get(&tres, "billing");
    record->association = shape_assoc_policy(shape)->member->record->id;
    record->reservation_id = reservation ? reservation->id : 0;
    record->backfilled = alloc->backfilled;
}

void job_start(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    int64_t now_ms = controller->io->now_ms(controller->io->context);
    record->state = JOB_STATE__RUNNING;
    record->reason = REASON__None;
    record->start_time = now_ms / 1000;
    record->start_fraction_ms = (uint32_t)(now_ms % 1000);
    record_terms(controller, job);
    shares_from_alloc(controller->cluster, job->sched.alloc, record);
    for (size_t i = 0; i < record->n_node_allocs; i++)
        note_neighbours(controller, record->node_allocs[i]);
    record_set_text(&record->head_host,
                    text_or(node_host(controller, node_find(controller, record->node_allocs[0]->node)),
                            text_or(controller->own_host, "127.0.0.1")));
    run_begin(controller, job);
    job_count(controller, job, true);
    job_begin_charge(controller, job, (double)now_ms / 1000);
    job_announce(controller, job);
    statistics_count_start(controller, record);
    if (controller->recovery && record->id <= controller->recovery->last_saved_id && !record->attempt)
        log_line("job %u starts, and may have run once already after the backup was made", record->id);
    mail_begin(controller, job);
    job_watch(controller, job);
    record->preparing = *controller->cluster->settings.hooks.controller_prolog != 0;
    if (record->preparing)
        errand_prolog(controller, job);
    else
        job_launch(controller, job);
}

void job_launch(struct controller *controller, struct job *job)
{
    job->record->awaits_nodes = job->spec->record->kind == JOB_KIND__BATCH && job->record->n_node_allocs > 1;
    job_touch(controller, job);
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        share_send(controller, job, i, true);
}

void job_set_suspended(struct controller *controller, struct job *job, bool suspended)
{
    Job *record = job->record;
    int64_t now = now_s(controller);
    record->suspended_s += suspended ? 0 : now - record->suspend_time;
    record->suspend_time = now;
    record->state = suspended ? JOB_STATE__SUSPENDED : JOB_STATE__RUNNING;
    if (suspended)
        job_end_charge(controller, job, now_exact_s(controller));
    else
        job_begin_charge(controller, job, now_exact_s(controller));
    job_announce(controller, job);
    job_send_control(controller, job);
}

bool job_is_ready(const struct job *job)
{
    for (size_t i = 0; job->run && i < job->record->n_node_allocs; i++)
        if (!job->run->ready[i] && !job->record->node_allocs[i]->ended)
            return false;
    return job->run && job->record->state == JOB_STATE__RUNNING;
}

bool job_is_starting(const struct controller *controller, const struct job *job)
{
    if (!job_is_active(job->record))
        return false;
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        if (job->run->ready[i] || job->record->node_allocs[i]->ended)
            continue;
        const struct node_state *node = node_find(controller, job->record->node_allocs[i]->node);
        if (job->run->serials[i] || (node && node->agent))
            return true;
    }
    return job->record->preparing;
}

void job_start_script_if_ready(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    if (!record->awaits_nodes || !job_is_active(record))
        return;
    /* From the last, since the first nodes are the first to be ready. */
    for (size_t i = record->n_node_allocs - 1; i > 0; i--)
        if (!job->run->ready[i] && !record->node_allocs[i]->ended)
            return;
    record->awaits_nodes = false;
    job_touch(controller, job);
    share_send(controller, job, 0, false);
}

int job_share_on(const struct job *job, const char *node)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (streq(job->record->node_allocs[i]->node, node))
            return (int)i;
    return -1;
}

void job_stop(struct controller *controller, struct job *job, JobState state, Reason reason)
{
    Job *record = job->record;
    if (!job_is_active(record))
        return;
    record->end_time = now_s(controller);
    if (record->state == JOB_STATE__SUSPENDED)
        record->suspended_s += record->end_time - record->suspend_time;
    record->state = state;
    record->reason = reason;
    record->completing = true;
    job_end_charge(controller, job, now_exact_s(controller));
    job_announce(controller, job);
    job_send_control(controller, job);
}

void job_cancel(struct controller *controller, struct job *job, uid_t by)
{
    Job *record = job->record;
    if (job_has_ended(record))
        return;
    record->canceller_case = JOB__CANCELLER_CANCELLED_BY;
    record->cancelled_by = by;
    if (record->state == JOB_STATE__PENDING) {
        job_end_unstarted(controller, job, JOB_STATE__CANCELLED, record->reason);
    } else if (record->requeue_next) {
        record->requeue_next = false;
        record->state = JOB_STATE__CANCELLED;
        job_announce(controller, job);
    } else {
        job_stop(controller, job, JOB_STATE__CANCELLED, REASON__None);
    }
}

/* A job that comes back to the queue after short runs starts at once the first time, and then later and later. */
static void set_delay(const Job *past, Job *next, int64_t now)
{
    enum { SHORT_RUN_S = 60, LONGEST_DELAY_S = 600, MAX_DOUBLINGS = 10 };
    bool was_interrupted =
        past->state == JOB_STATE__PREEMPTED || (past->state == JOB_STATE__NODE_FAIL && !past->launch_failed);
    if (past->start_time && job_elapsed_s(past, past->end_time) >= SHORT_RUN_S)
        return;
    next->short_runs = past->short_runs;
    if (!past->start_time || was_interrupted)
        return;
    if (next->short_runs++)
        next->not_before = now + MIN(LONGEST_DELAY_S, 1 << MIN(past->short_runs, MAX_DOUBLINGS));
}

static void begin_next_attempt(struct controller *controller, struct job *job)
{
    Job *past = job->record, *next = record_new(&job__descriptor);
    struct error unused;
    past->requeue_next = false;
    batch_put_attempt(&controller->batch, past, job->spec->id, job->spec->record->uid);
    next->id = past->id;
    next->token = past->token;
    next->array_id = past->array_id;
    next->array_task = past->array_task;
    next->attempt = past->attempt + 1;
    next->hold = past->hold;
    next->held_by_site = past->held_by_site;
    record_set_text(&next->restart_cause, past->failure);
    next->failed_prologs = past->prolog_failed ? past->failed_prologs : 0;
    next->submit_time = now_s(controller);
    if (past->launch_failed) { /* it keeps its place in the queue */
        next->submit_time = past->submit_time;
        next->eligible_time = past->eligible_time;
    }
    set_delay(past, next, now_s(controller));
    next->time_limit_min = past->time_limit_min;
    if (spec_shape(controller, job->spec, &unused))
        job_apply_spec(next, job->spec);
    job->record = next;
    record_free(past);
    job_count(controller, job, true);
    job_announce(controller, job);
    job_review_soon(controller, job);
}

void job_hold_for_site(Job *record)
{
    record->held_by_site |= !record->hold;
    record->hold = record->hold ? record->hold : REASON__JobHeldUser;
}

bool job_may_be_requeued(const struct controller *controller, const struct job *job)
{
    const JobSpec *spec = job->spec->record;
    if (!job->family->payload_size) /* it is no batch job, or was adopted without its script */
        return false;
    if (recovery_awaits_job(controller, job)) /* it may have finished */
        return false;
    if (spec->requeue == CHOICE__YES)
        return true;
    if (job->record->prolog_failed)
        return controller->cluster->settings.hooks.requeue_on_prolog_failure;
    return job->record->awaits_nodes; /* so nothing of it has run */
}

void job_requeue(struct controller *controller, struct job *job)
{
    if (job->run) {
        job->record->requeue_next = true;
        job_stop(controller, job, JOB_STATE__REQUEUED, REASON__None);
        job_touch(controller, job);
    } else {
        job_count_revived(controller, job);
        begin_next_attempt(controller, job);
    }
}

static void count_end(Statistics *statistics, JobState state)
{
    statistics->completed += state == JOB_STATE__COMPLETED || state == JOB_STATE__FAILED;
    statistics->cancelled += state == JOB_STATE__CANCELLED;
    statistics->failed += state == JOB_STATE__NODE_FAIL;
    statistics->preempted += state == JOB_STATE__PREEMPTED;
}

static void finish(struct controller *controller, struct job *job)
{
    steps_end_all(controller, job);
    run_free(job);
    sched_release(controller->sched, &job->sched);
    job_withdraw(controller, job);
    job->record->completing = false;
    if (job->record->adopted && !job->family->payload_size) /* whatever asked for it, a node's word is never launched */
        job->record->requeue_next = false;
    if (!job->record->requeue_next)
        job->client = NULL;
    job_set_timer(controller, job, NEVER);
    if (controller->closer)
        peers_note_news(controller, 0);
    errand_epilog(controller, job);
    completion_note(controller, job);
    count_end(controller->statistics, job->record->state);
    if (job->record->requeue_next) {
        mail_end(controller, job);
        begin_next_attempt(controller, job);
    } else {
        job_announce(controller, job);
        job_count_over(controller, job);
        mail_end(controller, job);
    }
}

static void mark_ended(struct controller *controller, struct job *job, size_t node_index)
{
    struct node_state *node = node_find(controller, job->record->node_allocs[node_index]->node);
    job->record->node_allocs[node_index]->ended = true;
    if (node)
        VEC_DROP(&node->jobs, job);
    job_touch(controller, job);
}

static void finish_if_gone(struct controller *controller, struct job *job)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (!job->record->node_allocs[i]->ended)
            return;
    finish(controller, job);
}

void job_take_usage(struct job *job, size_t node_index, const Report *report)
{
    NodeAlloc *part = job->record->node_allocs[node_index];
    for (size_t i = 0; i < MIN(part->n_gpus, report->n_gpus); i++) {
        record_free(part->gpus[i]->use);
        part->gpus[i]->use = record_clone(report->gpus[i]);
    }
    if (node_index == 0 && report->usage) {
        record_free(job->record->batch_usage);
        job->record->batch_usage = record_clone(report->usage);
    }
}

JobState report_end_state(const Report *report)
{
    if (report->state == JOB_STATE__OUT_OF_MEMORY)
        return report->state;
    return report->state > JOB_STATE__SUSPENDED && report->state <= JOB_STATE__NODE_FAIL ? report->state
                                                                                         : JOB_STATE__CANCELLED;
}

/* A job that carries on after a step has run out of memory may still succeed. */
static JobState state_after(const struct job *job, const Report *report)
{
    if (report->state == JOB_STATE__FAILED && job->run->ran_out_of_memory)
        return JOB_STATE__OUT_OF_MEMORY;
    return report_end_state(report);
}

static bool is_listed(const char *codes, uint32_t status)
{
    SCOPED(numbers, list);
    uint32_t code = WEXITSTATUS(status);
    return *codes && WIFEXITED(status) && ranges_parse(codes, UINT8_MAX, &list) &&
           bsearch(&code, list.items, list.count, sizeof(code), compare_u32);
}

/* RequeueExit and RequeueExitHold */
static void requeue_for_status(const struct controller *controller, struct job *job)
{
    const struct settings *site = &controller->cluster->settings;
    Job *record = job->record;
    bool hold = is_listed(site->requeue_exit_hold, record->status);
    if (!job->family->payload_size || controller->closer || !(hold || is_listed(site->requeue_exit, record->status)))
        return;
    record->requeue_next = true;
    if (hold)
        job_hold_for_site(record);
}

/* A job that ends of itself during its grace has still been preempted, since it may only have saved its work. */
void job_take_outcome(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    Job *record = job->record;
    bool was_active = job_is_active(record);
    JobState state = state_after(job, report);
    Reason reason = state == JOB_STATE__TIMEOUT         ? REASON__TimeLimit
                    : state == JOB_STATE__OUT_OF_MEMORY ? REASON__OutOfMemory
                    : state != JOB_STATE__FAILED        ? REASON__None
                    : *report->failure                  ? REASON__JobLaunchFailure
                    : WIFSIGNALED(report->status)       ? REASON__RaisedSignal
                                                        : REASON__NonZeroExitCode;
    job_touch(controller, job);
    if (node_index == 0)
        record->status = report->status;
    if (*report->failure && !*record->failure)
        record_set_text(&record->failure, report->failure);
    if (report->time && report->time < now_s(controller) - 1) /* a daemon was away */
        job_end_charge(controller, job, (double)MAX(record->start_time, report->time));
    if (was_active && (state == JOB_STATE__COMPLETED || state == JOB_STATE__FAILED)) {
        if (record->preempt_end)
            job_make_way(controller, job);
        else
            requeue_for_status(controller, job);
    }
    job_stop(controller, job, state, reason);
    if (was_active && report->time)
        record->end_time = MAX(record->start_time, MIN(report->time, record->end_time));
}

void job_end_share(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    mark_ended(controller, job, node_index);
    job_take_outcome(controller, job, node_index, report);
    finish_if_gone(controller, job);
}

/* --no-kill. What the job had there stays its own, and idle, until it ends. */
static void go_on_without(struct controller *controller, struct job *job, size_t node_index, bool gone,
                          const char *cause)
{
    log_line("job %u goes on, though %s", job->record->id, cause);
    if (!gone)
        share_kill(controller, job, node_index);
    mark_ended(controller, job, node_index);
    steps_lose_share(controller, job, node_index);
    job_start_script_if_ready(controller, job);
    peers_note_news(controller, job->record->id);
}

void job_lose_share(struct controller *controller, struct job *job, size_t node_index, bool gone, const char *cause)
{
    const JobSpec *spec = job->spec->record;
    if (spec->no_kill == CHOICE__YES && node_index > 0 && job_is_active(job->record) && !job->record->gpu_fault) {
        go_on_without(controller, job, node_index, gone, cause);
        return;
    }
    if (gone)
        mark_ended(controller, job, node_index);
    if (job_is_active(job->record)) {
        record_set_text(&job->record->failure, cause);
        record_set_text(&job->record->failed_node, job->record->node_allocs[node_index]->node);
        job->record->requeue_next = job_may_be_requeued(controller, job);
        job_stop(controller, job, JOB_STATE__NODE_FAIL, REASON__NodeDown);
    }
    finish_if_gone(controller, job);
}
