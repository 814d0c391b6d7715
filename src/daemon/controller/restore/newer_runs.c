#include "daemon/controller/restore/newer_runs.h"

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/nodes/stale.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/restore.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"

enum { MAX_REPORTS_KEPT = 65536 };

struct newer_runs {
    struct map by_node; /* a node's name to its struct newer_run_list */
};

static void run_done(struct newer_run *run)
{
    VEC_EACH (report, &run->reports)
        record_free(*report);
    VEC_FREE(&run->reports);
    record_free(run->state);
    free(run);
}

static void list_free(void *value)
{
    struct newer_run_list *list = value;
    VEC_EACH (run, list)
        run_done(*run);
    VEC_FREE(list);
    free(list);
}

struct newer_runs *newer_runs_new(void)
{
    return xcalloc(1, sizeof(struct newer_runs));
}

void newer_runs_free(struct newer_runs *newer_runs)
{
    map_clear(&newer_runs->by_node, list_free);
    free(newer_runs);
}

static struct newer_run_list *list_of(const struct controller *controller, const struct live_node *node)
{
    return map_get_text(&controller->newer_runs->by_node, node->status->name);
}

const struct newer_run_list *newer_runs_on(const struct controller *controller, const struct live_node *node)
{
    static const struct newer_run_list none = {0};
    const struct newer_run_list *list = list_of(controller, node);
    return list ? list : &none;
}

struct newer_run *newer_run_find(const struct controller *controller, const struct live_node *node, uint32_t job_id,
                                 uint32_t attempt)
{
    VEC_EACH (run, newer_runs_on(controller, node))
        if ((*run)->job_id == job_id && (*run)->attempt == attempt)
            return *run;
    return NULL;
}

void newer_run_drop(struct controller *controller, const struct live_node *node, struct newer_run *run)
{
    struct newer_run_list *list = list_of(controller, node);
    VEC_DROP(list, run);
    run_done(run);
}

void newer_runs_forget(struct controller *controller, const struct live_node *node)
{
    struct newer_run_list *list =
        map_take(&controller->newer_runs->by_node, node->status->name, strlen(node->status->name));
    if (list)
        list_free(list);
    if (restore_awaits_node(controller, node->status))
        deadline_bring_forward(controller, DUE_RECOVERY, 0);
}

/* The backup knows a run that was being killed when it was made. A job can also have been cancelled since the restore.
 */
static bool is_known_to_be_over(const struct controller *controller, const Attempt *attempt)
{
    const struct job *job = job_find(controller, attempt->job_id);
    if (!job)
        return false;
    if (job->record->state == JOB_STATE__CANCELLED && job->record->end_time >= restore_record(controller)->begin_time)
        return true;
    if (attempt->number == job->record->attempt)
        return job_has_ended(job->record);
    return attempt->number < job->record->attempt;
}

bool newer_run_claim(struct controller *controller, struct live_node *node, const Attempt *attempt)
{
    if (!restore_awaits_node(controller, node->status) || is_known_to_be_over(controller, attempt))
        return false;
    if (newer_run_find(controller, node, attempt->job_id, attempt->number))
        return true;
    if (!list_of(controller, node))
        map_put_text(&controller->newer_runs->by_node, node->status->name, xcalloc(1, sizeof(struct newer_run_list)));
    struct newer_run_list *list = list_of(controller, node);
    struct newer_run *run = xcalloc(1, sizeof(*run));
    run->job_id = attempt->job_id;
    run->attempt = attempt->number;
    VEC_PUSH(list, run);
    log_line("%s has job %u, which started after the backup was made; it is left to run, and `scancel %u` ends it",
             node->status->name, run->job_id, run->job_id);
    Order *order = ORDER(DESCRIBE, describe, &(Empty)EMPTY__INIT);
    order->attempt = (Attempt *)attempt;
    peer_send(controller, node->agent, MESSAGE(ORDER, order, order));
    return true;
}

void newer_run_take_state(struct controller *controller, const struct live_node *node, const RunState *state)
{
    struct newer_run *run =
        newer_run_find(controller, node, state->allocation->job->id, state->allocation->job->attempt);
    if (!run || run->state)
        return;
    run->state = record_clone(state);
    deadline_bring_forward(controller, DUE_RECOVERY, 0);
}

/* A job that waited in the backup has run since. One that its node lost goes on waiting. */
static void take_end(struct controller *controller, const struct live_node *node, const Report *report)
{
    struct job *job = job_find(controller, report->attempt->job_id);
    notice_add(controller, "job %u, which started after the backup was made, has ended on %s as %s",
               report->attempt->job_id, node->status->name, state_name(report_end_state(report)));
    if (!job || job->record->state != JOB_STATE__PENDING ||
        job->record->id > restore_record(controller)->last_saved_id || !restore_is_open(controller))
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
    job_apply(controller, job, &(struct job_change){.event = JOB_END, .outcome = report_end_state(report)});
}

void newer_run_take_report(struct controller *controller, struct live_node *node, const Report *report)
{
    struct newer_run *run = newer_run_find(controller, node, report->attempt->job_id, report->attempt->number);
    if (!run)
        return;
    if (report->kind == REPORT__KIND__JOB_ENDED)
        take_end(controller, node, report);
    if (report->kind == REPORT__KIND__JOB_ENDED || report->kind == REPORT__KIND__NEVER_STARTED) {
        newer_run_drop(controller, node, run);
        deadline_bring_forward(controller, DUE_RECOVERY, 0);
    } else if (run->reports.count < MAX_REPORTS_KEPT && (run->state || report->kind != REPORT__KIND__STEP_ENDED)) {
        VEC_PUSH(&run->reports, record_clone(report));
    }
}

static void kill_run(struct controller *controller, struct live_node *node, struct newer_run *run)
{
    Attempt attempt = attempt_of(run->job_id, run->attempt);
    log_line("job %u, which started after the backup was made, is killed on %s", run->job_id, node->status->name);
    newer_run_drop(controller, node, run);
    node_kill_stale(controller, node, &attempt);
    deadline_bring_forward(controller, DUE_RECOVERY, 0);
}

void newer_runs_kill_on(struct controller *controller, struct live_node *node)
{
    const struct newer_run_list *runs = newer_runs_on(controller, node);
    while (node->agent && runs->count)
        kill_run(controller, node, runs->items[0]);
}

bool newer_runs_kill_job(struct controller *controller, uint32_t job_id)
{
    bool found = false;
    if (!restore_is_running(controller, job_id))
        return false;
    for (size_t i = 0; i < nodes_count(controller); i++) {
        struct live_node *node = node_at(controller, i);
        const struct newer_run_list *runs = newer_runs_on(controller, node);
        for (size_t j = runs->count; node->agent && j--;) {
            if (runs->items[j]->job_id != job_id)
                continue;
            kill_run(controller, node, runs->items[j]);
            found = true;
        }
    }
    return found;
}

void newer_runs_kill_cancelled(struct controller *controller, struct live_node *node)
{
    const struct newer_run_list *runs = newer_runs_on(controller, node);
    for (size_t i = runs->count; node->agent && i--;) {
        Attempt attempt = attempt_of(runs->items[i]->job_id, runs->items[i]->attempt);
        if (is_known_to_be_over(controller, &attempt))
            kill_run(controller, node, runs->items[i]);
    }
}
