/* Nodes that cannot start jobs, for a full disk or a name service that has failed.
 *
 * The job goes back to the queue, and the node is drained. Its agent is then asked to try what a launch needs, less and
 * less often, and the node is back in service once that works. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"

enum { FIRST_TRIAL_S = 2, LONGEST_TRIAL_WAIT_S = 60, LONGEST_CAUSE = 512 };

static void plan_trial(struct controller *controller, struct node_state *node)
{
    node->trial_wait_s = MAX(FIRST_TRIAL_S, MIN(2 * node->trial_wait_s, LONGEST_TRIAL_WAIT_S));
    node->trial_at = now_s(controller) + node->trial_wait_s;
    controller->chores.trials = MIN(controller->chores.trials, node->trial_at);
}

static void drain(struct controller *controller, struct node_state *node, const struct job *job, const char *cause)
{
    SCOPED(arena, arena);
    if (node->status->launch_fault ||
        !node_drain(controller, node, arena_printf(&arena, "Cannot start jobs: %s", cause)))
        return;
    log_line("%s is drained until it can start jobs again", node->status->name);
    node->status->launch_fault = true;
    node->status->fault_uid = job->spec->record->uid;
    node->status->fault_job = job->record->id;
    batch_put_node(&controller->batch, node->status);
    plan_trial(controller, node);
}

static bool has_drained_a_node(const struct controller *controller, uid_t uid)
{
    for (size_t i = 0; i < controller->cluster->nodes.count; i++)
        if (controller->nodes[i]->status->launch_fault && controller->nodes[i]->status->fault_uid == uid)
            return true;
    return false;
}

/* Whether it is certain that nothing of the job has run, so that even --no-requeue allows another try. */
static bool has_not_begun(const struct job *job, size_t node_index)
{
    if (job->spec->record->kind == JOB_KIND__BATCH)
        return node_index == 0;
    return job->client && !job->run->is_handed_over;
}

void node_fail_launch(struct controller *controller, struct job *job, size_t node_index, const char *cause,
                      bool lacks_user)
{
    SCOPED(arena, arena);
    Job *record = job->record;
    const JobSpec *spec = job->spec->record;
    struct node_state *node = node_find(controller, record->node_allocs[node_index]->node);
    cause = arena_printf(&arena, "%.*s", LONGEST_CAUSE, cause);
    log_line("%s could not start job %u: %s", node->status->name, record->id, cause);
    /* One user whom the nodes do not know must not drain them all. */
    if (!lacks_user ||
        (directory_finds_user(controller->directory, spec->uid) && !has_drained_a_node(controller, spec->uid)))
        drain(controller, node, job, cause);

    if (job_is_active(record)) {
        record_set_text(&record->failure,
                        arena_printf(&arena, "its node %s could not start it (%s)", node->status->name, cause));
        record_set_text(&record->failed_node, node->status->name);
        record->launch_failed = true;
        record->requeue_next = job_may_be_requeued(controller, job);
        job_stop(controller, job, JOB_STATE__NODE_FAIL, REASON__JobLaunchFailure);
    }
    /* Another of its nodes may have failed first. */
    if (record->state == JOB_STATE__NODE_FAIL && has_not_begun(job, node_index))
        record->requeue_next = true;
    if (controller->closer)
        record->requeue_next = false;
    job_lose_share(controller, job, node_index, true, cause);
}

static void send_trial(struct controller *controller, const struct node_state *node, const struct node *declared)
{
    SCOPED(words, files);
    Trial trial = TRIAL__INIT;
    const struct job *job = job_find(controller, node->status->fault_job);
    bool is_wanted = job && job->record->state != JOB_STATE__CANCELLED && !job->record->hold;
    trial.uid = node->status->fault_uid;
    trial.has_name = is_wanted && directory_finds_user(controller->directory, trial.uid);
    for (size_t i = 0; !controller->cluster->emulated && i < declared->gpu_count; i++)
        for (size_t j = 0; j < declared->gpus[i].file_count; j++)
            VEC_PUSH(&files, declared->gpus[i].files[j]);
    RECORD_BORROW(&trial, device_files, &files);
    peer_send(controller, node->agent, MESSAGE(TRIAL, trial, &trial));
}

int64_t nodes_send_trials(struct controller *controller)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < controller->cluster->nodes.count; i++) {
        struct node_state *node = controller->nodes[i];
        if (!node->status->launch_fault)
            continue;
        if (node->trial_at <= now_s(controller)) {
            if (node->agent)
                send_trial(controller, node, &controller->cluster->nodes.items[i]);
            plan_trial(controller, node);
        }
        next = MIN(next, node->trial_at);
    }
    return next;
}

/* The wait between trials is not reset, since a trial may pass where a launch fails. A launch that works resets it. */
bool handle_trial_passed(const struct call *call)
{
    struct node_state *node = call->peer->node;
    NodeStatus *status = node->status;
    if (!status->launch_fault || status->down)
        return true;
    log_line("%s can start jobs again", status->name);
    status->launch_fault = status->drain = false;
    record_set_text(&status->reason, "");
    batch_put_node(&call->controller->batch, status);
    node_refresh(call->controller, node);
    return true;
}
