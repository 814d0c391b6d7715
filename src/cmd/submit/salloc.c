/* salloc: holds an allocation for as long as a command runs here. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/submit/cli_filter.h"
#include "cmd/submit/submission.h"
#include "lib/base/files.h"
#include "lib/launch/environment.h"
#include "lib/launch/het_variables.h"

static void choose_command(struct parser *parser, const Site *site)
{
    struct words *command = &parser->operands;
    const char *shell = text_or(getenv("SHELL"), "/bin/sh");
    if (!command->count && *site->interactive_step) {
        VEC_PUSH(command, "/bin/sh");
        VEC_PUSH(command, "-c");
        VEC_PUSH(command, arena_printf(&parser->arena, "exec \"$0\" %s", site->interactive_step));
        VEC_PUSH(command, path_join(&parser->arena, path_of_programs(&parser->arena), "srun"));
    } else if (!command->count) {
        VEC_PUSH(command, shell);
    }
    VEC_PUSH(command, NULL);
}

static _Noreturn void exec_command(const struct words *command, const Allocation *allocation, const char *state,
                                   const sigset_t *mask)
{
    struct env env = {0};
    for (char **variable = environ; *variable; variable++)
        env_put(&env, *variable);
    environment_of_job(&env, allocation->job, allocation->spec, allocation->site->cluster);
    het_variables_set(&env, allocation->job, allocation->components, allocation->n_components);
    env_set_text(&env, "BERTH_STATE", path_join(&env.arena, allocation->spec->submit_dir, state));
    env_set_text(&env, "SHELL", text_or(getenv("SHELL"), "/bin/sh"));
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (chdir(allocation->spec->work_dir) != 0)
        say("error: chdir(%s): %s", allocation->spec->work_dir, strerror(errno));
    else if (execvpe(command->items[0], (char **)command->items, env_array(&env)))
        say("error: Unable to exec command \"%s\": %s", command->items[0], strerror(errno));
    _exit(1);
}

/* False while the job is still there. */
static bool take_revocation(struct owned_job *job)
{
    SCOPED(arena, arena);
    struct channel *owner = &job->line;
    bool alive = channel_fill(owner);
    const Message *message;
    while ((message = channel_take(owner, &arena)) && message->body_case == MESSAGE__BODY_NOTICE)
        say_notes(message->notice);
    if (alive && !message)
        return false;
    if (message && message->body_case == MESSAGE__BODY_REVOKED && message->revoked == JOB_STATE__TIMEOUT)
        say("Job %u has exceeded its time limit and its allocation has been revoked.", job->id);
    else
        say("Job allocation %u has been revoked.", job->id);
    channel_done(owner);
    return true;
}

/* A terminal sends its signals to the command too, so only those from elsewhere are passed on. */
static int await_command(pid_t child, const sigset_t *caught, struct ownership *ownership,
                         const struct job_options *options)
{
    SCOPED_FD signals = signalfd(-1, caught, SFD_CLOEXEC);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct signalfd_siginfo info;
        struct pollfd fds[1 + MAX_COMPONENTS] = {{signals, POLLIN}};
        for (size_t i = 0; i < ownership->count; i++)
            fds[1 + i] = (struct pollfd){ownership->jobs[i].line.is_open ? ownership->jobs[i].line.fd : -1, POLLIN};
        poll(fds, 1 + ownership->count, -1);
        for (size_t i = 0; i < ownership->count; i++)
            if (fds[1 + i].revents && take_revocation(&ownership->jobs[i]) && i == 0 && options->kill_signal)
                kill(child, (int)options->kill_signal);
        if (!fds[0].revents || read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
            continue;
        if (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP)
            kill(child, (int)info.ssi_signo);
        if (info.ssi_signo == SIGHUP) /* nobody is left to use the job, even if the command stays */
            return W_EXITCODE(1, 0);
    }
    return status;
}

static int run_command(struct parser *parser, const Allocation *allocation, const char *state,
                       struct ownership *ownership)
{
    const struct job_options *options = parser->record;
    const int numbers[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t caught, before;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&caught, numbers[i]);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &caught, &before);
    choose_command(parser, allocation->site);
    pid_t child = fork();
    if (child == 0)
        exec_command(&parser->operands, allocation, state, &before);
    int status = W_EXITCODE(1, 0);
    if (child < 0)
        say("error: cannot start a process: %s", strerror(errno));
    else
        status = await_command(child, &caught, ownership, options);
    if (ownership->jobs[0].line.is_open && !options->quiet)
        say("Relinquishing job allocation %u", allocation->job->id);
    ownership_release(ownership, (uint32_t)status);
    return status_as_exit_code((uint32_t)status);
}

static bool read_component(struct components *components, size_t index)
{
    struct component *component = components->items[index];
    struct parser *parser = &component->parser;
    if (!components_start(components, index))
        return false;
    if (!job_options_read_invocation(parser, component->words, component->word_count))
        return false;
    return filter_options(parser) && job_options_finish(parser);
}

static bool complete_components(const struct components *components, const char *const *words, size_t count,
                                struct error *err)
{
    const struct words *command = &components_last(components)->parser.operands;
    bool no_shell = false;
    VEC_EACH (component, components)
        if ((*component)->options.spec.no_shell)
            no_shell = true;
    const char *name = command->count ? text_base_name(command->items[0]) : "interactive";
    VEC_EACH (component, components) {
        JobSpec *spec = &(*component)->options.spec;
        spec->no_shell = no_shell;
        spec->command = command->count ? (char *)command->items[0] : "";
        if (!submission_complete(&(*component)->parser, words, count, no_shell ? "no-shell" : name, err))
            return false;
    }
    return true;
}

int salloc_main(const char *const *words, size_t count)
{
    SCOPED(components, components);
    SCOPED(client, client);
    SCOPED(ownership, ownership);
    struct error err;
    components_split(&components, &salloc_syntax, words, count);
    for (size_t i = 0; i < components.count; i++)
        if (!read_component(&components, i))
            return say_complaint(&components.items[i]->parser);
    if (!complete_components(&components, words, count, &err))
        return say_error(NULL, &err);

    struct component *last = components_last(&components);
    const Allocation *allocation = allocation_obtain(&client, &components, NULL, &ownership, &err);
    if (!allocation)
        return say_no_allocation("Job submit/allocate failed", &client, &err);
    channel_done(&client.channel);
    if (last->options.spec.no_shell)
        return 0;
    return run_command(&last->parser, allocation, client.state, &ownership);
}
