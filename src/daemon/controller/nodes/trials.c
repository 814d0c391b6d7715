#include "daemon/controller/nodes/trials.h"

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"

enum { FIRST_TRIAL_S = 2, LONGEST_TRIAL_WAIT_S = 60 };

struct plan {
    int64_t at;
    uint32_t wait_s; /* before that */
};

struct trials {
    struct map plans; /* a node's name to its struct plan */
};

struct trials *trials_new(void)
{
    return xcalloc(1, sizeof(struct trials));
}

void trials_free(struct trials *trials)
{
    map_clear(&trials->plans, free);
    free(trials);
}

static struct plan *plan_of(struct controller *controller, const struct live_node *node)
{
    struct plan *plan = map_get_text(&controller->trials->plans, node->status->name);
    if (!plan) {
        plan = xcalloc(1, sizeof(*plan));
        map_put_text(&controller->trials->plans, node->status->name, plan);
    }
    return plan;
}

static void plan_next(struct controller *controller, struct plan *plan)
{
    plan->wait_s = MAX(FIRST_TRIAL_S, MIN(2 * plan->wait_s, LONGEST_TRIAL_WAIT_S));
    plan->at = now_s(controller) + plan->wait_s;
    deadline_bring_forward(controller, DUE_TRIALS, plan->at);
}

void trial_begin(struct controller *controller, struct live_node *node, const struct job *job, const char *cause)
{
    SCOPED(arena, arena);
    if (!node_state_is_in_service(node_state_of(controller, node)))
        return;
    log_line("%s is drained until it can start jobs again", node->status->name);
    node->status->fault_uid = job->spec->record->uid;
    node->status->fault_job = job->record->id;
    const char *reason = arena_printf(&arena, "Cannot start jobs: %s", cause);
    node_apply(controller, node, &(struct node_change){.event = NODE_LAUNCH_FAULT, .reason = reason});
    plan_next(controller, plan_of(controller, node));
}

bool trial_is_for_user(const struct controller *controller, uid_t uid)
{
    for (size_t i = 0; i < nodes_count(controller); i++)
        if (node_at(controller, i)->status->launch_fault && node_at(controller, i)->status->fault_uid == uid)
            return true;
    return false;
}

static void send_trial(struct controller *controller, const struct live_node *node)
{
    SCOPED(words, files);
    const struct node *declared = node_declared(controller, node);
    Trial trial = TRIAL__INIT;
    const struct job *job = job_find(controller, node->status->fault_job);
    bool is_wanted = job && job->record->state != JOB_STATE__CANCELLED && !job->record->hold;
    trial.uid = node->status->fault_uid;
    trial.has_name = is_wanted && user_cache_finds_user(controller->users, trial.uid);
    for (size_t i = 0; !controller->cluster->emulated && i < declared->gpu_count; i++)
        for (size_t j = 0; j < declared->gpus[i].file_count; j++)
            VEC_PUSH(&files, declared->gpus[i].files[j]);
    if (!controller->cluster->emulated)
        trial.imex_channel_count = controller->cluster->settings.imex_channel_count;
    trial.job_namespace = (JobNamespace *)declared->job_namespace;
    RECORD_BORROW(&trial, device_files, &files);
    peer_send(controller, node->agent, MESSAGE(TRIAL, trial, &trial));
}

static bool awaits_name(struct controller *controller, const struct live_node *node)
{
    struct name_inquiry names = {0};
    name_inquiry_begin(controller->users, &names);
    user_cache_prepare(controller->users, node->status->fault_uid);
    name_inquiry_end(controller->users, &names);
    return names.awaited;
}

int64_t trials_send(struct controller *controller)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < nodes_count(controller); i++) {
        struct live_node *node = node_at(controller, i);
        if (!node->status->launch_fault)
            continue;
        struct plan *plan = plan_of(controller, node);
        if (plan->at <= now_s(controller) && node->agent && awaits_name(controller, node))
            continue; /* until the news */
        if (plan->at <= now_s(controller)) {
            if (node->agent)
                send_trial(controller, node);
            plan_next(controller, plan);
        }
        next = MIN(next, plan->at);
    }
    return next;
}

void trial_pass(struct controller *controller, struct live_node *node)
{
    struct node_state state = node_state_of(controller, node);
    if (state.drain != NODE_ON_TRIAL || state.down != NODE_UP)
        return;
    log_line("%s can start jobs again", node->status->name);
    node_apply(controller, node, &(struct node_change){.event = NODE_TRIAL_PASSED});
}

void trial_note_good_launch(struct controller *controller, const struct live_node *node)
{
    const char *name = node->status->name;
    if (controller->trials->plans.count && !node->status->launch_fault)
        free(map_take(&controller->trials->plans, name, strlen(name)));
}
