#include "cmd/admin/local_nodes.h"

#include <errno.h>
#include <sys/stat.h>

#include "cmd/admin/daemon_process.h"
#include "cmd/admin/scope.h"
#include "cmd/common/output.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { STUCK_WAIT_MS = 2000, PROBE_WAIT_MS = 5000, LARGEST_GPU_LIST = 1 << 20, AGENTS_AT_ONCE = 16 };

static const char *agent_pid_file(struct arena *arena, const char *state, const char *node)
{
    return state_agent_pid_file(arena, state_node_dir(arena, state, node));
}

/* Those that have ever been started here. */
static void list_nodes(struct arena *arena, const char *state, struct words *nodes)
{
    dir_list(arena, state_nodes_dir(arena, state), nodes);
}

void agents_list_pid_files(struct arena *arena, const char *state, struct words *files)
{
    SCOPED(words, nodes);
    list_nodes(arena, state, &nodes);
    VEC_EACH (node, &nodes)
        VEC_PUSH(files, agent_pid_file(arena, state, *node));
}

void node_list_job_sockets(struct arena *arena, const char *node_dir, struct words *sockets)
{
    SCOPED(words, files);
    dir_list(arena, node_dir, &files);
    VEC_EACH (file, &files) {
        const char *suffix = strrchr(*file, '.');
        if (suffix && streq(suffix, ".sock"))
            VEC_PUSH(sockets, path_join(arena, node_dir, *file));
    }
}

/* ---- Stopping ---- */

static void stop_agents(const char *state, const struct words *nodes)
{
    SCOPED(arena, arena);
    VEC_EACH (node, nodes)
        daemon_ask_to_stop(agent_pid_file(&arena, state, *node));
    VEC_EACH (node, nodes)
        daemon_await_stop(agent_pid_file(&arena, state, *node), DAEMON_STOP_WAIT_MS);
}

/* Returns whether the supervisor has gone. */
static bool stop_job(const char *socket, JobState cause)
{
    SCOPED(arena, arena);
    SCOPED(channel, channel);
    int fd = socket_connect(socket);
    if (fd < 0)
        return true;
    Control control = CONTROL__INIT;
    control.stop = cause;
    control.hurry = true;
    channel_open(&channel, fd);
    channel_send(&channel, MESSAGE(ORDER, order, ORDER(CONTROL, control, &control)));
    const Message *answer = channel_receive(&channel, &arena, DAEMON_STOP_WAIT_MS);
    if (answer && answer->body_case == MESSAGE__BODY_STUCK)
        answer = channel_receive(&channel, &arena, STUCK_WAIT_MS);
    return answer || errno != ETIMEDOUT;
}

static bool stop_jobs(const char *node_dir, const char *node, JobState cause)
{
    SCOPED(arena, arena);
    SCOPED(words, sockets);
    bool have_all_gone = true;
    node_list_job_sockets(&arena, node_dir, &sockets);
    VEC_EACH (socket, &sockets) {
        if (stop_job(*socket, cause))
            continue;
        const char *name = text_base_name(*socket); /* JOB.ATTEMPT.sock */
        say("error: job %.*s still has processes on %s that cannot be killed", (int)strcspn(name, "."), name, node);
        have_all_gone = false;
    }
    return have_all_gone;
}

static void stop_probe(const char *node_dir, const char *node)
{
    SCOPED(arena, arena);
    SCOPED(buf, changed);
    daemon_stop(state_probe_pid_file(&arena, node_dir), PROBE_WAIT_MS);
    if (file_read(state_changed_gpus_file(&arena, node_dir), LARGEST_GPU_LIST, &changed))
        say("warning: on %s, a job's clocks or power limit could not be undone on %s; `berth up` tries again", node,
            buf_text(&changed));
}

static bool stop_nodes(const char *state, const struct words *nodes, JobState cause)
{
    SCOPED(arena, arena);
    bool have_all_gone = true;
    stop_agents(state, nodes);
    VEC_EACH (node, nodes) {
        const char *dir = state_node_dir(&arena, state, *node);
        if (!stop_jobs(dir, *node, cause))
            have_all_gone = false;
        stop_probe(dir, *node);
    }
    return have_all_gone;
}

void agents_stop(const char *state)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    list_nodes(&arena, state, &nodes);
    stop_agents(state, &nodes);
}

bool nodes_stop(const char *state, JobState cause)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    list_nodes(&arena, state, &nodes);
    return stop_nodes(state, &nodes, cause);
}

void nodes_evict_jobs(const char *state)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    list_nodes(&arena, state, &nodes);
    VEC_EACH (node, &nodes) {
        SCOPED(client, client);
        struct error unused;
        client.state = state;
        if (client_send(&client, MESSAGE(LEAVE, leave, (char *)*node), &unused))
            client_receive(&client, MESSAGE__BODY_DONE, DAEMON_STOP_WAIT_MS, &unused);
    }
}

/* ---- Which are this machine's ---- */

bool leads_from(const ClusterInfo *cluster, const char *state)
{
    SCOPED(arena, arena);
    const Membership *membership = membership_read(state, &arena);
    if (!membership || !membership->forwards)
        return true; /* no other controller is reached from here */
    return streq(cluster->leader, machine_origin(&arena, state));
}

