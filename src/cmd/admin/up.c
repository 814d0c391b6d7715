/* berth up. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/admin/daemons.h"
#include "cmd/common/commands.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/hostlist.h"
#include "lib/base/spawn.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"

static const struct option_row rows[] = {
    {"conf", 0, "FOLDER", OPTION_TEXT, offsetof(struct up_options, conf), NULL,
     "where slurm.conf is; by default SLURM_CONF, the last one used, " SITE_CONF " or this machine's hardware"},
    {"state", 0, "FOLDER", OPTION_TEXT, offsetof(struct up_options, state), NULL,
     "where to keep jobs and history; by default BERTH_STATE"},
    {"emulate", 0, NULL, OPTION_FLAG, offsetof(struct up_options, emulate), NULL,
     "run every node of the config here, with the hardware it declares"},
};

const struct command_syntax up_syntax = {"berth up",
                                         "",
                                         "Start a cluster on this machine. Run again, it restarts whatever has died.",
                                         rows,
                                         COUNT(rows),
                                         "",
                                         .usage_status = 2};

static const char *probe(struct arena *arena, const char *state, bool emulate, struct error *err)
{
    const char *dir = path_join(arena, state, "auto");
    const char *arguments[] = {path_join(arena, path_of_programs(arena), "berth-probe"), dir,
                               emulate ? "--emulate" : NULL, NULL};
    int status = dir_make(dir, 0755) ? spawn_and_wait(arguments) : -1;
    if (status == 0)
        return path_join(arena, dir, "slurm.conf");
    error_set(err, "cannot describe this machine in %s: %s", dir, status < 0 ? strerror(errno) : "berth-probe failed");
    return NULL;
}

/* With no options, a cluster that was not taken down comes back as it was. */
static bool choose_start(struct arena *arena, const struct up_options *options, const char *state, struct start *start,
                         struct error *err)
{
    struct start before = {0};
    bool recalled = start_recall(arena, state, &before), running = daemon_find(controller_pid_file(arena, state));
    if (recalled && !running && !before.emulate && conf_is_detected(arena, state, before.conf) &&
        access(SITE_CONF, F_OK) == 0)
        before.conf = SITE_CONF; /* which has been written since */
    const char *given = options->conf ? options->conf : recalled ? before.conf : conf_by_default(arena, state);
    start->emulate = options->emulate || (recalled && before.emulate && !options->conf);
    if (!running && !state_check_kind(state, start->emulate, err))
        return false;
    if (running && recalled && !options->conf)
        start->conf = given;
    else if (given)
        start->conf = conf_find(arena, given, err);
    else
        start->conf = probe(arena, state, start->emulate, err);
    if (!start->conf || !running || !recalled || (start->emulate == before.emulate && streq(start->conf, before.conf)))
        return start->conf;
    error_set(err, "a cluster is already running in %s, with %s%s", state, before.conf,
              before.emulate ? " and --emulate" : "");
    error_hint(err, "give the new one another --state");
    return false;
}

static const char *choose_dir(struct arena *arena, const struct up_options *options)
{
    if (options->state)
        return options->state;
    if (options->emulate)
        return state_dir_to_emulate(arena);
    if (options->conf)
        return state_dir_to_start(arena);
    return state_dir_started(arena);
}

static bool is_on_path(struct arena *arena, const char *dir)
{
    char real[PATH_MAX];
    const char *found = path_search(arena, text_or(getenv("PATH"), ""), "sbatch");
    return found && realpath(found, real) && streq(path_parent(arena, real), dir);
}

/* What this machine is to the cluster, where that is not plain. */
static void say_part(struct arena *arena, const char *state, const ClusterInfo *cluster, size_t away)
{
    const Membership *membership = membership_read(state, arena);
    bool runs_jobs = false;
    for (size_t i = 0; i < cluster->n_nodes; i++)
        runs_jobs |=
            cluster->nodes[i]->responding && streq(cluster->nodes[i]->status->origin, machine_origin(arena, state));
    if (membership && membership->joined)
        print_line("This machine is its %s %s.", membership->role->compute ? "node" : "login machine",
                   membership->name);
    else if (!leads_from(cluster, state))
        print_line("This controller stands by; the one on %.*s leads.", (int)strcspn(cluster->leader, ":"),
                   cluster->leader);
    else if (!runs_jobs && cluster->n_nodes && !membership)
        print_line(
            "This machine, %s, is not a node in the config, so it runs no jobs. --emulate would run them all here.",
            machine_host_name(arena));
    if (away && membership)
        print_line("%zu %s yet to report; `sinfo` shows which.", away, away == 1 ? "node has" : "nodes have");
    if ((away || !cluster->n_nodes) && !membership)
        print_line("To add the other machines, run `berth token`.");
}

