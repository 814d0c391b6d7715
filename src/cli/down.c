/* berth down. */
#include <errno.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"
#include "cli/daemons.h"
#include "proto/socket.h"

enum { JOBS_WAIT_MS = 30000 };

struct down_options {
    const char *state;
};

static const struct option_row rows[] = {
    {"state", 0, "FOLDER", OPTION_TEXT, offsetof(struct down_options, state), NULL,
     "the cluster's state folder; by default BERTH_STATE"},
};

static const struct command_syntax syntax = {
    "berth down",     "", "Cancel every job of a cluster and stop it. Its history is kept.", rows, COUNT(rows), "",
    .usage_status = 2};

/* Daemons that have died are started for this, so that the end of each job is recorded. */
static bool cancel_jobs(struct client *client, struct error *err)
{
    struct start start;
    if (start_recall(&client->arena, client->state, &start) && !controller_start(client->state, &start, true, err))
        return FAIL(err, "the controller does not start");
    /* First before any agent is started, since a waiting job could start on its node. */
    const ClusterInfo *cluster = client_describe(client, err);
    for (int round = 0; round < 2; round++) {
        if (!cluster || (round && !agents_start(client, cluster, err)) ||
            !client_send(client, EMPTY_MESSAGE(SHUTDOWN, shutdown), err) ||
            !client_receive(client, MESSAGE__BODY_DONE, JOBS_WAIT_MS, err))
            return false;
    }
    return true;
}

/* Returns whether it has gone. */
static bool stop_supervisor(const char *socket)
{
    SCOPED(arena, arena);
    SCOPED(channel, channel);
    int fd = socket_connect(socket);
    if (fd < 0)
        return true;
    Control control = CONTROL__INIT;
    control.stop = JOB_STATE__CANCELLED;
    control.hurry = true;
    channel_open(&channel, fd);
    channel_send(&channel, MESSAGE(ORDER, order, ORDER(CONTROL, control, &control)));
    return channel_receive(&channel, &arena, JOBS_WAIT_MS) || errno != ETIMEDOUT;
}

/* Those that the controller could not reach. Their journals tell the next one how they ended. */
static bool stop_supervisors(const char *state)
{
    SCOPED(arena, arena);
    SCOPED(words, nodes);
    bool all_gone = true;
    folder_list(&arena, path_join(&arena, state, "nodes"), &nodes);
    VEC_EACH (node, &nodes) {
        SCOPED(words, files);
        const char *folder = state_node_folder(&arena, state, *node);
        folder_list(&arena, folder, &files);
        VEC_EACH (file, &files) {
            if (!strstr(*file, ".sock") || stop_supervisor(path_join(&arena, folder, *file)))
                continue;
            say("error: job %.*s still has processes on %s that cannot be killed", (int)strcspn(*file, "."), *file,
                *node);
            all_gone = false;
        }
    }
    return all_gone;
}

int down_main(const char *const *words, size_t count)
{
    struct down_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    const char *folder = options.state ? options.state : state_folder_to_start(&client.arena);
    if (!cluster_is_started(folder) && !daemon_find(controller_pid_file(&client.arena, folder))) {
        print_line("No cluster is running in %s.", folder);
        return 0;
    }
    client.state = state_lock(&client.arena, folder, &err);
    if (!client.state)
        return say_error(NULL, &err);
    if (!cancel_jobs(&client, &err))
        say("warning: waiting jobs may stay queued until the next `berth up`: %s", err.text);
    daemons_stop(client.state);
    if (!stop_supervisors(client.state))
        return 1;
    print_line("The cluster is down.");
    return 0;
}
