#include "cmd/srun/srun.h"

#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/srun/broadcast.h"
#include "cmd/srun/mpi_offer.h"
#include "cmd/srun/multi_prog.h"
#include "cmd/srun/srun_step.h"
#include "cmd/submit/cli_filter.h"
#include "cmd/submit/inheritance.h"
#include "cmd/submit/submission.h"
#include "lib/base/files.h"
#include "lib/launch/environment.h"

enum { PATIENCE_MS = 2000 };

static const Message *wait_for_resources(struct client *client, const struct job_options *options, uint32_t job_id,
                                         struct error *err)
{
    bool tells = options->job_id && !options->quiet;
    if (tells) {
        say("Job %u step creation temporarily disabled, retrying (Requested nodes are busy)", job_id);
        advise("other steps hold what it needs; --overlap would share it");
    }
    const Message *answer = client_receive(client, MESSAGE__BODY_STEP_CREATED, FOR_EVER, err);
    if (answer && tells)
        say("Step created for StepId=%u.%u", job_id, answer->step_created->step->id);
    return answer;
}

static StepCreate describe_step(struct job_options *options)
{
    StepCreate create = STEP_CREATE__INIT;
    create.spec = &options->spec;
    create.whole_job = !options->job_id;
    bool counts_cpus = options->spec.cpus_per_task || options->spec.cpus_per_gpu;
    bool asks_for_exact = options->exact || options->spec.exclusive || counts_cpus;
    create.exact = options->job_id && !options->whole && asks_for_exact;
    create.overlap = options->overlap;
    create.interactive = options->interactive;
    create.external = options->external_launcher;
    create.relative = options->relative;
    create.immediate = options->immediate_s == 1;
    return create;
}

static const StepCreated *create_step(struct client *client, struct parser *parser, uint32_t job_id, struct error *err)
{
    struct job_options *options = parser->record;
    StepCreate create = describe_step(options);
    create.job_id = job_id;
    const Message *answer = NULL;
    do {
        if (!client_send(client, MESSAGE(STEP_CREATE, step_create, &create), err))
            continue;
        answer = client_receive(
            client, MESSAGE__BODY_STEP_CREATED,
            options->immediate_s > 1 ? (int)MIN(options->immediate_s, INT_MAX / 1000) * 1000 : PATIENCE_MS, err);
        if (client->timed_out && options->immediate_s > 1) {
            error_set_code(err, ERR_NODES_BUSY);
        } else if (client->timed_out) {
            answer = wait_for_resources(client, options, job_id, err);
        }
    } while (!answer && client_await_return(client, FOR_EVER));
    return answer ? answer->step_created : NULL;
}

/* The job's variables describe the job; these say what the step asked for instead. */
static void add_variables(struct parser *parser, bool is_shell, StepLaunch *launch)
{
    const JobSpec *spec = &((struct job_options *)parser->record)->spec;
    const struct {
        const char *name;
        uint32_t value;
    } counts[] = {{"SLURM_CPUS_PER_TASK", spec->cpus_per_task},
                  {"SLURM_NTASKS_PER_NODE", spec->ntasks_per_node},
                  {"SLURM_CPUS_PER_GPU", spec->cpus_per_gpu},
                  {"SLURM_NTASKS_PER_GPU", spec->ntasks_per_gpu}};
    SCOPED(buf, tres);
    format_tres_per_task(&tres, spec);
    const char *const texts[][2] = {{"SLURM_TRES_PER_TASK", buf_text(&tres)},
                                    {"SLURM_JOB_NAME", is_shell ? spec->name : ""},
                                    {"SLURM_GPUS", spec->gpus},
                                    {"SLURM_GPUS_PER_NODE", spec->gpus_per_node},
                                    {"SLURM_GPUS_PER_TASK", spec->gpus_per_task}};
    launch->variables = ARENA_NEW(&parser->arena, char *, COUNT(counts) + COUNT(texts));
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i].value)
            launch->variables[launch->n_variables++] =
                arena_printf(&parser->arena, "%s=%u", counts[i].name, counts[i].value);
    for (size_t i = 0; i < COUNT(texts); i++)
        if (*texts[i][1])
            launch->variables[launch->n_variables++] = arena_printf(&parser->arena, "%s=%s", texts[i][0], texts[i][1]);
}

