#include "cmd/srun/srun.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/srun/mpi_offer.h"
#include "cmd/srun/multi_prog.h"
#include "cmd/srun/srun_options.h"
#include "cmd/srun/srun_step.h"
#include "cmd/srun/step_bcast.h"
#include "cmd/srun/step_request.h"
#include "cmd/srun/step_variables.h"
#include "cmd/submit/cli_filter.h"
#include "cmd/submit/inheritance.h"
#include "cmd/submit/submission.h"
#include "cmd/submit/verbose.h"
#include "lib/base/bits.h"
#include "lib/base/files.h"
#include "lib/launch/het_variables.h"
#include "lib/model/gres.h"

static StepCreate describe_step(struct job_options *options)
{
    StepCreate create = STEP_CREATE__INIT;
    create.spec = &options->spec;
    create.whole_job = !options->job_id;
    create.exact = job_options_step_is_exact(options);
    create.overlap = options->overlap;
    create.interactive = options->interactive;
    create.external = options->external_launcher;
    create.relative = options->relative;
    create.ports_case = options->counts_ports ? STEP_CREATE__PORTS_PORT_COUNT : STEP_CREATE__PORTS__NOT_SET;
    create.port_count = options->counts_ports ? options->port_count : 0;
    create.immediate = options->immediate_s == 1;
    return create;
}

static const char *find_program(struct arena *arena, const char *name)
{
    return text_or(strchr(name, '/') ? NULL : path_search(arena, text_or(getenv("PATH"), ""), name), name);
}

static bool passes_exec_test(struct parser *parser)
{
    const struct job_options *options = parser->record;
    const JobSpec *spec = &options->spec;
    if ((!getenv("SLURM_TEST_EXEC") && !site_hooks()->test_exec) || options->multi_prog || spec->container)
        return true;
    if (access(path_join(&parser->arena, spec->work_dir, find_program(&parser->arena, spec->command)), X_OK) == 0)
        return true;
    return parser_complain(parser, COMPLAINT_FATAL, 1, "Can not execute %s", spec->command);
}

static bool prepare_launch(struct parser *parser, bool is_shell, StepLaunch *launch, struct error *err)
{
    struct job_options *options = parser->record;
    launch->inheritance = ARENA_NEW(&parser->arena, Inheritance, 1);
    launch->work_dir = options->spec.work_dir;
    launch->search_path = (char *)text_or(getenv("PATH"), "");
    launch->preserve_env = options->preserve_env;
    launch->container = options->spec.container;
    launch->gpu_bind = options->spec.gpu_bind;
    launch->mem_bind = options->spec.mem_bind;
    launch->cpu_bind = (char *)text_or(options->cpu_bind, "");
    launch->task_prolog = (char *)text_or(options->task_prolog, "");
    launch->task_epilog = (char *)text_or(options->task_epilog, "");
    launch->unbuffered = options->unbuffered;
    step_variables_add_options(parser, is_shell, launch);
    if (!inheritance_gather(&parser->arena, options, launch->inheritance, err))
        return false;
    if (options->multi_prog)
        return multi_prog_read(&parser->arena, &parser->operands, &options->spec, launch, err);
    Command *command = ARENA_NEW(&parser->arena, Command, 1);
    command__init(command);
    RECORD_BORROW(command, arguments, &parser->operands);
    launch->commands = arena_copy(&parser->arena, &command, sizeof(Command *));
    launch->n_commands = 1;
    return true;
}

/* Steps mostly fail inside a job, whose log should read as it does under Slurm. That has no parts of GPUs. */
static void say_no_step(const struct client *client, const JobSpec *spec, uint32_t job_id, const struct error *err)
{
    say("error: Unable to create step for job %u: %s", job_id, err->text);
    if (client->lost || spec_asks_gpu_part(spec))
        say_hint(err);
    else if (*err->hint)
        advise("%s", err->hint);
}

/* Returns the job's id, or 0. */
static uint32_t obtain_job(struct client *client, const struct components *components, struct step_parts *parts,
                           struct ownership *ownership, struct error *err)
{
    SCOPED(env, groups);
    StepCreate first_step = describe_step(&components->items[0]->options);
    const Allocation *allocation =
        allocation_obtain(client, components, components->count == 1 ? &first_step : NULL, ownership, err);
    if (!allocation)
        return 0;
    het_variables_add_groups(&groups, allocation->components, allocation->n_components);
    step_parts_add_variables(parts, &groups.entries);
    return allocation->job->id;
}

static bool create_step(struct client *client, const struct components *components, uint32_t job_id,
                        struct step_parts *parts, struct error *err)
{
    StepCreate **creates = ARENA_NEW(&parts->arena, StepCreate *, parts->count);
    for (size_t i = 0; i < parts->count; i++) {
        StepCreate create = describe_step(&components->items[i]->options);
        create.job_id = job_id;
        create.inherits_nodes = parser_given(&components->items[i]->parser, "nodes") == FROM_ENVIRONMENT;
        create.het_group = components->items[i]->group;
        creates[i] = arena_copy(&parts->arena, &create, sizeof(create));
    }
    if (!step_request(client, parts, creates, err))
        return false;

