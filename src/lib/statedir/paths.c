#include "lib/statedir/paths.h"

#include <pwd.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/statedir/local_state.h"

#define SHARED_STATE "/var/lib/berth"

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static const char *home_dir(void)
{
    if (variable("HOME"))
        return variable("HOME");
    const struct passwd *user = getpwuid(geteuid());
    return user ? user->pw_dir : "/";
}

static const char *dir_at_home(struct arena *arena)
{
    if (variable("XDG_STATE_HOME"))
        return path_join(arena, variable("XDG_STATE_HOME"), "berth");
    return path_join(arena, home_dir(), ".local/state/berth");
}

static const char *trial_beside(struct arena *arena, const char *state)
{
    return arena_printf(arena, "%s-trial", state);
}

const char *state_dir_to_start(struct arena *arena)
{
    if (variable("BERTH_STATE"))
        return variable("BERTH_STATE");
    if (geteuid() == 0)
        return SHARED_STATE;
    return local_state_or_home(arena, dir_at_home(arena));
}

const char *state_dir_for_trial(struct arena *arena)
{
    if (variable("BERTH_STATE"))
        return variable("BERTH_STATE");
    if (geteuid() == 0)
        return trial_beside(arena, SHARED_STATE);
    return local_state_or_home(arena, trial_beside(arena, dir_at_home(arena)));
}

bool state_dir_is_at_home(const char *dir)
{
    SCOPED(arena, arena);
    if (variable("BERTH_STATE") || geteuid() == 0)
        return false;
    return streq(dir, dir_at_home(&arena)) || streq(dir, trial_beside(&arena, dir_at_home(&arena)));
}

const char *state_dir_started(struct arena *arena)
{
    const char *usual = state_dir_to_start(arena);
    const char *trial = state_dir_for_trial(arena);
    return !cluster_is_started(usual) && cluster_is_started(trial) ? trial : usual;
}

static bool has_socket(struct arena *arena, const char *state)
{
    return access(state_controller_socket(arena, state), F_OK) == 0;
}

const char *state_dir_to_use(struct arena *arena)
{
    if (variable("BERTH_STATE"))
        return variable("BERTH_STATE");
    const char *own = state_dir_started(arena);
    if (has_socket(arena, own))
        return own;
    if (has_socket(arena, SHARED_STATE))
        return SHARED_STATE;
    if (!cluster_is_started(SHARED_STATE) && has_socket(arena, trial_beside(arena, SHARED_STATE)))
        return trial_beside(arena, SHARED_STATE);
    return own;
}

const char *state_start_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "started");
}

bool cluster_is_started(const char *state)
{
    SCOPED(arena, arena);
    return access(state_start_file(&arena, state), F_OK) == 0;
}

const char *state_controller_socket(struct arena *arena, const char *state)
{
    return path_join(arena, state, "controller.sock");
}

const char *state_relay_socket(struct arena *arena, const char *state)
{
    return path_join(arena, state, "relay.sock");
}

const char *state_uplink_socket(struct arena *arena, const char *state)
{
    return path_join(arena, state, "trunk.sock");
}

const char *state_controller_log(struct arena *arena, const char *state)
{
    return path_join(arena, state, "controller.log");
}

const char *state_relay_log(struct arena *arena, const char *state)
{
    return path_join(arena, state, "relay.log");
}

const char *state_agent_log(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "agent.log");
}

const char *state_node_dir(struct arena *arena, const char *state, const char *node)
{
    return arena_printf(arena, "%s/nodes/%s", state, node);
}

const char *state_job_file(struct arena *arena, const char *node_dir, uint32_t job, uint32_t attempt,
                           const char *suffix)
{
    return arena_printf(arena, "%s/%u.%u.%s", node_dir, job, attempt, suffix);
}

const char *state_agent_pid_file(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "agent.pid");
}

const char *state_probe_pid_file(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "probe.pid");
}

const char *state_probe_ledger(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "probe.ledger");
}

const char *state_probe_socket(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "probe.socket");
}

const char *state_changed_gpus_file(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "probe.changed");
}

const char *state_power_order_file(struct arena *arena, const char *node_dir)
{
    return path_join(arena, node_dir, "power.order");
}

const char *state_client_hooks_file(struct arena *arena, const char *state)
{
    return arena_printf(arena, "%s/client-hooks", state);
}

const char *state_controller_pid_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "controller.pid");
}

const char *state_relay_pid_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "relay.pid");
}

const char *state_database_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "berth.db");
}

bool state_has_database(const char *state)
{
    SCOPED(arena, arena);
    return access(state_database_file(&arena, state), F_OK) == 0;
}

const char *state_membership_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "membership");
}

const char *state_revoked_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "revoked");
}

const char *state_cli_filter_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "cli_filter.lua");
}

const char *state_nodes_dir(struct arena *arena, const char *state)
{
    return path_join(arena, state, "nodes");
}
