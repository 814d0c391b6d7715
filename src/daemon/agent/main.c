/* berth-agent STATE NODE, which `berth up` starts. This file puts its modules together, and hands each of the
 * controller's messages to the one that it is for. */
#include <signal.h>
#include <stdio.h>

#include "daemon/agent/cgroup_survey.h"
#include "daemon/agent/controller_link.h"
#include "daemon/agent/io_system.h"
#include "daemon/agent/power_orders.h"
#include "daemon/agent/probe_watchdog.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/net/daemon.h"
#include "lib/net/helpers.h"
#include "lib/statedir/paths.h"
#include "lib/wire/features.h"

struct agent_main {
    uv_loop_t loop;
    uv_signal_t terminate, interrupt, hang_up;
    struct controller_link *controller;
    struct probe_watchdog *watchdog;
    struct cgroup_survey *survey;
    struct io_system *system;
    struct helpers *health_check, *power;
    const char *node_dir;
};

/* The probe tells of a GPU's trouble before the job that had it can end. The controller must hear them in that order,
 * or it would give the GPU to the next job. */
static void tell_controller(void *context, const Message *message)
{
    const struct agent_main *program = context;
    if (message->body_case == MESSAGE__BODY_REPORT && message->report->kind == REPORT__KIND__JOB_ENDED)
        probe_watchdog_catch_up(program->watchdog);
    controller_link_send(program->controller, message);
}

static void want_probe(void *context)
{
    const struct agent_main *program = context;
    probe_watchdog_want(program->watchdog);
}

static void on_health(void *context, const NodeHealth *health)
{
    SCOPED(arena, arena);
    const struct agent_main *program = context;
    NodeHealth whole = *health;
    whole.notes = arena_printf(&arena, "%s%s", health->notes, cgroup_survey_notes(program->survey));
    controller_link_send(program->controller, MESSAGE(HEALTH, health, &whole));
}

static void take_order(const struct agent_main *program, Message *message)
{
    Order *order = message->order;
    if (order->kind_case == ORDER__KIND_LAUNCH)
        order->launch->cgroup_bases = cgroup_survey_bases(program->survey);
    probe_watchdog_foresee(program->watchdog, order);
    agent_obey(io_system_agent(program->system), message);
}

static void take_setup(struct agent_main *program, NodeSetup *setup)
{
    cgroup_survey_free(program->survey);
    program->survey = cgroup_survey_take(setup->confinement);
    setup->cgroup_base = cgroup_survey_bases(program->survey)->gpu_memory;
    probe_watchdog_take_setup(program->watchdog, setup);
    io_system_sweep(program->system, setup->job_namespace);
}

static void on_message(void *context, Message *message)
{
    struct agent_main *program = context;
    if (message->body_case == MESSAGE__BODY_ORDER) { /* whose refusal the controller must be told of */
        take_order(program, message);
        return;
    }
    struct error err;
    if (!features_check(message, "the node's agent", &err)) {
        log_refusal("a message from the controller is refused: %s", err.hint);
        return;
    }
    switch (message->body_case) {
    case MESSAGE__BODY_SETUP:
        take_setup(program, message->setup);
        break;
    case MESSAGE__BODY_SAMPLE:
        probe_watchdog_take_sample(program->watchdog, message->sample);
        break;
    case MESSAGE__BODY_EMULATED_XID:
        probe_watchdog_pass_on(program->watchdog, message);
        break;
    case MESSAGE__BODY_TRIAL:
        message->trial->cgroup_bases = cgroup_survey_bases(program->survey);
        io_system_start_trial(program->system, message);
        break;
    case MESSAGE__BODY_SITE_PROGRAM:
        if (*message->site_program->once)
            power_order_obey(program->power, program->node_dir, message->site_program);
        else if (!helpers_count_calls(program->health_check)) /* else the last one still runs */
            helpers_run_site_program(program->health_check, message->site_program, helper_log_failure, NULL);
        break;
    default:
        break;
    }
}

static void on_connected(void *context)
{
    const struct agent_main *program = context;
    agent_enrol(io_system_agent(program->system), clock_steady_us());
}

static void on_dismissed(void *context, bool stops_jobs)
{
    struct agent_main *program = context;
    if (stops_jobs)
        agent_stop_jobs(io_system_agent(program->system));
    uv_stop(&program->loop);
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct agent_main *program = handle->data;
    log_reopen();
    if (number == SIGHUP) /* `berth up` has started a controller */
        controller_link_try_now(program->controller);
    else
        uv_stop(&program->loop);
}

static void watch_signal(struct agent_main *program, uv_signal_t *handle, int number)
{
    uv_signal_init(&program->loop, handle);
    handle->data = program;
    uv_signal_start(handle, on_signal, number);
}

static void start(struct agent_main *program, const char *state_dir, const char *node, const char *node_dir)
{
    signal(SIGCHLD, SIG_IGN);
    uv_loop_init(&program->loop);
    watch_signal(program, &program->terminate, SIGTERM);
    watch_signal(program, &program->interrupt, SIGINT);
    watch_signal(program, &program->hang_up, SIGHUP);

    struct controller_link_handlers handlers = {
        .context = program,
        .connected = on_connected,
        .message = on_message,
        .dismissed = on_dismissed,
    };
    program->controller = controller_link_new(&program->loop, state_dir, node_dir, &handlers);
    program->watchdog = probe_watchdog_new(&program->loop, node_dir, on_health, program);
    program->survey = cgroup_survey_take(NULL);
    program->health_check = helpers_new(&program->loop, state_dir, 1, HELPER_FOR_ONE_CALL);
    program->power = helpers_new(&program->loop, state_dir, SIZE_MAX, HELPER_FOR_ONE_CALL);
    program->node_dir = node_dir;
    program->system = io_system_new(&(struct io_system_terms){
        .loop = &program->loop,
        .state_dir = state_dir,
        .node = node,
        .node_dir = node_dir,
        .tell_controller = tell_controller,
        .want_probe = want_probe,
        .context = program,
    });
    controller_link_try_now(program->controller);
}

static void finish(struct agent_main *program)
{
    io_system_hang_up(program->system);
    helpers_free(program->health_check);
    helpers_free(program->power);
    probe_watchdog_hang_up(program->watchdog);
    controller_link_hang_up(program->controller);
    loop_close(&program->loop);

    io_system_free(program->system);
    cgroup_survey_free(program->survey);
    probe_watchdog_free(program->watchdog);
    controller_link_free(program->controller);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: berth-agent STATE NODE\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    const char *node_dir = state_node_dir(&arena, argv[1], argv[2]);
    struct error err;
    if (!daemon_begin(state_agent_pid_file(&arena, node_dir), state_agent_log(&arena, node_dir), &err))
        return daemon_fail(&err);
    struct agent_main program = {0};
    start(&program, argv[1], argv[2], node_dir);
    daemon_ready();
    uv_run(&program.loop, UV_RUN_DEFAULT);
    finish(&program);
    return 0;
}
