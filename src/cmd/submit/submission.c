#include "cmd/submit/submission.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/submit/cli_filter.h"
#include "cmd/submit/giving_up.h"
#include "cmd/submit/verbose.h"
#include "cmd/submit/x11_forward.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/hostlist.h"
#include "lib/launch/container.h"
#include "lib/launch/container_runtimes.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/fanout.h"

enum { RESTART_WAIT_MS = 10000, LONGEST_SUBMIT_LINE = 4096 };

/* On a cluster of one machine, a runtime that is missing here is missing where the job would run. */
static bool complete_container(struct arena *arena, struct job_options *options, struct error *err)
{
    SCOPED(words, programs);
    Container *container = &options->container;
    if (!*container->image && !*container->name) {
        if (protobuf_c_message_get_packed_size(&container->base))
            options->warning = "the options for a container have no effect without --container-image or "
                               "--container-name";
        return true;
    }
    if (!container_complete(arena, container, options->spec.submit_dir, err))
        return false;
    options->spec.container = container;
    if (membership_exists(state_dir_to_use(arena)))
        return true;
    return runtimes_find(arena, container, getenv(RUNTIME_VARIABLE), getenv("PATH"), &programs, err);
}

bool submission_complete(struct parser *parser, const char *const *words, size_t count, const char *default_name,
                         struct error *err)
{
    struct job_options *options = parser->record;
    JobSpec *spec = &options->spec;
    char dir[PATH_MAX];
    if (!getcwd(dir, sizeof(dir)))
        return FAIL(err, "cannot tell which folder this is: %s", strerror(errno));
    if (getrandom(&spec->token, sizeof(spec->token), 0) != sizeof(spec->token))
        return FAIL(err, "cannot get random numbers: %s", strerror(errno));

    SCOPED(buf, line);
    buf_printf(&line, "%s%s", command_name, count ? " " : "");
    text_join(&line, words, count, " ");
    spec->submit_line = arena_copy(&parser->arena, line.data, MIN(line.size, LONGEST_SUBMIT_LINE));
    spec->submit_dir = arena_strdup(&parser->arena, dir);
    spec->submit_host = machine_host_name(&parser->arena);
    spec->is_immediate = parser_find_row(parser, "immediate") && parser_given(parser, "immediate");
    spec->submit_session = (uint32_t)getsid(0);
    if (*spec->work_dir && !streq(spec->work_dir, "."))
        spec->work_dir = path_join(&parser->arena, dir, spec->work_dir);
    else
        spec->work_dir = spec->submit_dir;
    spec->name = (char *)text_or(spec->name, default_name);
    if (!complete_container(&parser->arena, options, err))
        return false;
    verbose_options(parser);
    if (options->warning)
        say("warning: %s", options->warning);
    return true;
}

static bool was_unanswered(const struct client *client)
{
    return (client->lost && !client->turned_away) || client->timed_out;
}

/* Sends the request, and again each time that the controller comes back without having answered. */
static const Submitted *send_until_answered(struct client *client, Submit *request, struct error *err)
{
    if (!client_send(client, MESSAGE(SUBMIT, submit, request), err))
        return NULL;
    const Message *answer = client_receive(client, MESSAGE__BODY_SUBMITTED, FOR_EVER, err);
    bool is_in_doubt = was_unanswered(client);
    request->repeated = true;
    while (!answer && client_await_return(client, RESTART_WAIT_MS)) {
        answer = client_call(client, MESSAGE(SUBMIT, submit, request), MESSAGE__BODY_SUBMITTED, err);
        if (was_unanswered(client))
            is_in_doubt = true;
    }
    if (answer)
        return answer->submitted;

    if (is_in_doubt && (client->lost || client->timed_out))
        error_hint(
            err, "the job may have been stored; after `berth up`, look for it with squeue before you submit it again");
    /* Workflow tools read these refusals, to know that they should try again later or with a smaller array. */
    if ((err->code == ERR_SUBMIT_LIMIT || err->code == ERR_ARRAY_TOO_LARGE) && !isatty(STDERR_FILENO))
        *err->hint = '\0';
    return NULL;
}

static const Submitted *submit_with_step(struct client *client, const struct components *components, Payload *payload,
                                         StepCreate *first_step, struct error *err)
{
    struct job_options *options = &components_last(components)->options;
    if (options->clusters) {
        options->clusters = client_check_cluster(client, options->clusters, err);
        if (!options->clusters)
            return NULL;
    }

    Submit request = SUBMIT__INIT;
    JobSpec *others[MAX_COMPONENTS - 1];
    for (size_t i = 1; i < components->count; i++)
        others[i - 1] = &components->items[i]->options.spec;
    request.spec = &components->items[0]->options.spec;
    request.components = others;
    request.n_components = components->count - 1;
    request.payload = payload;
    request.first_step = first_step;
    request.test_only = options->test_only;
    const Submitted *submitted = send_until_answered(client, &request, err);
    if (!submitted)
        return NULL;

    if (!options->test_only && options->spec.kind != JOB_KIND__SRUN)
        filter_tell(submitted->job_id, NULL);
    if (*submitted->ignored)
        say_site_message(submitted->ignored, true);
    if (*submitted->note && !options->quiet)
        advise("job %u will wait, because %s", submitted->job_id, submitted->note);
    return submitted;
}

const Submitted *submit(struct client *client, const struct components *components, Payload *payload, struct error *err)
{
    return submit_with_step(client, components, payload, NULL, err);
}

