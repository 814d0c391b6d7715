#include "daemon/controller/power/survey.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/power/excluded.h"
#include "daemon/controller/power/programs.h"
#include "daemon/controller/power/switching.h"
#include "daemon/controller/power/wishes.h"

/* Nothing tells the survey when a node that is excluded for a reservation or a booking ceases to be. */
enum { RATE_SPAN_S = 60, EXCLUDED_AGAIN_S = 10 };

struct survey {
    struct controller *controller;
    struct arena arena;
    int64_t now, next;
    uint32_t switched_off, switched_on; /* within the last minute */
    const bool *excluded;               /* NULL until it is needed */
    struct power_runs runs;
};

static void survey_done(struct survey *survey)
{
    power_runs_done(&survey->runs);
    arena_done(&survey->arena);
}

/* If it has not, the survey is made again then. */
static bool has_come(struct survey *survey, int64_t time)
{
    if (time > survey->now)
        survey->next = MIN(survey->next, time);
    return time <= survey->now;
}

static void look_again_soon(struct survey *survey)
{
    has_come(survey, survey->now + 1);
}

static int64_t after(int64_t time, uint32_t span_s)
{
    return span_s == UNLIMITED ? NEVER : time + span_s;
}

/* Counts one more node against a rate, if that has room. */
static bool take_turn(struct survey *survey, uint32_t *count, uint32_t rate)
{
    look_again_soon(survey);
    if (rate && *count >= rate)
        return false;
    ++*count;
    return true;
}

/* Times that lie ahead are from before the clock was set back. */
static void count_switched(struct survey *survey, struct live_node *node)
{
    NodeStatus *status = node->status;
    node->idle_since = MIN(node->idle_since, survey->now);
    status->switch_off_time = MIN(status->switch_off_time, survey->now);
    if (status->switch_on_time > survey->now + 1)
        status->switch_on_time = survey->now;
    survey->switched_off += status->switch_off_time > survey->now - RATE_SPAN_S;
    survey->switched_on += status->switch_on_time > survey->now - RATE_SPAN_S;
}

/* Has the jobs that wait for the node reviewed if it is awake. Returns whether there are any. */
static bool review_waiting_jobs(struct survey *survey, struct live_node *node)
{
    bool has_any = false;
    if (!node->is_awaited)
        return false;
    VEC_EACH (job, &node->jobs) {
        if (!(*job)->record->configuring || !job_is_active((*job)->record))
            continue;
        has_any = true;
        if (node_is_awake(survey->controller, node))
            job_review_soon(survey->controller, *job);
    }
    node->is_awaited = has_any;
    return has_any;
}

static bool is_idle_too_long(struct survey *survey, const struct live_node *node)
{
    const struct controller *controller = survey->controller;
    if (!controller->cluster->settings.power.is_automatic || node->jobs.count || node_is_future(controller, node))
        return false;
    if (!has_come(survey, after(node->idle_since + 1, node_declared(controller, node)->power.suspend_time_s)))
        return false;
    if (!survey->excluded)
        survey->excluded = nodes_find_excluded(controller, &survey->arena);
    has_come(survey, survey->now + EXCLUDED_AGAIN_S);
    return !survey->excluded[node->index];
}

static void switch_off(struct survey *survey, struct live_node *node)
{
    if (take_turn(survey, &survey->switched_off, survey->controller->cluster->settings.power.suspend_rate))
        node_switch_off(survey->controller, node);
}

/* A job that is suspended there may be waiting for the one that wants the reboot, so it is not waited for. */
static bool has_running_job(const struct live_node *node)
{
    VEC_EACH (job, &node->jobs)
        if (!(*job)->record->configuring && (*job)->record->state != JOB_STATE__SUSPENDED)
            return true;
    return false;
}

static bool can_be_rebooted(const struct controller *controller, const struct live_node *node)
{
    const char *name = node->status->wish == POWER_WISH__REBOOT ? node->status->wished_action : "";
    const struct power_action *action = power_action_for(controller->cluster, TASK_REBOOT, name);
    return node->link == NODE_CONNECTED || !action || !action->runs_on_node;
}

static void advance_on(struct survey *survey, struct live_node *node)
{
    NodeStatus *status = node->status;
    bool is_free = !node->jobs.count;
    if (status->reboots_for_job && !review_waiting_jobs(survey, node)) {
        status->reboots_for_job = false;
        node_store(survey->controller, node);
    }
    if (status->reboots_for_job || (status->wish == POWER_WISH__REBOOT && is_free)) {
        look_again_soon(survey);
        if (!has_running_job(node) && can_be_rebooted(survey->controller, node))
            node_reboot(survey->controller, node);
    } else if ((status->wish == POWER_WISH__POWER_DOWN && is_free) || is_idle_too_long(survey, node)) {
        switch_off(survey, node);
    }
}

