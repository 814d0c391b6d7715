#include "daemon/controller/restore/recovery.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/jobs/holdings.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/restore/adoption.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/restore.h"
#include "lib/base/log.h"

void recovery_find_job(struct controller *controller, struct job *job)
{
    SCOPED(arena, arena);
    const Job *record = job->record;
    if (!job_is_active(record) || job->spec->record->no_kill == CHOICE__YES)
        return;
    bool *kept = ARENA_NEW(&arena, bool, record->n_node_allocs);
    for (size_t i = 0; i < record->n_node_allocs; i++)
        kept[i] = !record->node_allocs[i]->ended;
    if (kept[0] && memchr(kept, false, record->n_node_allocs))
        holdings_give_back_nodes(controller, job, kept);
}

/* Whatever else takes a job from one node ends it on its first too. One with --no-kill goes on in either case. */
static bool may_have_shrunk(const struct job *job, size_t node_index)
{
    const Job *record = job->record;
    return node_index > 0 && job_is_active(record) && !record->preparing && !job_leader(job)->record->awaits_nodes &&
           job->spec->record->no_kill != CHOICE__YES && job->spec->record->distribution != DISTRIBUTION__ARBITRARY;
}

/* The job's first node decides: a job that is still there has given this one back, and any other is lost there. */
static void leave_node(struct controller *controller, struct job *job, size_t node_index)
{
    const struct live_node *first = node_of_job(controller, job, 0);
    log_line("job %u is no longer on %s, which it may have given back", job->record->id,
             job->record->node_allocs[node_index]->node);
    run_leave_node(controller, job, node_index);
    steps_cancel_on_node(controller, job, node_index);
    if (first && first->agent)
        recovery_find_job(controller, job);
}

void recovery_lose_job(struct controller *controller, struct job *job, size_t node_index, bool rebooted)
{
    bool runs_again = false;
    VEC_EACH (run, newer_runs_on(controller, node_of_job(controller, job, node_index)))
        if ((*run)->job_id == job->record->id)
            runs_again = true;
    if (!runs_again && !rebooted && may_have_shrunk(job, node_index)) {
        leave_node(controller, job, node_index);
        return;
    }
    if (job_is_active(job->record) && !runs_again)
        notice_add(controller,
                   "job %u of %s was running when the backup was made, and is not on %s now; how it ended is not "
                   "known, and it is not run again",
                   job->record->id, job->spec->record->user, job->record->node_allocs[node_index]->node);
    job_lose_node(controller, job, node_index, true,
                  "the cluster was restored from a backup that was made while it ran, so how it ended is not known");
}

static void adopt_runs(struct controller *controller, struct live_node *node)
{
    /* From the last, since one that is adopted is taken out. */
    for (size_t i = newer_runs_on(controller, node)->count; i--;) {
        const struct newer_run *run = newer_runs_on(controller, node)->items[i];
        if (run->state && run->state->node_index == 0)
            adoption_try(controller, run);
    }
}

/* Returns whether the jobs that wait must go on waiting for it. */
static bool settle_node(struct controller *controller, struct live_node *node)
{
    NodeStatus *status = node->status;
    if (!restore_awaits_node(controller, node->status))
        return false;
    VEC_EACH (run, newer_runs_on(controller, node))
        restore_note_running(controller, (*run)->job_id);
    if (!node->agent)
        return *status->boot_id && !status->given_up;
    if (!newer_runs_on(controller, node)->count) {
        status->recovered_at = restore_record(controller)->restore_time;
        node_store(controller, node);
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
            (record->reason == REASON__Recovering) != restore_keeps_back(controller, (*job)->record->id))
            job_review_soon(controller, *job);
    }
}

/* Returns whether some node that had been in service has yet to report. */
static bool settle_nodes(struct controller *controller)
{
    bool any_is_away = false;
    restore_forget_running(controller);
    for (size_t i = 0; i < nodes_count(controller); i++)
        if (settle_node(controller, node_at(controller, i)))
            any_is_away = true;
    return any_is_away;
}

int64_t recovery_advance(struct controller *controller)
{
    if (!restore_record(controller))
        return NEVER;
    for (size_t i = 0; i < nodes_count(controller); i++)
        newer_runs_kill_cancelled(controller, node_at(controller, i));
    for (size_t i = 0; restore_is_open(controller) && i < nodes_count(controller); i++)
        adopt_runs(controller, node_at(controller, i));

    bool kept_any_back = restore_awaits_reports(controller) || restore_any_is_running(controller);
    bool any_is_away = settle_nodes(controller);
    if (restore_awaits_reports(controller) && (!any_is_away || now_s(controller) >= restore_reports_due(controller))) {
        if (any_is_away)
            log_line("some nodes have not reported since the restore; the jobs that waited in the backup now start");
        restore_stop_awaiting_reports(controller);
        for (size_t i = 0; i < nodes_count(controller); i++) /* those that are off can be given jobs now */
            node_refresh(controller, node_at(controller, i));
    }
    if (!restore_awaits_reports(controller) && (kept_any_back || restore_any_is_running(controller)))
        review_kept_jobs(controller);
    if (restore_any_is_running(controller)) /* one may wait for an earlier run of its job to end */
        return now_s(controller) + STORE_RETRY_S;
    return restore_awaits_reports(controller) ? restore_reports_due(controller) : NEVER;
}
