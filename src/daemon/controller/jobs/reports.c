#include "daemon/controller/jobs/reports.h"

#include <assert.h>

#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/relaunch.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/trials.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/log.h"
#include "lib/wire/features.h"

enum { MAX_LAUNCHES_LOST = 3, LONGEST_CAUSE = 512 };

/* One user whom the nodes do not know must not drain them all. */
static bool node_is_to_blame(struct controller *controller, const struct job *job, bool lacks_user)
{
    uid_t uid = job->spec->record->uid;
    return !lacks_user || (user_cache_finds_user(controller->users, uid) && !trial_is_for_user(controller, uid));
}

/* The node, and not the job, is why it could not be started there. Nothing of the job is left on the node. */
static void fail_launch(struct controller *controller, struct job *job, size_t node_index, const char *cause,
                        bool lacks_user)
{
    SCOPED(arena, arena);
    struct live_node *node = node_of_job(controller, job, node_index);
    cause = arena_printf(&arena, "%.*s", LONGEST_CAUSE, cause);
    log_line("%s could not start job %u: %s", node->status->name, job->record->id, cause);
    if (node_is_to_blame(controller, job, lacks_user))
        trial_begin(controller, node, job, cause);
    if (job_is_active(job->record)) {
        job->record->launch_failed = true;
        job_fail_for_node(controller, job, node_index, REASON__JobLaunchFailure,
                          arena_printf(&arena, "its node %s could not start it (%s)", node->status->name, cause));
    }
    job_retry_if_not_begun(controller, job, node_index); /* also if another of its nodes failed first */
    if (shutdown_is_under_way(controller) && job_phase(job->record) == JOB_REQUEUEING)
        job_apply(controller, job, &(struct job_change){.event = JOB_END});
    job_lose_node(controller, job, node_index, true, cause);
}

static void take_ready(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    job->run->nodes[node_index].is_taken = true;
    job->run->nodes[node_index].is_ready = !report->preparing;
    if (report->kind == REPORT__KIND__READY)
        job->run->nodes[node_index].is_unchangeable =
            !features_have((struct features){report->features, report->n_features}, FEATURE_LIVE_CHANGES);
    if (node_index == 0 && report->head_port) /* which need not be stored, since an agent repeats its reports */
        job->record->head_port = report->head_port;
    job_note_readiness(controller, job);
    parked_note_news(controller, NEWS_OF_NODES);
}

static void take_lost_launch(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    if (report->launch_case && report->serial < job->run->nodes[node_index].launch_serial)
        return; /* a later launch has been sent already */
    if (*report->node_fault)
        fail_launch(controller, job, node_index, report->node_fault, report->lacks_user);
    else if (++job->run->launches_lost > MAX_LAUNCHES_LOST)
        fail_launch(controller, job, node_index, "no supervisor will start; see the agent's log", false);
    else
        job_launch_again(controller, job, node_index);
}

void report_drain_for_hook(struct controller *controller, struct live_node *node, const Report *report)
{
    log_line("job %u on %s: %s", report->attempt->job_id, node->status->name,
             text_or(report->prolog_failure, report->epilog_failure));
    node_drain(controller, node, *report->prolog_failure ? "Prolog error" : "Epilog error");
}

/* The job is held, or it could drain one node after another. */
static void take_hook_failures(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    if (*report->prolog_failure || *report->epilog_failure)
        report_drain_for_hook(controller, node_of_job(controller, job, node_index), report);
    if (!*report->prolog_failure || !job_is_active(job->record))
        return;
    const struct settings *site = &controller->cluster->settings;
    job->record->prolog_failed = true;
    if (++job->record->failed_prologs > site->max_failed_launches)
        job->record->hold = REASON__JobHeldAdmin;
    else if (site->holds_on_prolog_failure)
        job_hold_for_site(job->record);
}

static void take_end(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    take_hook_failures(controller, job, node_index, report);
    job_take_usage(job, node_index, report);
    if (report->gpu_fault && job_is_active(job->record))
        job->record->gpu_fault = true;
    if (*report->node_fault)
        fail_launch(controller, job, node_index, report->node_fault, report->lacks_user);
    else if (report->state == JOB_STATE__NODE_FAIL)
        job_lose_node(controller, job, node_index, true, report->failure);
    else
        job_end_on_node(controller, job, node_index, report);
}

void job_take_report(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    assert(job->run && !job->record->node_allocs[node_index]->ended);
    switch (report->kind) {
    case REPORT__KIND__READY:
    case REPORT__KIND__PREPARED:
        take_ready(controller, job, node_index, report);
        break;
    case REPORT__KIND__STEP_ENDED:
        step_report_end(controller, job, node_index, report);
        break;
    case REPORT__KIND__STOPPING:
        job_take_usage(job, node_index, report);
        job_take_outcome(controller, job, node_index, report);
        break;
    case REPORT__KIND__NEVER_STARTED:
        take_lost_launch(controller, job, node_index, report);
        break;
    case REPORT__KIND__JOB_ENDED:
        take_end(controller, job, node_index, report);
        break;
    case REPORT__KIND__ORDER_REFUSED:
        log_refusal("%s has refused an order for job %u: %.*s", job->record->node_allocs[node_index]->node,
                    job->record->id, LONGEST_CAUSE, report->failure);
        break;
    default:
        break;
    }
}
