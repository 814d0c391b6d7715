#include "cmd/admin/down_guard.h"

#include <stdio.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "lib/base/map.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/state.h"

enum { MAX_USERS_NAMED = 8 };

/* What would be lost. */
struct stakes {
    size_t running, waiting, machines;
    bool has_others_jobs;
    struct words users;
};

static void stakes_done(struct stakes *stakes)
{
    words_done(&stakes->users);
}

static bool count_jobs(struct client *client, struct stakes *stakes, struct error *err)
{
    SCOPED(job_listing, listing);
    SCOPED(map, seen);
    JobState states[] = {JOB_STATE__PENDING, JOB_STATE__RUNNING, JOB_STATE__SUSPENDED, JOB_STATE__COMPLETING};
    JobFilter filter = JOB_FILTER__INIT;
    filter.states = states;
    filter.n_states = COUNT(states);
    ListJobs request = LIST_JOBS__INIT;
    request.filter = &filter;
    if (!client_list(client, MESSAGE(LIST_JOBS, list_jobs, &request), &listing, err))
        return false;
    VEC_EACH (info, &listing.jobs) {
        const JobSpec *spec = (*info)->spec;
        const Job *job = (*info)->job;
        if (job->completing && !job->requeue_next)
            continue;
        if (job->state == JOB_STATE__PENDING || job->requeue_next)
            stakes->waiting++;
        else
            stakes->running++;
        if (spec->uid != geteuid())
            stakes->has_others_jobs = true;
        if (!map_get_text(&seen, spec->user)) {
            map_put_text(&seen, spec->user, stakes);
            VEC_PUSH(&stakes->users, spec->user);
        }
    }
    return true;
}

static bool count_machines(struct client *client, struct stakes *stakes, struct error *err)
{
    const Message *answer =
        client_call(client, EMPTY_MESSAGE(LIST_MACHINES, list_machines), MESSAGE__BODY_MACHINE_LIST, err);
    if (!answer)
        return false;
    for (size_t i = 0; i < answer->machine_list->n_machines; i++)
        if (!answer->machine_list->machines[i]->revoke_time)
            stakes->machines++;
    return true;
}

static void say_stakes(const struct stakes *stakes)
{
    SCOPED(buf, users);
    text_join(&users, stakes->users.items, MIN(stakes->users.count, MAX_USERS_NAMED), ", ");
    if (stakes->users.count > MAX_USERS_NAMED)
        buf_printf(&users, " and %zu more", stakes->users.count - MAX_USERS_NAMED);
    if (stakes->users.count)
        say("this would cancel %zu running and %zu waiting job(s), of %s", stakes->running, stakes->waiting,
            buf_text(&users));
    else
        say("there is no job to cancel");
    if (stakes->machines)
        say("it would leave %zu other machine(s) without a controller", stakes->machines);
}

static bool ask(void)
{
    char line[16];
    say("--keep-jobs and --requeue stop this machine and cancel nothing");
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        say("error: nothing was stopped; add --force to cancel every job");
        return false;
    }
    dprintf(STDERR_FILENO, "Cancel every job and stop the cluster? (N/y): ");
    if (fgets(line, sizeof(line), stdin)) {
        line[strcspn(line, "\r\n")] = '\0';
        if (strcaseeq(line, "y") || strcaseeq(line, "yes"))
            return true;
    }
    say("nothing was stopped");
    return false;
}

static bool is_emulated(struct client *client, const ClusterInfo *cluster)
{
    struct start start;
    if (cluster)
        return cluster->emulated;
    return start_recall_last(&client->arena, client->state, &start) && start.emulate;
}

bool down_is_agreed(struct client *client, const ClusterInfo *cluster)
{
    SCOPED(stakes, stakes);
    struct error unused;
    if (is_emulated(client, cluster))
        return true;
    if (geteuid() != 0 && !membership_exists(client->state))
        return true; /* it serves only the caller */
    if (!cluster || !count_jobs(client, &stakes, &unused) || !count_machines(client, &stakes, &unused)) {
        say("the controller does not answer, so this would cancel this machine's jobs, whoever they belong to");
        return ask();
    }
    if (!stakes.has_others_jobs && !stakes.machines)
        return true;
    say_stakes(&stakes);
    return ask();
}