static const char *find_program(struct arena *arena, const char *name)
{
    return text_or(strchr(name, '/') ? NULL : path_search(arena, text_or(getenv("PATH"), ""), name), name);
}

/* For --bcast. The tasks then run the copy. */
static bool send_program(struct parser *parser, const char *state, const StepCreated *created, StepLaunch *launch,
                         struct error *err)
{
    SCOPED(words, nodes);
    const struct job_options *options = parser->record;
    if (!options->bcast)
        return true;
    if (options->multi_prog)
        return FAIL(err, "--bcast cannot be used with --multi-prog");
    struct broadcast broadcast = {
        .source = find_program(&parser->arena, options->spec.command),
        .replaces = true,
        .width = created->allocation->site->tree_width,
    };
    broadcast.destination =
        broadcast_destination(&parser->arena, broadcast.source,
                              text_or(options->bcast, arena_printf(&parser->arena, "slurm_bcast_%u.%u",
                                                                   created->step->job_id, created->step->id)),
                              options->spec.work_dir);
    step_node_names(created->step, &nodes);
    launch->commands[0]->arguments[0] = (char *)broadcast.destination;
    return broadcast_file(state, created->allocation->job, &nodes, &broadcast, err);
}

static bool prepare_launch(struct parser *parser, bool is_shell, StepLaunch *launch, struct error *err)
{
    const struct job_options *options = parser->record;
    launch->inheritance = ARENA_NEW(&parser->arena, Inheritance, 1);
    launch->work_dir = options->spec.work_dir;
    launch->search_path = (char *)text_or(getenv("PATH"), "");
    launch->preserve_env = options->preserve_env;
    launch->container = options->spec.container;
    launch->gpu_bind = options->spec.gpu_bind;
    launch->cpu_bind = (char *)text_or(options->cpu_bind, "");
    launch->task_prolog = (char *)text_or(options->task_prolog, "");
    launch->task_epilog = (char *)text_or(options->task_epilog, "");
    launch->unbuffered = options->unbuffered;
    add_variables(parser, is_shell, launch);
    if (!inheritance_gather(&parser->arena, options, launch->inheritance, err))
        return false;
    if (options->multi_prog)
        return multi_prog_read(&parser->arena, &parser->operands, launch, err);
    Command *command = ARENA_NEW(&parser->arena, Command, 1);
    command__init(command);
    RECORD_BORROW(command, arguments, &parser->operands);
    launch->commands = arena_copy(&parser->arena, &command, sizeof(Command *));
    launch->n_commands = 1;
    return true;
}

/* Steps mostly fail inside a job, whose log should read as it does under Slurm. */
static void say_no_step(const struct client *client, uint32_t job_id, const struct error *err)
{
    say("error: Unable to create step for job %u: %s", job_id, err->text);
    if (client->lost)
        say_hint(err);
    else if (*err->hint)
        advise("%s", err->hint);
}

static int run(const struct components *components, StepLaunch *launch)
{
    struct parser *parser = &components->items[0]->parser;
    struct job_options *options = parser->record;
    SCOPED(client, client);
    SCOPED(channel, owner);
    struct error err;
    uint32_t job_id = options->job_id;
    if (!job_id) {
        StepCreate first_step = describe_step(options);
        const Allocation *allocation = allocation_obtain(&client, components, &first_step, &owner, &err);
        if (!allocation)
            return say_no_allocation("Unable to allocate resources", &client, &err);
        job_id = allocation->job->id;
    }
    struct step_result result = {.status = W_EXITCODE(1, 0)};
    const StepCreated *created = create_step(&client, parser, job_id, &err);
    channel_done(&client.channel);
    if (created) {
        mpi_offer_choose(options, created->allocation->site, launch);
        filter_tell(job_id, created->step);
        srun_run_hook(parser, created, true);
        bool sent = send_program(parser, client.state, created, launch, &err);
        if (!sent)
            step_abandon(client.state, created);
        if (!sent || !step_run(client.state, options, created, launch, &result, &err))
            say_error(NULL, &err);
        srun_run_hook(parser, created, false);
    } else {
        say_no_step(&client, job_id, &err);
    }
    if (!result.interrupted) /* else the job is recorded as cancelled */
        allocation_release(&owner, result.status);
    return status_as_exit_code(result.status);
}

