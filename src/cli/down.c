/* berth down. */
#include "cli/cli.h"
#include "cli/daemons.h"
#include "proto/membership.h"
#include "proto/socket.h"

enum { JOBS_WAIT_MS = 30000 };

struct down_options {
    const char *state;
    bool keep_jobs, requeue;
};

static const struct option_row rows[] = {
    {"state", 0, "FOLDER", OPTION_TEXT, offsetof(struct down_options, state), NULL,
     "the cluster's state folder; by default BERTH_STATE"},
    {"keep-jobs", 0, NULL, OPTION_FLAG, offsetof(struct down_options, keep_jobs), NULL,
     "stop only this machine's daemons; `berth up` takes the jobs up again"},
    {"requeue", 0, NULL, OPTION_FLAG, offsetof(struct down_options, requeue), NULL,
     "as for a reboot: waiting jobs are kept, and this machine's end as if it had failed"},
};

static const struct command_syntax syntax = {
    "berth down",
    "",
    "Cancel every job of a cluster and stop it. Its history is kept. On any machine but the last\ncontroller's, "
    "stop only that machine and the jobs on it.",
    rows,
    COUNT(rows),
    "",
    .usage_status = 2};

static bool shut_down(struct client *client, bool running_jobs_too, struct error *err)
{
    return client_send(client, MESSAGE(SHUTDOWN, shutdown, running_jobs_too), err) &&
           client_receive(client, MESSAGE__BODY_DONE, JOBS_WAIT_MS, err);
}

/* Daemons that have died are started for this, so that the end of each job is recorded. */
static bool cancel_jobs(struct client *client, bool *is_last, struct error *err)
{
    struct start start;
    if (start_recall(&client->arena, client->state, &start) && !controller_start(client->state, &start, true, err))
        return FAIL(err, "the controller does not start");
    if (!relay_start_if_own(client->state, err))
        return false;
    /* Waiting jobs go before any agent is started, or they could start. Running ones go after, since an agent may know
     * that they have ended. */
    const ClusterInfo *cluster = client_describe(client, err);
    *is_last = !cluster || (leads_from(cluster, client->state) && !cluster->n_standbys);
    return !*is_last || (cluster && shut_down(client, false, err) && agents_start(client, cluster, err) &&
                         shut_down(client, true, err));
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
    if (options.keep_jobs) {
        daemons_pause(client.state);
        print_line("This machine's daemons are down, and its jobs go on.");
        return 0;
    }
    const Membership *membership = membership_read(client.state, &client.arena);
    bool is_last = (!membership || !membership->joined) && !options.requeue;
    if (is_last && !cancel_jobs(&client, &is_last, &err))
        say("warning: waiting jobs may stay queued until the next `berth up`: %s", err.text);
    if (!daemons_stop(client.state, is_last))
        return 1;
    print_line(is_last       ? "The cluster is down."
               : !membership ? "The cluster is down, and its queue is kept."
                             : "This machine is down; the rest of the cluster goes on.");
    return 0;
}
