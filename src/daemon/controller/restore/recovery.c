#include "daemon/controller/restore/recovery.h"

#include "lib/base/dates.h"
#include "lib/base/log.h"

enum { LONGEST_WAIT_FOR_NODES_S = 300, OPEN_FOR_S = 86400, MAX_REPORTS_KEPT = 65536 };

bool recovery_awaits(const struct controller *controller, const struct node_state *node)
{
    return controller->recovery && node->status->recovered_at != controller->recovery->restore_time;
}

bool recovery_awaits_job(const struct controller *controller, const struct job *job)
{
    const struct node_state *node = node_find(controller, job->record->node_allocs[0]->node);
    return node && recovery_awaits(controller, node);
}

bool recovery_is_open(const struct controller *controller)
{
    return controller->recovery && now_s(controller) < controller->recovery->begin_time + OPEN_FOR_S;
}

void recovery_begin(struct controller *controller)
{
    Recovery *recovery = controller->recovery;
    if (!recovery)
        return;
    if (!recovery->begin_time) {
        SCOPED(buf, date);
        format_date_iso(&date, recovery->backup_time);
        log_line("the state is that of a backup of %s, whose last job is %u; new jobs start at %u", date.data,
                 recovery->last_saved_id, recovery->first_new_id);
        recovery->begin_time = now_s(controller);
        batch_put_document(&controller->batch, recovery);
    }
    controller->awaits_reports = now_s(controller) < recovery->begin_time + LONGEST_WAIT_FOR_NODES_S;
}

bool recovery_keeps_back(const struct controller *controller, const struct job *job)
{
    uint32_t id = job->record->id;
    if (!controller->recovery || id > controller->recovery->last_saved_id)
        return false;
    return controller->awaits_reports || map_get(&controller->newer_ids, &id, sizeof(id));
}

struct newer_run *recovery_find_run(const struct node_state *node, uint32_t job_id, uint32_t attempt)
{
    VEC_EACH (run, &node->newer)
        if ((*run)->job_id == job_id && (*run)->attempt == attempt)
            return *run;
    return NULL;
}

void recovery_drop_run(struct node_state *node, struct newer_run *run)
{
    VEC_DROP(&node->newer, run);
    VEC_EACH (report, &run->reports)
        record_free(*report);
    VEC_FREE(&run->reports);
    record_free(run->state);
    free(run);
}

void recovery_forget_runs(struct node_state *node)
{
    while (node->newer.count)
        recovery_drop_run(node, node->newer.items[0]);
    VEC_FREE(&node->newer);
}

/* The backup knows a run that was being killed when it was made. A job can also have been cancelled since the restore.
 */
static bool is_known_to_be_over(const struct controller *controller, const Attempt *attempt)
{
    const struct job *job = job_find(controller, attempt->job_id);
    if (!job)
        return false;
    if (job->record->state == JOB_STATE__CANCELLED && job->record->end_time >= controller->recovery->begin_time)
        return true;
    if (attempt->number == job->record->attempt)
        return job_has_ended(job->record);
    return attempt->number < job->record->attempt;
}

bool recovery_claim_run(struct controller *controller, struct node_state *node, const Attempt *attempt)
{
    if (!recovery_awaits(controller, node) || is_known_to_be_over(controller, attempt))
        return false;
    if (recovery_find_run(node, attempt->job_id, attempt->number))
        return true;
    struct newer_run *run = xcalloc(1, sizeof(*run));
    run->job_id = attempt->job_id;
    run->attempt = attempt->number;
    VEC_PUSH(&node->newer, run);
    log_line("%s has job %u, which started after the backup was made; it is left to run, and `scancel %u` ends it",
             node->status->name, run->job_id, run->job_id);
    Order *order = ORDER(DESCRIBE, describe, &(Empty)EMPTY__INIT);
    order->attempt = (Attempt *)attempt;
    peer_send(controller, node->agent, MESSAGE(ORDER, order, order));
    return true;
}

void recovery_lose_job(struct controller *controller, struct job *job, size_t node_index)
{
    bool runs_again = false;
    VEC_EACH (run, &node_find(controller, job->record->node_allocs[node_index]->node)->newer)
        runs_again |= (*run)->job_id == job->record->id;
    if (job_is_active(job->record) && !runs_again)
        controller_notice(
            controller,
            "job %u of %s was running when the backup was made, and is not on %s now; how it ended is not "
            "known, and it is not run again",
            job->record->id, job->spec->record->user, job->record->node_allocs[node_index]->node);
    job_lose_share(controller, job, node_index, true,
                   "the cluster was restored from a backup that was made while it ran, so how it ended is not known");
}

/* A job that waited in the backup has run since. One that its node lost goes on waiting. */
static void take_end(struct controller *controller, const struct node_state *node, const Report *report)
{
    struct job *job = job_find(controller, report->attempt->job_id);
    controller_notice(controller, "job %u, which started after the backup was made, has ended on %s as %s",
                      report->attempt->job_id, node->status->name, state_name(report_end_state(report)));
    if (!job || job->record->state != JOB_STATE__PENDING || job->record->id > controller->recovery->last_saved_id ||
        !recovery_is_open(controller))
        return;
    job->record->attempt = report->attempt->number;
    if (report_end_state(report) == JOB_STATE__NODE_FAIL) {
        job->record->attempt++;
        job_touch(controller, job);
        return;
    }
    job->record->status = report->status;
    record_set_text(
        &job->record->restart_cause,
        "the cluster was restored from a backup that was made before it ran, so only how it ended is known");
    job_end_unstarted(controller, job, report_end_state(report), REASON__None);
}