static int test_only(const struct components *components)
{
    SCOPED(client, client);
    struct error err;
    const Submitted *submitted = submit(&client, components, NULL, &err);
    if (!submitted)
        return say_error("allocation failure", &err);
    say_estimate(submitted);
    return 0;
}

static bool read_options(struct parser *parser, const char *const *words, size_t count)
{
    struct job_options *options = parser->record;
    bool inside = *text_or(getenv("SLURM_JOB_ID"), text_or(getenv("SLURM_JOBID"), ""));
    if (!filter_set_defaults(parser) || !parser_read_environment(parser, inside ? STEP_VARIABLES : NULL) ||
        !job_options_reconcile(parser))
        return false;
    uint32_t enclosing = options->job_id;
    if (!parser_read(parser, FROM_COMMAND_LINE, words, count))
        return false;
    if (inside && options->job_id != enclosing) { /* the variables are about another job */
        const struct command_syntax *syntax = parser->syntax;
        parser_done(parser);
        job_options_begin(parser, syntax, options);
        if (!filter_set_defaults(parser) || !parser_read(parser, FROM_COMMAND_LINE, words, count))
            return false;
    }
    if (inside)
        job_options_inherit(parser);
    if (!job_options_reconcile(parser) || !filter_options(parser))
        return false;
    if (options->interactive)
        options->spec.ntasks = options->spec.min_nodes = options->spec.max_nodes = 1;
    return job_options_finish(parser);
}

static bool fits_enclosing_job(const struct job_options *options)
{
    uint32_t job_id, nodes;
    if (!parse_u32(text_or(getenv("SLURM_JOB_ID"), ""), &job_id) || job_id != options->job_id)
        return true;
    if (!parse_u32(text_or(getenv("SLURM_JOB_NUM_NODES"), ""), &nodes) || options->spec.min_nodes <= nodes)
        return true;
    say("error: Only allocated %u nodes asked for %u", nodes, options->spec.min_nodes);
    return false;
}

static int run_command_line(const char *const *words, size_t count, bool is_shell)
{
    SCOPED(components, components);
    struct error err;
    StepLaunch launch = STEP_LAUNCH__INIT;
    components_add(&components, &srun_syntax);
    struct parser *parser = &components.items[0]->parser;
    struct job_options *options = parser->record;
    if (!read_options(parser, words, count))
        return say_complaint(parser);
    if (options->mpi && strcaseeq(options->mpi, "list")) {
        mpi_offer_list();
        return 0;
    }
    if (!mpi_offer_check(options, &err))
        return say_error(NULL, &err);
    if (!parser->operands.count && !options->test_only) {
        say("fatal: No command given to execute.");
        return 1;
    }
    if (!fits_enclosing_job(options))
        return 1;
    if (options->pty && !isatty(STDIN_FILENO)) {
        say("error: Not using a pseudo-terminal, disregarding --pty option");
        options->pty = false;
    }
    options->spec.command = parser->operands.count ? (char *)parser->operands.items[0] : "";
    if (!submission_complete(parser, words, count, text_base_name(options->spec.command), &err))
        return say_error(NULL, &err);
    if (options->test_only)
        return test_only(&components);
    if (!prepare_launch(parser, is_shell, &launch, &err))
        return say_error(NULL, &err);
    return run(&components, &launch);
}

int srun_main(const char *const *words, size_t count)
{
    return run_command_line(words, count, false);
}

int srun_shell(const char *const *words, size_t count)
{
    return run_command_line(words, count, true);
}