static void advance_off(struct survey *survey, struct live_node *node)
{
    struct controller *controller = survey->controller;
    if (node_is_back(controller, node)) {
        node_end_waking(controller, node);
        look_again_soon(survey);
    } else if (review_waiting_jobs(survey, node) || node->status->wish == POWER_WISH__POWER_UP) {
        if (take_turn(survey, &survey->switched_on, controller->cluster->settings.power.resume_rate))
            node_switch_on(controller, node);
    } else if (node->status->wish == POWER_WISH__POWER_DOWN && !node->jobs.count) { /* as after it failed to wake */
        switch_off(survey, node);
    }
}

static void advance_waking(struct survey *survey, struct live_node *node)
{
    struct controller *controller = survey->controller;
    if (node_is_back(controller, node)) {
        node_end_waking(controller, node);
    } else if (has_come(survey, node_wake_deadline(controller, node))) {
        if (node->status->power == POWER__GOING_UP)
            power_runs_add(&survey->runs, TASK_RESUME_FAIL, controller->cluster->settings.power.resume_fail, node);
        node_fail_waking(controller, node);
    } else if (!controller->cluster->emulated) {
        return;
    }
    look_again_soon(survey);
}

static bool has_started_action(const struct controller *controller, const struct live_node *node)
{
    return node->action_batch && commit_has_stored(controller, node->action_batch - 1);
}

/* Its time counts from when SuspendProgram is run, which may be only after a slow commit or a restart. */
static void advance_going_down(struct survey *survey, struct live_node *node)
{
    NodeStatus *status = node->status;
    const struct power_action *action =
        power_action_for(survey->controller->cluster, TASK_SUSPEND, status->running_action);
    if (status->action_is_due && !has_started_action(survey->controller, node) && action && !action->runs_on_node)
        status->switch_off_time = survey->now;
    if (has_come(survey, after(status->switch_off_time + 1,
                               node_declared(survey->controller, node)->power.suspend_timeout_s))) {
        node_end_switching_off(survey->controller, node);
        look_again_soon(survey);
    }
}

static void advance(struct survey *survey, struct live_node *node)
{
    struct controller *controller = survey->controller;
    switch (node_power(controller, node)) {
    case POWER__ON:
        advance_on(survey, node);
        break;
    case POWER__GOING_DOWN:
        advance_going_down(survey, node);
        break;
    case POWER__OFF:
        advance_off(survey, node);
        break;
    default:
        advance_waking(survey, node);
        break;
    }
}

/* The program of a change is run again after a restart, unless it is known to have been started. */
static void see_to_action(struct survey *survey, struct live_node *node)
{
    struct controller *controller = survey->controller;
    NodeStatus *status = node->status;
    enum power_task task = status->power == POWER__GOING_DOWN ? TASK_SUSPEND : TASK_REBOOT;
    if (status->power == POWER__GOING_UP)
        task = TASK_RESUME;
    const struct power_action *action = power_action_for(controller->cluster, task, status->running_action);
    if (action && action->runs_on_node) {
        if (node->agent && !node->told_agent && streq(status->left_boot, node_boot_of(controller, node)))
            power_runs_add(&survey->runs, task, action, node);
        node->told_agent = true;
    } else if (!node->action_batch) {
        power_runs_add(&survey->runs, task, action, node);
        node->action_batch = commit_batch_number(controller) + 1;
        node_store(controller, node);
        look_again_soon(survey);
    } else if (has_started_action(controller, node)) {
        status->action_is_due = false;
        node_store(controller, node);
    } else {
        look_again_soon(survey);
    }
}

int64_t power_survey(struct controller *controller)
{
    SCOPED(survey, survey);
    survey = (struct survey){.controller = controller, .now = now_s(controller), .next = NEVER};
    if (shutdown_is_under_way(controller))
        return survey.now + 1;
    for (size_t i = 0; i < nodes_count(controller); i++)
        count_switched(&survey, node_at(controller, i));
    for (size_t i = 0; i < nodes_count(controller); i++) {
        struct live_node *node = node_at(controller, i);
        if (node->status->resume_time && has_come(&survey, node->status->resume_time)) {
            node_resume(controller, node, NULL);
            look_again_soon(&survey);
        }
        advance(&survey, node);
        if (node->status->action_is_due && node->status->power != POWER__ON && node->status->power != POWER__OFF)
            see_to_action(&survey, node);
        review_waiting_jobs(&survey, node);
    }
    power_runs_start(controller, &survey.runs);
    return survey.next;
}