    for (size_t i = 0; i < parts->count; i++) {
        const Job *job = parts->items[i].allocation->job;
        if (job->n_given_back && creates[i]->spec->min_nodes > job->n_node_allocs)
            say("error: SLURM_JOB_NUM_NODES environment variable conflicts with allocated node count (%u != %zu).",
                creates[i]->spec->min_nodes, job->n_node_allocs);
    }
    return true;
}

/* The parts are one MPI program, so --mpi is for all of them. */
static const struct job_options *find_mpi_choice(const struct step_parts *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        if (parts->items[i].options->mpi)
            return parts->items[i].options;
    return parts->items[0].options;
}

static void run_step(const char *state, uint32_t job_id, const struct step_parts *parts, struct step_result *result)
{
    /* The options for the hooks carry over, so the last part has them wherever they were given. */
    const struct step_part *last = &parts->items[parts->count - 1];
    struct error err;
    filter_tell(job_id, last->step);
    if (!srun_run_hook(last->parser, last->allocation, last->step, true, &err)) {
        say("error: %s. Aborting step.", err.text);
        step_abandon(state, parts);
        return;
    }
    bool sent = true;
    for (const struct step_part *part = parts->items; sent && part <= last; part++) {
        mpi_offer_choose(find_mpi_choice(parts), part->allocation->site, part->launch);
        step_variables_add_origin(&part->parser->arena, part->allocation->job, part->launch);
        verbose_launch(part->options, part->allocation->job, part->step);
        if (part->options->bcast)
            sent = step_bcast(state, part, find_program(&part->parser->arena, part->options->spec.command), &err);
    }
    if (!sent)
        step_abandon(state, parts);
    if (!sent || !step_run(state, parts, result, &err))
        say_error(NULL, &err);
    if (!srun_run_hook(last->parser, last->allocation, last->step, false, &err))
        say("warning: %s", err.text);
}

static int run(const struct components *components, struct step_parts *parts)
{
    SCOPED(client, client);
    SCOPED(ownership, ownership);
    struct error err;
    uint32_t job_id = components->items[0]->options.job_id;
    if (!job_id)
        job_id = obtain_job(&client, components, parts, &ownership, &err);
    if (!job_id)
        return say_no_allocation("Unable to allocate resources", &client, &err);
    struct step_result result = {.status = W_EXITCODE(1, 0)};
    bool is_created = create_step(&client, components, job_id, parts, &err);
    channel_done(&client.channel);
    if (is_created) {
        run_step(client.state, job_id, parts, &result);
    } else {
        say_no_step(&client, &components_last(components)->options.spec, job_id, &err);
        result.status = W_EXITCODE(exit_code_for_error(err.code == ERR_NODES_BUSY), 0);
    }
    if (!result.interrupted) /* else the job is recorded as cancelled */
        ownership_release(&ownership, result.status);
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

static bool complete_part(const struct step_parts *parts, struct parser *parser, const char *const *words, size_t count,
                          struct error *err)
{
    struct job_options *options = parser->record;
    if (!mpi_offer_check(options, err))
        return false;
    if (options->pty && !isatty(STDIN_FILENO)) {
        if (options == parts->items[parts->count - 1].options)
            say("error: Not using a pseudo-terminal, disregarding --pty option");
        options->pty = false;
    }
    options->spec.command = parser->operands.count ? (char *)parser->operands.items[0] : "";
    const char *name = text_base_name(parts->items[0].options->spec.command);
    return submission_complete(parser, words, count, options->job_id ? text_base_name(options->spec.command) : name,
                               err);
}

/* The shell is the last word, so any operand before it would be run in its place. */
static bool runs_only_shell(const struct components *components, struct error *err)
{
    const struct words *command = &components->items[0]->parser.operands;
    if (components->count > 1 || command->count > 1)
        return FAIL_HINTED(err, "berth shell takes no command, and opens one shell",
                           "run a command with `srun --jobid=JOB --overlap COMMAND`");
    return true;
}

static int run_command_line(const char *const *words, size_t count, bool is_shell)
{
    SCOPED(components, components);
    SCOPED(step_parts, parts);
    struct error err;
    const struct parser *complainer = srun_options_read(&components, words, count);
    if (complainer)
        return say_complaint(complainer);
    if (is_shell && !runs_only_shell(&components, &err))
        return say_error(NULL, &err);
    const struct job_options *last = &components_last(&components)->options;
    if (last->mpi && strcaseeq(last->mpi, "list")) {
        mpi_offer_list();
        return 0;
    }
    step_parts_begin(&parts, &components);
    for (size_t i = 0; i < parts.count; i++)
        if (!complete_part(&parts, parts.items[i].parser, words, count, &err))
            return say_error(NULL, &err);
    if (last->test_only)
        return test_only(&components);
    EACH_BIT (number, last->ignored_signals)
        signal((int)number, SIG_IGN);
    for (const struct step_part *part = parts.items; part < parts.items + parts.count; part++) {
        if (!passes_exec_test(part->parser))
            return say_complaint(part->parser);
        if (!prepare_launch(part->parser, is_shell, part->launch, &err))
            return say_error(NULL, &err);
    }
    return run(&components, &parts);
}

int srun_main(const char *const *words, size_t count)
{
    return run_command_line(words, count, false);
}

int srun_shell(const char *const *words, size_t count)
{
    return run_command_line(words, count, true);
}
