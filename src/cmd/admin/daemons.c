#include "cmd/admin/daemons.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/base/pidfile.h"
#include "lib/base/procfs.h"
#include "lib/base/spawn.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/statedir/service_account.h"
#include "lib/wire/socket.h"

enum { STOP_WAIT_MS = 30000, STUCK_WAIT_MS = 2000, PROBE_WAIT_MS = 5000, LARGEST_REPORT = 1 << 20 };

pid_t daemon_find(const char *pid_file)
{
    pid_t pid = pidfile_holder(pid_file);
    return pid && process_is_being_killed(pid) && process_await_end(pid, STOP_WAIT_MS) ? 0 : pid;
}

static void daemon_ask_to_stop(const char *pid_file)
{
    pid_t pid = daemon_find(pid_file);
    if (pid > 0 && kill(pid, SIGCONT) == 0)
        kill(pid, SIGTERM);
}

static void daemon_await_stop(const char *pid_file, int wait_ms)
{
    pid_t pid = pidfile_holder(pid_file);
    if (pid > 0 && !process_await_end(pid, wait_ms) && kill(pid, SIGKILL) == 0)
        process_await_end(pid, wait_ms);
    unlink(pid_file);
}

const char *controller_pid_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "controller.pid");
}

static const char *agent_pid_file(struct arena *arena, const char *state, const char *node)
{
    return path_join(arena, state_node_dir(arena, state, node), "agent.pid");
}

void daemons_list_pid_files(struct arena *arena, const char *state, struct words *files)
{
    SCOPED(words, all);
    SCOPED(words, nodes);
    dir_list(arena, path_join(arena, state, "nodes"), &nodes);
    VEC_PUSH(&all, controller_pid_file(arena, state));
    VEC_PUSH(&all, path_join(arena, state, "relay.pid"));
    VEC_EACH (node, &nodes)
        VEC_PUSH(&all, agent_pid_file(arena, state, *node));
    VEC_EACH (file, &all)
        if (access(*file, F_OK) == 0)
            VEC_PUSH(files, *file);
}

static _Noreturn void exec_daemon(const char *const *arguments, int report, int log)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    process_reset_signals();
    if (setsid() > 0 && chdir("/") == 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(report, STDOUT_FILENO) >= 0 &&
        dup2(log, STDERR_FILENO) >= 0) {
        closefrom(STDERR_FILENO + 1);
        execv(arguments[0], (char **)arguments);
    }
    dprintf(STDOUT_FILENO, "berth: error: cannot run %s: %s\n", arguments[0], strerror(errno));
    _exit(1);
}

/* See net/daemon.h for what it says. */
static bool daemon_start(const char *const *arguments, const char *log_path, bool quiet, struct error *err)
{
    SCOPED(buf, report);
    SCOPED_FD log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
    int ends[2];
    pid_t pid = log >= 0 && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        return FAIL(err, "cannot start %s with its log in %s: %s", text_base_name(arguments[0]), log_path,
                    strerror(errno));
    if (pid == 0)
        exec_daemon(arguments, ends[1], log);
    close(ends[1]);
    fd_read_all(ends[0], LARGEST_REPORT, &report);
    close(ends[0]);
    size_t size = strlen(buf_text(&report));
    if (!quiet)
        fd_write_all(STDERR_FILENO, report.data, size);
    if (size < report.size)
        return true;
    return size ? FAIL(err, "%s", "")
                : FAIL(err, "%s stopped as it started; see %s", text_base_name(arguments[0]), log_path);
}

/* Where controllers share a store, the relay has the commands' socket, and only the leader has one for the relay. */
static bool controller_lacks_socket(const char *state)
{
    SCOPED(arena, arena);
    const Membership *membership = membership_read(state, &arena);
    if (membership && membership->forwards)
        return false;
    if (membership && access(state_uplink_socket(&arena, state), F_OK) != 0)
        return true;
    return access(state_controller_socket(&arena, state), F_OK) != 0;
}

static bool relay_lacks_socket(const char *state)
{
    SCOPED(arena, arena);
    const Membership *membership = membership_read(state, &arena);
    if (!membership)
        return false;
    if (membership->forwards && access(state_controller_socket(&arena, state), F_OK) != 0)
        return true;
    return access(state_relay_socket(&arena, state), F_OK) != 0;
}

bool daemons_lack_socket(const char *state)
{
    SCOPED(arena, arena);
    if (pidfile_holder(controller_pid_file(&arena, state)) && controller_lacks_socket(state))
        return true;
    return pidfile_holder(path_join(&arena, state, "relay.pid")) && relay_lacks_socket(state);
}

