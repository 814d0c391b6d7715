#include "daemon/controller/agents/reports.h"

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/reports.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/stale.h"
#include "daemon/controller/nodes/stuck.h"
#include "daemon/controller/nodes/trials.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/wire/channel.h"

/* The node's next job should not wait while this one's files are removed. */
static void send_forget(struct controller *controller, struct live_node *node, Attempt *attempt)
{
    Order *order = ORDER(FORGET, forget, &(Empty)EMPTY__INIT);
    order->attempt = attempt;
    peer_send_last(controller, node->agent, MESSAGE(ORDER, order, order));
}

bool validate_report(const struct call *call)
{
    return call->message->report->attempt || FAIL(call->err, "a report names no job");
}

static void note_run_gone(struct controller *controller, struct live_node *node, const Attempt *attempt)
{
    node_drop_stale(controller, node, attempt);
    if (stuck_forget(controller, node, attempt))
        node_refresh(controller, node);
}

bool handle_report(const struct call *call)
{
    struct controller *controller = call->controller;
    struct live_node *node = call->peer->node;
    const Report *report = call->message->report;
    size_t node_index;
    struct job *job = run_find_on(controller, node, report->attempt, &node_index);
    if (job)
        job_take_report(controller, job, node_index, report);
    else
        newer_run_take_report(controller, node, report);
    if (!job && report->kind == REPORT__KIND__JOB_ENDED && *report->epilog_failure) /* as on a node given back */
        report_drain_for_hook(controller, node, report);
    if (report->kind == REPORT__KIND__JOB_ENDED)
        send_forget(controller, node, report->attempt);
    if (report->kind == REPORT__KIND__JOB_ENDED && !*report->node_fault)
        trial_note_good_launch(controller, node);
    if (report->kind == REPORT__KIND__JOB_ENDED || report->kind == REPORT__KIND__NEVER_STARTED)
        note_run_gone(controller, node, report->attempt);

    /* `berth up` waits for the reports that an agent has kept, and `berth down` for the last job. */
    bool was_last_kept = node->reports_to_come == 1;
    if (node->reports_to_come)
        node->reports_to_come--;
    if (was_last_kept || shutdown_is_under_way(controller) || node->link == NODE_LEAVING)
        parked_note_news(controller, NEWS_OF_NODES);
    return true;
}

bool handle_trial_passed(const struct call *call)
{
    trial_pass(call->controller, call->peer->node);
    return true;
}

bool validate_run_state(const struct call *call)
{
    const RunState *state = call->message->run_state;
    if (!state->allocation || !state->allocation->job || !state->allocation->spec || !state->control)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    return true;
}

bool handle_run_state(const struct call *call)
{
    newer_run_take_state(call->controller, call->peer->node, call->message->run_state);
    return true;
}