void say_estimate(const Submitted *submitted)
{
    SCOPED(buf, when);
    SCOPED(buf, where);
    SCOPED(words, names);
    const Job *job = submitted->estimate;
    if (!job)
        return;
    if (job->start_time == INT64_MAX)
        buf_puts(&when, "an unknown time");
    else
        format_date(&when, job->start_time, "");
    job_node_names(job, &names);
    hostlist_fold(&where, names.items, names.count, FOLD_FOR_PEOPLE);
    if (!names.count)
        say("Job %u to start at %s", submitted->job_id, buf_text(&when));
    else if (job->het_size)
        say("Job %u to start at %s using %u processors on %s", submitted->job_id, buf_text(&when), job_given(job).cpus,
            buf_text(&where));
    else
        say("Job %u to start at %s using %u processors on nodes %s in partition %s", submitted->job_id, buf_text(&when),
            job_given(job).cpus, buf_text(&where), job->partition);
}

static const Allocation *await_start(struct client *client, const struct job_options *options, uint32_t job_id,
                                     bool started, struct error *err)
{
    int timeout_ms =
        options->immediate_s && !started ? (int)MIN(options->immediate_s, INT_MAX / 1000) * 1000 : FOR_EVER;
    const Message *answer = client_receive(client, MESSAGE__BODY_ALLOCATION, timeout_ms, err);
    while (!answer && client_await_return(client, timeout_ms) &&
           client_send(client, MESSAGE(AWAIT_START, await_start, job_id), err))
        answer = client_receive(client, MESSAGE__BODY_ALLOCATION, timeout_ms, err);
    if (client->timed_out)
        error_set_code(err, ERR_NODES_BUSY);
    return answer ? answer->allocation : NULL;
}

/* On a connection of its own, since the first is waiting for the job. */
static void advise_reason(const char *state, uint32_t job_id)
{
    SCOPED(client, client);
    struct error unused;
    JobRef ref = JOB_REF__INIT;
    ref.id = job_id;
    client.state = state;
    Explanation *explanation = isatty(STDERR_FILENO) ? job_lookup_explain(&client, &ref, true, &unused) : NULL;
    if (explanation && explanation->n_blockers)
        advise("it %s: %s", explanation->summary, explanation->blockers[0]->text);
    record_free(explanation);
}

static void ring_bell(const struct job_options *options, int64_t waited_ms)
{
    enum { LONG_WAIT_MS = 10000 };
    bool rings = options->spec.kind == JOB_KIND__SALLOC && choice_or(options->rings_bell, waited_ms > LONG_WAIT_MS);
    if (rings && isatty(STDOUT_FILENO))
        fd_write_all(STDOUT_FILENO, "\a", 1);
}

/* Returns whether it said that the job is queued. */
static bool say_why_it_waits(const struct client *client, const struct job_options *options, const Submitted *submitted)
{
    bool is_salloc = options->spec.kind == JOB_KIND__SALLOC;
    bool is_queued = !submitted->started && options->immediate_s != 1;
    if (options->quiet || (!is_queued && !submitted->configuring))
        return false;
    if (is_salloc)
        say(is_queued ? "Pending job allocation %u" : "Granted job allocation %u", submitted->job_id);
    if (is_queued)
        say("job %u queued and waiting for resources", submitted->job_id);
    else if (is_salloc)
        say("Waiting for resource configuration");
    advise_reason(client->state, submitted->job_id);
    return is_queued;
}

const Allocation *allocation_obtain(struct client *client, const struct components *components, StepCreate *first_step,
                                    struct ownership *ownership, struct error *err)
{
    const struct job_options *options = &components_last(components)->options;
    const Submitted *submitted = submit_with_step(client, components, NULL, first_step, err);
    if (!submitted)
        return NULL;
    int64_t submitted_ms = clock_steady_ms();
    verbose_submitted(options, submitted->job_id);
    bool waits = !submitted->started || submitted->configuring;
    if (waits)
        giving_up_allow(submitted->job_id, options->spec.kind);
    bool tells = say_why_it_waits(client, options, submitted);
    const Allocation *allocation = await_start(client, options, submitted->job_id, submitted->started, err);
    if (waits)
        giving_up_forbid();
    if (!allocation)
        return NULL;
    bool salloc_tells = options->spec.kind == JOB_KIND__SALLOC && !options->quiet;
    if (options->verbosity && !salloc_tells)
        say_nodes_are_ready(allocation->job);
    ring_bell(options, clock_steady_ms() - submitted_ms);
    if (tells)
        say("job %u has been allocated resources", submitted->job_id);
    if (!options->spec.no_shell && !ownership_take(ownership, client->state, allocation, err))
        return NULL;
    if (!x11_forward_start(client->state, allocation, err))
        return NULL;
    channel_send(&client->channel, EMPTY_MESSAGE(DETACH, detach));
    if (salloc_tells && !submitted->configuring)
        say("Granted job allocation %u", allocation->job->id);
    if (salloc_tells)
        say_nodes_are_ready(allocation->job);
    return allocation;
}

int exit_code_for_error(bool is_for_immediate)
{
    const char *variable = is_for_immediate ? "SLURM_EXIT_IMMEDIATE" : "SLURM_EXIT_ERROR";
    uint32_t chosen;
    if (parse_u32(text_or(getenv(variable), ""), &chosen) && chosen >= 1 && chosen <= UINT8_MAX)
        return (int)chosen;
    return 1;
}

int say_no_allocation(const char *context, const struct client *client, const struct error *err)
{
    say_error(context, err);
    return exit_code_for_error(client->timed_out);
}
