#include "daemon/controller/agents/enrol.h"

#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/auth/machine_auth.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/relaunch.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/nodes/health_check.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/stale.h"
#include "daemon/controller/nodes/stuck.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/restore/recovery.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/restore.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"

static bool lists(const Register *enrol, uint32_t job_id, uint32_t attempt)
{
    for (size_t i = 0; i < enrol->n_attempts; i++)
        if (enrol->attempts[i]->job_id == job_id && enrol->attempts[i]->number == attempt)
            return true;
    return false;
}

static void reconcile(struct controller *controller, struct live_node *node, const Register *enrol, bool rebooted)
{
    /* From the last, since a job that ends is replaced by the last. */
    for (size_t i = node->jobs.count; i--;) {
        struct job *job = node->jobs.items[i];
        if (job->record->configuring) /* it has not been launched anywhere */
            continue;
        size_t node_index = node_index_in(node, job);
        job->run->nodes[node_index].launch_serial = 0;
        if (lists(enrol, job->record->id, job->record->attempt)) {
            if (node_index == 0 && restore_record(controller))
                recovery_find_job(controller, job);
            order_control(controller, job, node_index);
            steps_send(controller, job, node_index);
        } else if (restore_awaits_node(controller, node->status)) {
            recovery_lose_job(controller, job, node_index, rebooted);
        } else if (rebooted) {
            SCOPED(arena, arena);
            job_lose_node(controller, job, node_index, true,
                          arena_printf(&arena, "its node %s was restarted", enrol->node));
        } else {
            job_launch_again(controller, job, node_index);
        }
    }
}

/* An agent with another state directory knows no more of the node's jobs than one that has been rebooted. */
static void take_up(struct controller *controller, struct live_node *node, const Register *enrol, bool has_moved)
{
    NodeStatus *status = node->status;
    bool new_boot = !streq(status->boot_id, enrol->boot_id);
    bool rebooted = new_boot && *status->boot_id;
    reconcile(controller, node, enrol, rebooted || has_moved);
    node_return(controller, node, rebooted);
    if (new_boot)
        node->rebooted = true;
    if (!new_boot && streq(status->origin, enrol->origin))
        return;
    record_set_text(&status->boot_id, enrol->boot_id);
    record_set_text(&status->origin, enrol->origin);
    node_store(controller, node);
}

/* The runs that the node has and no job accounts for. */
static void review_other_runs(struct controller *controller, struct live_node *node, const Register *enrol)
{
    for (size_t i = node->status->n_stuck; i--;) {
        Attempt attempt = attempt_of(node->status->stuck[i]->job_id, node->status->stuck[i]->attempt);
        if (!lists(enrol, attempt.job_id, attempt.number))
            stuck_forget(controller, node, &attempt);
    }
    for (size_t i = 0; i < enrol->n_attempts; i++) {
        const Attempt *attempt = enrol->attempts[i];
        size_t node_index;
        if (run_find_on(controller, node, attempt, &node_index) || stuck_is_known(node, attempt))
            continue;
        if (newer_run_claim(controller, node, attempt))
            continue;
        log_refusal("%s has run %u of job %u, which is over; what is left of it is killed", enrol->node,
                    attempt->number, attempt->job_id);
        node_kill_stale(controller, node, attempt);
    }
}

/* It is from a connection that the agent has given up, so its list of jobs may be out of date. */
static bool is_overtaken(const struct live_node *node, const Register *enrol)
{
    if (!enrol->sent_us || !node->enrolment || !streq(node->status->boot_id, enrol->boot_id))
        return false;
    return enrol->sent_us < node->enrolment->sent_us;
}

static void keep_enrolment(struct controller *controller, struct live_node *node, const Register *enrol)
{
    Register kept = *enrol;
    kept.n_attempts = 0;
    record_free(node->enrolment);
    node->enrolment = record_clone(&kept);
    node->reports_to_come = enrol->kept_reports;
    node->agent_start_time = now_s(controller);
}

bool validate_enrol(const struct call *call)
{
    enum { MAX_FEATURES = 1024 };
    const Register *enrol = call->message->enrol;
    if (call->peer->node)
        return FAIL(call->err, "this connection has enrolled already, as %s", call->peer->node->status->name);
    if (!node_find(call->controller, enrol->node))
        return FAIL_AS(call->err, ERR_INVALID_NODE_NAME, "there is no node %s in the config", enrol->node);
    if (strlen(enrol->agent_id) > LONGEST_NODE_NOTE)
        return REFUSE(call->err, ERR_TOO_LONG, "an agent's id can have %d bytes", LONGEST_NODE_NOTE);
    if (enrol->n_features > MAX_FEATURES)
        return REFUSE(call->err, ERR_TOO_LONG, "an agent can have %d features", MAX_FEATURES);
    return true;
}

bool authorize_enrol(const struct call *call)
{
    return machine_may_run_node(call, call->message->enrol->node);
}

bool handle_enrol(const struct call *call)
{
    struct controller *controller = call->controller;
    const Register *enrol = call->message->enrol;
    struct live_node *node = node_find(controller, enrol->node);
    bool has_moved = *node->status->origin && !streq(node->status->origin, enrol->origin);
    if (node->agent && has_moved)
        return FAIL_AS(call->err, ERR_NODE_TAKEN, "node %s is already being run from %s", enrol->node,
                       node->status->origin);
    if (!has_moved && is_overtaken(node, enrol)) {
        frame_put_away(peer_outbox(controller, call->peer), "the node has enrolled since");
        return true;
    }
    keep_enrolment(controller, node, enrol);
    node_forget_stale(node);
    newer_runs_forget(controller, node);
    call_answer(call, EMPTY_MESSAGE(WELCOME, welcome));
    node_apply(controller, node, &(struct node_change){.event = NODE_AGENT_CAME, .agent = call->peer});

    review_other_runs(controller, node, enrol);
    take_up(controller, node, enrol, has_moved);
    node_note_enrolment(controller, node);
    node_refresh(controller, node);
    health_check_run(controller, node);
    parked_note_news(controller, NEWS_OF_NODES);
    return true;
}

void agent_lose(struct controller *controller, struct peer *agent)
{
    node_apply(controller, agent->node, &(struct node_change){.event = NODE_AGENT_WENT});
    parked_note_news(controller, NEWS_OF_NODES);
}