static void announce(struct arena *arena, const char *state, const ClusterInfo *cluster)
{
    uint64_t cpus = 0, gpus = 0;
    size_t nodes = 0;
    char usual[PATH_MAX];
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        nodes += cluster->nodes[i]->responding;
        cpus += cluster->nodes[i]->responding ? cluster->nodes[i]->cpus : 0;
        gpus += cluster->nodes[i]->responding ? cluster->nodes[i]->gpus : 0;
    }
    print_line("Cluster %s is up: %zu %snode%s, %" PRIu64 " CPU%s, %" PRIu64 " GPU%s.", cluster->name, nodes,
               cluster->emulated ? "emulated " : "", nodes == 1 ? "" : "s", cpus, cpus == 1 ? "" : "s", gpus,
               gpus == 1 ? "" : "s");
    say_part(arena, state, cluster, cluster->n_nodes - nodes);
    if (!realpath(state_dir_to_use(arena), usual) || !streq(usual, state))
        print_line("To reach it, set BERTH_STATE=%s", state);
    if (!getenv("INVOCATION_ID") /* under systemd */ && !is_on_path(arena, path_of_programs(arena)))
        print_line("For sbatch and the other commands, put %s first on your PATH.", path_of_programs(arena));
}

/* Else the config is most likely another cluster's. */
static bool check_named(struct arena *arena, const char *state, const ClusterInfo *cluster, struct error *err)
{
    SCOPED(words, names);
    const char *host = machine_host_name(arena);
    bool is_named =
        cluster->emulated || !cluster->n_nodes || membership_read(state, arena) || node_find_own(cluster, state);
    text_split(arena, cluster->controller_names, ",", &names);
    VEC_EACH (name, &names)
        is_named |= hostnames_match(*name, host) || streq(*name, "localhost");
    if (is_named)
        return true;
    error_set(err, "this machine, %s, is not a node in the config", host);
    error_hint(err,
               "add a NodeName line for it, or SlurmctldHost=%s if it only controls the others, or try the config's "
               "own nodes with --emulate",
               host);
    return false;
}

/* A machine that has joined keeps trying, so its daemons are left running even if no controller answers. */
static bool bring_up_member(struct client *client, const struct up_options *options, struct error *err)
{
    if (options->conf || options->emulate)
        return FAIL_HINTED(err, "this machine has joined a cluster, and takes its config from the controller",
                           "for a cluster of its own, give another --state than %s", client->state);
    if (!start_remember(client->state, &(struct start){""}, err) || !relay_start_if_own(client->state, err))
        return false;
    const Done *started = agents_start(client, &(ClusterInfo)CLUSTER_INFO__INIT, err);
    const ClusterInfo *cluster = started ? client_describe(client, err) : NULL;
    if (started)
        say_notes(started->notes);
    if (cluster)
        announce(&client->arena, client->state, cluster);
    else if (client->lost)
        say("this machine's daemons are running, and will go on looking for the controller");
    return cluster;
}

static bool bring_up(struct client *client, const struct up_options *options, struct error *err)
{
    struct arena *arena = &client->arena;
    struct start start;
    client->state = state_make(arena, choose_dir(arena, options), err);
    const Membership *membership = client->state ? membership_read(client->state, arena) : NULL;
    if (membership && membership->joined)
        return bring_up_member(client, options, err);
    if (!client->state || !choose_start(arena, options, client->state, &start, err))
        return false;
    bool was_started = cluster_is_started(client->state);
    bool is_first = !start_recall_last(arena, client->state, &(struct start){0});
    if (!controller_start(client->state, &start, false, err))
        return false;
    const ClusterInfo *cluster = start_remember(client->state, &start, err) && relay_start_if_own(client->state, err)
                                     ? client_describe(client, err)
                                     : NULL;
    if (!cluster && client->lost)
        error_hint(
            err, "%s",
            arena_printf(arena,
                         "%s%sthe cause may be in controller.log; no controller leads while a StateStore is away, "
                         "and one on another machine is reached once `berth token` has been run there",
                         err->hint, *err->hint ? "; " : ""));
    const Done *started =
        cluster && check_named(arena, client->state, cluster, err) ? agents_start(client, cluster, err) : NULL;
    cluster = started ? client_describe(client, err) : NULL;
    if (started)
        say_notes(started->notes);
    if (cluster) {
        announce(arena, client->state, cluster);
        return true;
    }
    if (!was_started)
        daemons_stop(client->state, true);
    if (is_first)
        start_forget(client->state);
    return false;
}

int up_main(const char *const *words, size_t count)
{
    struct up_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&up_syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    signal(SIGCHLD, SIG_DFL);
    return bring_up(&client, &options, &err) ? 0 : *err.text ? say_error(NULL, &err) : 1;
}
