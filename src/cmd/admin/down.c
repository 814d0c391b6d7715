/* berth down. */
#include "cmd/admin/daemons.h"
#include "cmd/admin/down_guard.h"
#include "cmd/admin/local_nodes.h"
#include "cmd/common/commands.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"

enum { JOBS_WAIT_MS = 30000 };

#define OTHERS_GO_ON "This machine is down; the rest of the cluster goes on."

struct down_options {
    const char *state;
    bool keep_jobs, requeue, force;
};

static const struct option_row rows[] = {
    {"state", 0, "FOLDER", OPTION_TEXT, offsetof(struct down_options, state), NULL,
     "the cluster's state folder; by default BERTH_STATE"},
    {"keep-jobs", 0, NULL, OPTION_FLAG, offsetof(struct down_options, keep_jobs), NULL,
     "stop only this machine's daemons; `berth up` takes the jobs up again"},
    {"requeue", 0, NULL, OPTION_FLAG, offsetof(struct down_options, requeue), NULL,
     "as for a reboot: waiting jobs are kept, and this machine's end as if it had failed"},
    {"force", 0, NULL, OPTION_FLAG, offsetof(struct down_options, force), NULL,
     "do not ask, even if other users have jobs or other machines have joined"},
};

static const struct command_syntax syntax = {
    .name = "berth down",
    .operands = "",
    .purpose =
        "Cancel every job of a cluster and stop it. Its history is kept. It asks first if other users have jobs or "
        "other\n"
        "machines have joined. On any machine but the last controller's, it stops only that machine and requeues the\n"
        "jobs on it. To stop the controller and cancel nothing, use --keep-jobs or --requeue.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 2,
};

static bool shut_down(struct client *client, bool running_jobs_too, struct error *err)
{
    return client_send(client, MESSAGE(SHUTDOWN, shutdown, running_jobs_too), err) &&
           client_receive(client, MESSAGE__BODY_DONE, JOBS_WAIT_MS, err);
}

/* Daemons that have died are started for this, so that the end of each job is recorded. */
static const ClusterInfo *reach_controller(struct client *client, struct error *err)
{
    struct start start;
    if (start_recall(&client->arena, client->state, &start) && !controller_start(client->state, &start, true, err)) {
        error_set(err, "the controller does not start");
        return NULL;
    }
    return relay_start_if_own(client->state, err) ? client_describe(client, err) : NULL;
}

/* Waiting jobs go before any agent is started, or they could start. Running ones go after, since an agent may know that
 * they have ended. */
static bool cancel_jobs(struct client *client, const ClusterInfo *cluster, struct error *err)
{
    return shut_down(client, false, err) && agents_start(client, cluster, err) && shut_down(client, true, err);
}

static bool has_other_controller(const ClusterInfo *cluster, const char *state)
{
    return cluster && (!leads_from(cluster, state) || cluster->n_standbys);
}

static int stop_machine(const char *state, const char *outcome)
{
    if (!daemons_stop(state, JOBS_REQUEUED))
        return 1;
    print_line("%s", outcome);
    return 0;
}

static int requeue_and_stop(struct client *client, const Membership *membership)
{
    struct error unused;
    if (!membership)
        return stop_machine(client->state, "The cluster is down, and its queue is kept.");
    if (membership->forwards && has_other_controller(client_describe(client, &unused), client->state))
        return stop_machine(client->state, OTHERS_GO_ON);
    return stop_machine(client->state, "The controller is down, and its queue is kept. Jobs on other machines go on, "
                                       "and no more start until `berth up`.");
}

static int cancel_and_stop(struct client *client, bool force)
{
    struct error err;
    bool was_running = controller_is_running(client->state);
    const ClusterInfo *cluster = reach_controller(client, &err);
    if (has_other_controller(cluster, client->state))
        return stop_machine(client->state, OTHERS_GO_ON);
    if (!force && !down_is_agreed(client, cluster)) {
        if (!was_running)
            controller_stop(client->state);
        return 1;
    }
    if (!cluster || !cancel_jobs(client, cluster, &err))
        say("warning: waiting jobs may stay queued until the next `berth up`: %s", err.text);
    if (!daemons_stop(client->state, JOBS_CANCELLED))
        return 1;
    print_line("The cluster is down.");
    return 0;
}

/* `berth up --emulate` and then a bare `berth down` must never end the real cluster beside the trial. */
static const char *choose_dir(struct arena *arena, const struct down_options *options)
{
    if (options->state)
        return options->state;
    const char *usual = state_dir_started(arena);
    const char *trial = state_dir_for_trial(arena);
    if (options->keep_jobs || options->requeue || options->force || streq(usual, trial) || !cluster_is_started(trial))
        return usual;
    print_line("Stopping the trial in %s. The real cluster in %s goes on.", trial, usual);
    return trial;
}

int down_main(const char *const *words, size_t count)
{
    struct down_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){.syntax = &syntax, .record = &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    const char *dir = choose_dir(&client.arena, &options);
    if (!cluster_is_started(dir) && !controller_is_running(dir)) {
        print_line("No cluster is running in %s.", dir);
        return 0;
    }
    client.state = state_lock(&client.arena, dir, &err);
    if (!client.state)
        return say_error(NULL, &err);
    if (options.keep_jobs) {
        daemons_pause(client.state);
        print_line("This machine's daemons are down, and its jobs go on.");
        return 0;
    }
    const Membership *membership = membership_read(client.state, &client.arena);
    if (membership && membership->joined)
        return stop_machine(client.state, OTHERS_GO_ON);
    if (options.requeue)
        return requeue_and_stop(&client, membership);
    return cancel_and_stop(&client, options.force);
}