/* One whose pid file has been deleted is known only by its socket. A second beside it would write to the same store. */
static void stop_unlisted_controller(const char *state)
{
    SCOPED(arena, arena);
    struct ucred peer;
    uid_t owner;
    int fd = socket_connect_at_once(state_controller_socket(&arena, state));
    bool is_found = fd >= 0 && socket_peer(fd, &peer) && peer.pid > 0 && uid_is_trusted(peer.uid);
    fd_close(&fd);
    if (!is_found || !text_after(process_name(&arena, peer.pid, &owner), "berth-control"))
        return;
    if (kill(peer.pid, SIGTERM) == 0 && !process_await_end(peer.pid, STOP_WAIT_MS) && kill(peer.pid, SIGKILL) == 0)
        process_await_end(peer.pid, STOP_WAIT_MS);
}

bool controller_start(const char *state, const struct start *start, bool quiet, struct error *err)
{
    SCOPED(arena, arena);
    const char *arguments[] = {path_join(&arena, path_of_programs(&arena), "berth-controller"), state, start->conf,
                               start->emulate ? "--emulate" : NULL, NULL};
    if (!daemon_find(controller_pid_file(&arena, state)))
        stop_unlisted_controller(state);
    else if (controller_lacks_socket(state))
        controller_stop(state);
    else
        return true;
    return daemon_start(arguments, state_controller_log(&arena, state), quiet, err);
}

void controller_stop(const char *state)
{
    SCOPED(arena, arena);
    daemon_ask_to_stop(controller_pid_file(&arena, state));
    daemon_await_stop(controller_pid_file(&arena, state), STOP_WAIT_MS);
    stop_unlisted_controller(state);
}

bool relay_start_if_own(const char *state, struct error *err)
{
    SCOPED(arena, arena);
    char dir[PATH_MAX];
    struct stat facts;
    if (!realpath(state, dir) || stat(dir, &facts) != 0 || !state_is_callers(&facts) || !membership_read(dir, &arena))
        return true;
    const char *arguments[] = {path_join(&arena, path_of_programs(&arena), "berth-relay"), dir, NULL};
    pid_t running = daemon_find(path_join(&arena, dir, "relay.pid"));
    if (running > 0) {
        if (!relay_lacks_socket(dir)) {
            kill(running, SIGHUP); /* so that it looks for the controller now */
            return true;
        }
        relay_stop(dir);
    }
    return daemon_start(arguments, state_relay_log(&arena, dir), false, err);
}

void relay_stop(const char *state)
{
    SCOPED(arena, arena);
    daemon_ask_to_stop(path_join(&arena, state, "relay.pid"));
    daemon_await_stop(path_join(&arena, state, "relay.pid"), STOP_WAIT_MS);
}

bool leads_from(const ClusterInfo *cluster, const char *state)
{
    SCOPED(arena, arena);
    const Membership *membership = membership_read(state, &arena);
    return !membership || !membership->forwards || streq(cluster->leader, machine_origin(&arena, state));
}

static bool agent_start(const char *state, const char *node, struct error *err)
{
    SCOPED(arena, arena);
    const char *dir = state_node_dir(&arena, state, node);
    const char *arguments[] = {path_join(&arena, path_of_programs(&arena), "berth-agent"), state, node, NULL};
    pid_t running = daemon_find(agent_pid_file(&arena, state, node));
    if (running > 0) {
        kill(running, SIGHUP); /* so that it looks for the controller now */
        return true;
    }
    if (!dir_make(dir, 0755))
        return FAIL(err, "cannot make %s: %s", dir, strerror(errno));
    return daemon_start(arguments, state_agent_log(&arena, dir), false, err);
}

/* Returns whether it has gone. */
static bool stop_supervisor(const char *socket, JobState cause)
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
    const Message *answer = channel_receive(&channel, &arena, STOP_WAIT_MS);
    if (answer && answer->body_case == MESSAGE__BODY_STUCK)
        answer = channel_receive(&channel, &arena, STUCK_WAIT_MS);
    return answer || errno != ETIMEDOUT;
}

static void stop_probe(const char *dir, const char *node)
{
    SCOPED(arena, arena);
    SCOPED(buf, changed);
    daemon_ask_to_stop(path_join(&arena, dir, "probe.pid"));
    daemon_await_stop(path_join(&arena, dir, "probe.pid"), PROBE_WAIT_MS);
    if (file_read(state_changed_gpus_file(&arena, dir), LARGEST_REPORT, &changed))
        say("warning: on %s, a job's clocks or power limit could not be undone on %s; `berth up` tries again", node,
            buf_text(&changed));
}

/* Stops the agent and any jobs of each node that is not to be kept. Their journals tell a later agent how they ended.
 */