static bool is_run_elsewhere(const NodeInfo *node, const char *origin)
{
    return node->has_joined || (node->responding && !streq(node->status->origin, origin));
}

static bool is_at_loopback(const NodeInfo *node)
{
    return streq(node->hostname, "localhost") || streq(node->address, "localhost") || streq(node->address, "127.0.0.1");
}

const char *node_find_own(const ClusterInfo *cluster, const char *state)
{
    SCOPED(arena, arena);
    const char *host = machine_host_name(&arena), *origin = machine_origin(&arena, state);
    const char *at_loopback = NULL;
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const NodeInfo *node = cluster->nodes[i];
        if (is_run_elsewhere(node, origin))
            continue;
        if (hostnames_match(node->status->name, host) || hostnames_match(node->hostname, host))
            return node->status->name;
        if (!at_loopback && is_at_loopback(node))
            at_loopback = node->status->name;
    }
    return leads_from(cluster, state) ? at_loopback : NULL;
}

static void list_own_nodes(const ClusterInfo *cluster, const char *state, struct arena *arena, struct words *names)
{
    const Membership *membership = membership_read(state, arena);
    if (membership && membership->joined) {
        if (membership->role->compute)
            VEC_PUSH(names, membership->name);
    } else if (cluster->emulated) {
        for (size_t i = 0; i < cluster->n_nodes; i++)
            if (!cluster->nodes[i]->has_joined)
                VEC_PUSH(names, cluster->nodes[i]->status->name);
    } else {
        const char *own = node_find_own(cluster, state);
        if (own)
            VEC_PUSH(names, own);
    }
}

/* ---- Starting ---- */

/* A node that has been renamed or removed may still have jobs, on the very GPUs that others are about to get. */
static bool stop_other_nodes(const char *state, const struct words *own, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(map, is_own);
    SCOPED(words, all);
    SCOPED(words, others);
    VEC_EACH (node, own)
        map_put_text(&is_own, *node, &is_own);
    list_nodes(&arena, state, &all);
    VEC_EACH (node, &all)
        if (!map_get_text(&is_own, *node))
            VEC_PUSH(&others, *node);
    if (!stop_nodes(state, &others, JOB_STATE__CANCELLED))
        return FAIL(err, "a node that is no longer in the config still has jobs");
    return true;
}

static bool agent_launch(struct starting_daemon *agent, const char *state, const char *node, struct arena *arena,
                         struct error *err)
{
    const char *dir = state_node_dir(arena, state, node);
    if (!dir_make(dir, 0755))
        return FAIL(err, "cannot make %s: %s", dir, strerror(errno));
    const char *arguments[] = {"berth-agent", state, node, NULL};
    return daemon_launch(agent, arguments, state_agent_log(arena, dir), err);
}

/* Starts or wakes the agents of at most AGENTS_AT_ONCE nodes. Only the first failure is told. */
static bool start_at_once(const char *state, const char *const *nodes, size_t count, struct error *err)
{
    SCOPED(arena, arena);
    struct starting_daemon agents[AGENTS_AT_ONCE];
    size_t launched = 0;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        if (daemon_wake(agent_pid_file(&arena, state, nodes[i])))
            continue;
        ok = agent_launch(&agents[launched], state, nodes[i], &arena, err);
        if (ok)
            launched++;
    }
    for (size_t i = 0; i < launched; i++) {
        struct error unused;
        if (!daemon_await_ready(&agents[i], !ok, ok ? err : &unused))
            ok = false;
    }
    return ok;
}

static bool start_agents(const char *state, const struct words *nodes, struct error *err)
{
    for (size_t i = 0; i < nodes->count; i += AGENTS_AT_ONCE)
        if (!start_at_once(state, nodes->items + i, MIN(nodes->count - i, AGENTS_AT_ONCE), err))
            return false;
    return true;
}

bool agents_restart(const char *state, const struct words *nodes, struct error *err)
{
    umask(022);
    stop_agents(state, nodes);
    return start_agents(state, nodes, err);
}

const Done *agents_start(struct client *client, const ClusterInfo *cluster, struct error *err)
{
    SCOPED(words, own);
    SCOPED(buf, names);
    char state[PATH_MAX];
    if (!realpath(client->state, state)) {
        error_set(err, "cannot use %s: %s", client->state, strerror(errno));
        return NULL;
    }
    list_own_nodes(cluster, state, &client->arena, &own);
    if (!stop_other_nodes(state, &own, err))
        return NULL;
    umask(022);
    if (!cluster->emulated && own.count && !daemon_find(agent_pid_file(&client->arena, state, own.items[0])))
        scope_enter(state);
    if (!start_agents(state, &own, err))
        return NULL;
    text_join(&names, own.items, own.count, ",");
    const Message *answer =
        client_call(client, MESSAGE(AWAIT_NODES, await_nodes, (char *)buf_text(&names)), MESSAGE__BODY_DONE, err);
    return answer ? answer->done : NULL;
}
