/* berth up. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"
#include "cli/daemons.h"
#include "proto/socket.h"

#define SITE_CONF "/etc/berth/slurm.conf"

struct up_options {
    const char *conf, *state;
    bool emulate;
};

static const struct option_row rows[] = {
    {"conf", 0, "FOLDER", OPTION_TEXT, offsetof(struct up_options, conf), NULL,
     "where slurm.conf is; by default SLURM_CONF, " SITE_CONF " or this machine's hardware"},
    {"state", 0, "FOLDER", OPTION_TEXT, offsetof(struct up_options, state), NULL,
     "where to keep jobs and history; by default BERTH_STATE"},
    {"emulate", 0, NULL, OPTION_FLAG, offsetof(struct up_options, emulate), NULL,
     "run every node of the config here, with the hardware it declares"},
};

static const struct command_syntax syntax = {
    "berth up",
    "",
    "Start a cluster on this machine. Run again, it restarts whatever has died.",
    rows,
    COUNT(rows),
    "",
    .usage_status = 2};

static const char *find_conf(struct arena *arena, const char *given, struct error *err)
{
    char folder[PATH_MAX];
    struct stat facts;
    const char *path =
        stat(given, &facts) == 0 && S_ISDIR(facts.st_mode) ? path_join(arena, given, "slurm.conf") : given;
    if (access(path, R_OK) == 0 && realpath(path_parent(arena, path), folder))
        return path_join(arena, folder, text_base_name(path));
    error_set(err, "cannot read %s: %s", path, strerror(errno));
    return NULL;
}

static const char *probe(struct arena *arena, const char *state, bool emulate, struct error *err)
{
    const char *folder = path_join(arena, state, "auto");
    const char *arguments[] = {path_join(arena, path_of_programs(arena), "berth-probe"), folder,
                               emulate ? "--emulate" : NULL, NULL};
    pid_t pid = 0;
    int status, failure = folder_make(folder, 0755)
                              ? posix_spawn(&pid, arguments[0], NULL, NULL, (char **)arguments, environ)
                              : errno;
    if (!failure && waitpid(pid, &status, 0) == pid && status == 0)
        return path_join(arena, folder, "slurm.conf");
    error_set(err, "cannot describe this machine in %s: %s", folder,
              failure ? strerror(failure) : "berth-probe failed");
    return NULL;
}

/* With no options, a cluster that was not taken down comes back as it was. */
static bool choose_start(struct arena *arena, const struct up_options *options, const char *state, struct start *start,
                         struct error *err)
{
    struct start before = {0};
    bool recalled = start_recall(arena, state, &before), running = daemon_find(controller_pid_file(arena, state));
    const char *given = options->conf ? options->conf
                        : recalled    ? before.conf
                                      : text_or(getenv("SLURM_CONF"), access(SITE_CONF, F_OK) == 0 ? SITE_CONF : NULL);
    start->emulate = options->emulate || (recalled && before.emulate && !options->conf);
    start->conf = running && recalled && !options->conf ? given
                  : given                               ? find_conf(arena, given, err)
                                                        : probe(arena, state, start->emulate, err);
    if (!start->conf || !running || !recalled || (start->emulate == before.emulate && streq(start->conf, before.conf)))
        return start->conf;
    error_set(err, "a cluster is already running in %s, with %s%s", state, before.conf,
              before.emulate ? " and --emulate" : "");
    error_hint(err, "stop it with `berth down`, or give the new one another --state");
    return false;
}

static bool is_on_path(struct arena *arena, const char *folder)
{
    SCOPED(words, entries);
    char real[PATH_MAX];
    text_split(arena, text_or(getenv("PATH"), ""), ":", &entries);
    VEC_EACH (entry, &entries)
        if (access(path_join(arena, *entry, "sbatch"), X_OK) == 0)
            return realpath(path_join(arena, *entry, "sbatch"), real) && streq(path_parent(arena, real), folder);
    return false;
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
    if (nodes < cluster->n_nodes)
        print_line("The config's other nodes stay down: Berth runs on one machine.");
    if (!realpath(state_folder_to_use(arena), usual) || !streq(usual, state))
        print_line("To reach it, set BERTH_STATE=%s", state);
    if (!is_on_path(arena, path_of_programs(arena)))
        print_line("For sbatch and the other commands, put %s first on your PATH.", path_of_programs(arena));
}

static bool bring_up(struct client *client, const struct up_options *options, struct error *err)
{
    struct arena *arena = &client->arena;
    struct start start;
    const char *folder = options->state ? options->state : state_folder_to_start(arena);
    umask(022);
    if (!folder_make(folder, geteuid() == 0 ? 0755 : 0700))
        return FAIL(err, "cannot make the state folder %s: %s", folder, strerror(errno));
    client->state = state_lock(arena, folder, err);
    if (!client->state || !choose_start(arena, options, client->state, &start, err))
        return false;
    bool was_started = cluster_is_started(client->state);
    if (!controller_start(client->state, &start, false, err))
        return false;
    const ClusterInfo *cluster = start_remember(client->state, &start, err) ? client_describe(client, err) : NULL;
    const Done *started = cluster ? agents_start(client, cluster, err) : NULL;
    cluster = started ? client_describe(client, err) : NULL;
    if (started)
        say_notes(started->notes);
    if (cluster)
        announce(arena, client->state, cluster);
    else if (!was_started)
        daemons_stop(client->state);
    return cluster;
}

int up_main(const char *const *words, size_t count)
{
    struct up_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    signal(SIGCHLD, SIG_DFL);
    return bring_up(&client, &options, &err) ? 0 : *err.text ? say_error(NULL, &err) : 1;
}