static bool stop_nodes(const char *state, const struct map *kept, JobState cause)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    bool all_gone = true;
    dir_list(&arena, path_join(&arena, state, "nodes"), &nodes);
    VEC_EACH (node, &nodes)
        if (!map_get_text(kept, *node))
            daemon_ask_to_stop(agent_pid_file(&arena, state, *node));
    VEC_EACH (node, &nodes) {
        if (map_get_text(kept, *node))
            continue;
        SCOPED(words, files);
        const char *dir = state_node_dir(&arena, state, *node);
        daemon_await_stop(agent_pid_file(&arena, state, *node), STOP_WAIT_MS);
        dir_list(&arena, dir, &files);
        VEC_EACH (file, &files) {
            if (!streq(text_or(strrchr(*file, '.'), ""), ".sock") ||
                stop_supervisor(path_join(&arena, dir, *file), cause))
                continue;
            say("error: job %.*s still has processes on %s that cannot be killed", (int)strcspn(*file, "."), *file,
                *node);
            all_gone = false;
        }
        stop_probe(dir, *node);
    }
    return all_gone;
}

const char *node_find_own(const ClusterInfo *cluster, const char *state)
{
    SCOPED(arena, arena);
    const char *host = machine_host_name(&arena), *loopback = NULL;
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const NodeInfo *node = cluster->nodes[i];
        if (node->has_joined || (node->responding && !streq(node->status->origin, machine_origin(&arena, state))))
            continue;
        if (hostnames_match(node->status->name, host) || hostnames_match(node->hostname, host))
            return node->status->name;
        if (!loopback && (streq(node->hostname, "localhost") || list_has("localhost,127.0.0.1", node->address)))
            loopback = node->status->name;
    }
    return leads_from(cluster, state) ? loopback : NULL;
}

static void list_own_nodes(const ClusterInfo *cluster, const char *state, struct arena *arena, struct words *names)
{
    const Membership *membership = membership_read(state, arena);
    bool has_joined = membership && membership->joined;
    const char *own = has_joined          ? (membership->role->compute ? membership->name : NULL)
                      : cluster->emulated ? NULL
                                          : node_find_own(cluster, state);
    if (own)
        VEC_PUSH(names, own);
    for (size_t i = 0; cluster->emulated && !has_joined && i < cluster->n_nodes; i++)
        if (!cluster->nodes[i]->has_joined)
            VEC_PUSH(names, cluster->nodes[i]->status->name);
}

const Done *agents_start(struct client *client, const ClusterInfo *cluster, struct error *err)
{
    SCOPED(words, own);
    SCOPED(buf, names);
    SCOPED(map, wanted);
    char state[PATH_MAX];
    if (!realpath(client->state, state) && !FAIL(err, "cannot use %s: %s", client->state, strerror(errno)))
        return NULL;
    list_own_nodes(cluster, state, &client->arena, &own);
    VEC_EACH (name, &own)
        map_put_text(&wanted, *name, client);
    /* A node that has been renamed or removed may still have jobs, on the very GPUs that others are about to get. */
    if (!stop_nodes(state, &wanted, JOB_STATE__CANCELLED)) {
        error_set(err, "a node that is no longer in the config still has jobs");
        return NULL;
    }
    umask(022);
    VEC_EACH (name, &own)
        if (!agent_start(state, *name, err))
            return NULL;
    text_join(&names, own.items, own.count, ",");
    const Message *answer =
        client_call(client, MESSAGE(AWAIT_NODES, await_nodes, (char *)buf_text(&names)), MESSAGE__BODY_DONE, err);
    return answer ? answer->done : NULL;
}

/* While the agents are still there to tell the controller. */
static void evict_jobs(const char *state)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    dir_list(&arena, path_join(&arena, state, "nodes"), &nodes);
    VEC_EACH (node, &nodes) {
        SCOPED(client, client);
        struct error unused;
        client.state = state;
        if (client_send(&client, MESSAGE(LEAVE, leave, (char *)*node), &unused))
            client_receive(&client, MESSAGE__BODY_DONE, STOP_WAIT_MS, &unused);
    }
}

bool daemons_stop(const char *state, bool for_good)
{
    SCOPED(arena, arena);
    rename(state_start_file(&arena, state), state_stop_file(&arena, state));
    if (!for_good)
        evict_jobs(state);
    bool all_gone = stop_nodes(state, &(struct map){0}, for_good ? JOB_STATE__CANCELLED : JOB_STATE__NODE_FAIL);
    daemons_pause(state);
    return all_gone;
}

void daemons_pause(const char *state)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    controller_stop(state);
    dir_list(&arena, path_join(&arena, state, "nodes"), &nodes);
    VEC_EACH (node, &nodes)
        daemon_ask_to_stop(agent_pid_file(&arena, state, *node));
    VEC_EACH (node, &nodes)
        daemon_await_stop(agent_pid_file(&arena, state, *node), STOP_WAIT_MS);
    relay_stop(state);
}