void recovery_take_report(struct controller *controller, struct node_state *node, const Report *report)
{
    struct newer_run *run = recovery_find_run(node, report->attempt->job_id, report->attempt->number);
    if (!run)
        return;
    if (report->kind == REPORT__KIND__JOB_ENDED)
        take_end(controller, node, report);
    if (report->kind == REPORT__KIND__JOB_ENDED || report->kind == REPORT__KIND__NEVER_STARTED) {
        recovery_drop_run(node, run);
        controller->chores.recovery = 0;
    } else if (run->reports.count < MAX_REPORTS_KEPT && (run->state || report->kind != REPORT__KIND__STEP_ENDED)) {
        VEC_PUSH(&run->reports, record_clone(report));
    }
}

bool handle_run_state(const struct call *call)
{
    const RunState *state = call->message->run_state;
    const Allocation *allocation = state->allocation;
    if (!allocation || !allocation->job || !allocation->spec || !state->control)
        return true;
    struct newer_run *run = recovery_find_run(call->peer->node, allocation->job->id, allocation->job->attempt);
    if (run && !run->state) {
        run->state = record_clone(state);
        call->controller->chores.recovery = 0;
    }
    return true;
}

static void kill_run(struct controller *controller, struct node_state *node, struct newer_run *run)
{
    Attempt attempt = attempt_of(run->job_id, run->attempt);
    log_line("job %u, which started after the backup was made, is killed on %s", run->job_id, node->status->name);
    recovery_drop_run(node, run);
    node_kill_stale(controller, node, &attempt);
    controller->chores.recovery = 0;
}

void recovery_kill_runs(struct controller *controller, struct node_state *node)
{
    while (node->agent && node->newer.count)
        kill_run(controller, node, node->newer.items[0]);
}

bool recovery_kill_job(struct controller *controller, uint32_t job_id)
{
    bool found = false;
    if (!map_get(&controller->newer_ids, &job_id, sizeof(job_id)))
        return false;
    for (size_t i = 0; i < controller->cluster->nodes.count; i++) {
        struct node_state *node = controller->nodes[i];
        for (size_t j = node->newer.count; node->agent && j--;) {
            if (node->newer.items[j]->job_id != job_id)
                continue;
            kill_run(controller, node, node->newer.items[j]);
            found = true;
        }
    }
    return found;
}

static void kill_cancelled_runs(struct controller *controller, struct node_state *node)
{
    for (size_t i = node->newer.count; node->agent && i--;) {
        struct newer_run *run = node->newer.items[i];
        Attempt attempt = attempt_of(run->job_id, run->attempt);
        if (is_known_to_be_over(controller, &attempt))
            kill_run(controller, node, run);
    }
}

static void adopt_runs(struct controller *controller, struct node_state *node)
{
    /* From the last, since one that is adopted is taken out. */
    for (size_t i = node->newer.count; i--;) {
        const struct newer_run *run = node->newer.items[i];
        if (run->state && run->state->node_index == 0)
            adoption_try(controller, run);
    }
}

/* Returns whether the jobs that wait must go on waiting for it. */
static bool settle_node(struct controller *controller, struct node_state *node)
{
    NodeStatus *status = node->status;
    if (!recovery_awaits(controller, node))
        return false;
    VEC_EACH (run, &node->newer)
        map_put(&controller->newer_ids, &(*run)->job_id, sizeof(uint32_t), node);
    if (!node->agent)
        return *status->boot_id && !status->given_up;
    if (!node->newer.count) {
        status->recovered_at = controller->recovery->restore_time;
        batch_put_node(&controller->batch, status);
        node_refresh(controller, node);
    }
    return false;
}

static void review_kept_jobs(struct controller *controller)
{
    SCOPED(job_set, jobs);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        const Job *record = (*job)->record;
        if (record->state == JOB_STATE__PENDING &&
            (record->reason == REASON__Recovering) != recovery_keeps_back(controller, *job))
            job_review_soon(controller, *job);
    }
}

int64_t recovery_advance(struct controller *controller)
{
    if (!controller->recovery)
        return NEVER;
    size_t node_count = controller->cluster->nodes.count;
    for (size_t i = 0; i < node_count; i++)
        kill_cancelled_runs(controller, controller->nodes[i]);
    for (size_t i = 0; recovery_is_open(controller) && i < node_count; i++)
        adopt_runs(controller, controller->nodes[i]);

    bool had_newer_runs = controller->newer_ids.count, awaited_nodes = controller->awaits_reports, any_is_away = false;
    map_done(&controller->newer_ids);
    for (size_t i = 0; i < node_count; i++)
        any_is_away |= settle_node(controller, controller->nodes[i]);
    int64_t deadline = controller->recovery->begin_time + LONGEST_WAIT_FOR_NODES_S;
    if (!any_is_away || now_s(controller) >= deadline)
        controller->awaits_reports = false;
    if (awaited_nodes && !controller->awaits_reports && any_is_away)
        log_line("some nodes have not reported since the restore; the jobs that waited in the backup now start");
    if (!controller->awaits_reports && (awaited_nodes || had_newer_runs || controller->newer_ids.count))
        review_kept_jobs(controller);
    if (controller->newer_ids.count) /* one may wait for an earlier run of its job to end */
        return now_s(controller) + STORE_RETRY_S;
    return controller->awaits_reports ? deadline : NEVER;
}
