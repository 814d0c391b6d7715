/* A job from its start until its last process is gone. */
#include "controller/internal.h"
#include "explain/explain.h"

void run_begin(struct controller *controller, struct job *job)
{
    job->run = xcalloc(1, sizeof(*job->run));
    job->run->ready = xcalloc(job->record->n_shares, sizeof(bool));
    job->family->admitted += !job->admitted;
    job->admitted = true;
    for (size_t i = 0; i < job->record->n_shares; i++) {
        struct node_state *node = node_find(controller, job->record->shares[i]->node);
        if (node && !job->record->shares[i]->ended)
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
    free(job->run);
    job->run = NULL;
}

/* So that `berth why` can still say what kept it from better GPUs or cores when those jobs have gone. */
static void note_neighbours(const struct controller *controller, Share *share)
{
    enum { MOST_NEIGHBOURS = 16 };
    int index = cluster_find_node(controller->cluster, share->node);
    const struct job_set *jobs = &controller->nodes[index]->jobs;
    if (!jobs->count || !share_could_be_better(&controller->cluster->nodes.items[index], share))
        return;
    for (size_t i = 0; i < MIN(jobs->count, MOST_NEIGHBOURS); i++)
        RECORD_APPEND(share, neighbours, jobs->items[i]->record->id);
    sort(share->neighbours, share->n_neighbours, sizeof(uint32_t), compare_u32);
}

void job_start(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    const struct request *request = &job->sched.holding->shape->demand.request;
    int64_t now_ms = controller->io->now_ms(controller->io->context), deadline = job->spec->record->deadline;
    record->state = JOB_STATE__RUNNING;
    record->reason = REASON__None;
    record->start_time = now_ms / 1000;
    record->start_fraction_ms = (uint32_t)(now_ms % 1000);
    record->time_limit_min = request->time_limit_min;
    if (deadline)
        record->time_limit_min = (uint32_t)MIN(record->time_limit_min, MAX(1, (deadline - record->start_time) / 60));
    record->mem_basis = request->mem_basis;
    record->mem_mb = request->mem_mb;
    shares_from_holding(controller->cluster, job->sched.holding, record);
    for (size_t i = 0; i < record->n_shares; i++)
        note_neighbours(controller, record->shares[i]);
    heap_remove(&controller->timers, &job->timer);
    run_begin(controller, job);
    job_announce(controller, job);
    for (size_t i = 0; i < record->n_shares; i++)
        share_send(controller, job, i, true);
}

bool job_is_ready(const struct job *job)
{
    for (size_t i = 0; job->run && i < job->record->n_shares; i++)
        if (!job->run->ready[i])
            return false;
    return job->run && job->record->state == JOB_STATE__RUNNING;
}

int job_share_on(const struct job *job, const char *node)
{
    for (size_t i = 0; i < job->record->n_shares; i++)
        if (streq(job->record->shares[i]->node, node))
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

static void begin_next_attempt(struct controller *controller, struct job *job)
{
    Job *past = job->record, *next = record_new(&job__descriptor);
    struct error unused;
    past->requeue_next = false;
    batch_put_attempt(&controller->batch, past, job->spec->id, job->spec->record->uid);
    next->id = past->id;
    next->array_id = past->array_id;
    next->array_task = past->array_task;
    next->attempt = past->attempt + 1;
    next->hold = past->hold;
    record_set_text(&next->restart_cause, past->failure);
    next->submit_time = now_s(controller);
    next->time_limit_min = past->time_limit_min;
    if (spec_shape(controller, job->spec, &unused))
        job_apply_spec(next, job->spec);
    job->record = next;
    record_free(past);
    job_announce(controller, job);
    job_review_soon(controller, job);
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

static void finish(struct controller *controller, struct job *job)
{
    steps_end_all(controller, job);
    run_free(job);
    sched_release(controller->sched, &job->sched);
    job_withdraw(controller, job);
    job->record->completing = false;
    job->client = NULL;
    if (controller->closer)
        peers_note_news(controller, 0);
    if (job->record->requeue_next) {
        begin_next_attempt(controller, job);
    } else {
        job_announce(controller, job);
        job_count_over(controller, job);
    }
}

static void mark_ended(struct controller *controller, struct job *job, size_t share)
{
    struct node_state *node = node_find(controller, job->record->shares[share]->node);
    job->record->shares[share]->ended = true;
    if (node)
        VEC_DROP(&node->jobs, job);
    job_touch(controller, job);
}

static void finish_if_gone(struct controller *controller, struct job *job)
{
    for (size_t i = 0; i < job->record->n_shares; i++)
        if (!job->record->shares[i]->ended)
            return;
    finish(controller, job);
}

void job_take_usage(struct job *job, size_t share, const Report *report)
{
    Share *part = job->record->shares[share];
    for (size_t i = 0; i < MIN(part->n_gpus, report->n_gpus); i++) {
        record_free(part->gpus[i]->use);
        part->gpus[i]->use = record_clone(report->gpus[i]);
    }
    if (share == 0 && report->usage) {
        record_free(job->record->batch_usage);
        job->record->batch_usage = record_clone(report->usage);
    }
}

/* A job that carries on after a step has run out of memory may still succeed. */
static JobState state_after(const struct job *job, const Report *report)
{
    if (report->state == JOB_STATE__OUT_OF_MEMORY ||
        (report->state == JOB_STATE__FAILED && job->run->ran_out_of_memory))
        return JOB_STATE__OUT_OF_MEMORY;
    return report->state > JOB_STATE__SUSPENDED && report->state <= JOB_STATE__NODE_FAIL ? report->state
                                                                                         : JOB_STATE__CANCELLED;
}

void job_end_share(struct controller *controller, struct job *job, size_t share, const Report *report)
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
    mark_ended(controller, job, share);
    if (share == 0)
        record->status = report->status;
    if (*report->failure && !*record->failure)
        record_set_text(&record->failure, report->failure);
    job_stop(controller, job, state, reason);
    if (was_active && report->time) /* which may be long ago, if a daemon was away */
        record->end_time = MAX(record->start_time, MIN(report->time, record->end_time));
    finish_if_gone(controller, job);
}

void job_lose_share(struct controller *controller, struct job *job, size_t share, bool gone, const char *cause)
{
    const JobSpec *spec = job->spec->record;
    if (gone)
        mark_ended(controller, job, share);
    if (job_is_active(job->record)) {
        record_set_text(&job->record->failure, cause);
        job->record->requeue_next = spec->kind == JOB_KIND__BATCH && spec->requeue == CHOICE__YES;
        job_stop(controller, job, JOB_STATE__NODE_FAIL, REASON__NodeDown);
    }
    finish_if_gone(controller, job);
}
