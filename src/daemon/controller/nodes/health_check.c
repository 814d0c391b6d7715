#include "daemon/controller/nodes/health_check.h"

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/nodes/status.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

/* As in Slurm. */
enum { HEALTH_CHECK_TIMEOUT_S = 60 };

static bool is_to_be_checked(const struct controller *controller, const struct live_node *node)
{
    uint32_t states = controller->cluster->settings.hooks.health_states;
    if (!states || (states & HEALTH_CHECK_ANY))
        return true;
    if (node->jobs.count) {
        bool is_full = !sched_free_on(controller->sched, node->index)->cpu_count;
        return states & (is_full ? HEALTH_CHECK_ALLOC : HEALTH_CHECK_MIXED);
    }
    if (states & HEALTH_CHECK_IDLE)
        return true;
    return (states & HEALTH_CHECK_NONDRAINED_IDLE) && !node_shown_status(controller, node).drain;
}

void health_check_run(struct controller *controller, const struct live_node *node)
{
    SCOPED(arena, arena);
    const struct settings *site = &controller->cluster->settings;
    if (!*site->hooks.health_check || !node->agent)
        return;
    char *environment[] = {arena_printf(&arena, "SLURMD_NODENAME=%s", node->status->name),
                           arena_printf(&arena, "SLURM_CLUSTER_NAME=%s", site->name)};
    SiteProgram program = SITE_PROGRAM__INIT;
    program.title = "HealthCheckProgram";
    program.path = (char *)site->hooks.health_check;
    program.environment = environment;
    program.n_environment = COUNT(environment);
    program.timeout_s = site->hooks.health_timeout_s ? site->hooks.health_timeout_s : HEALTH_CHECK_TIMEOUT_S;
    peer_send(controller, node->agent, MESSAGE(SITE_PROGRAM, site_program, &program));
}

int64_t health_check_run_all(struct controller *controller)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    if (!*hooks->health_check || !hooks->health_interval_s)
        return NEVER;
    for (size_t i = 0; i < nodes_count(controller); i++)
        if (is_to_be_checked(controller, node_at(controller, i)))
            health_check_run(controller, node_at(controller, i));
    return now_s(controller) + hooks->health_interval_s;
}
