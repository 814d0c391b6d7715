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
    env_set_text(&env, "BERTH_STATE", path_join(&env.arena, allocation->spec->submit_dir, state));
    env_set_text(&env, "SHELL", text_or(getenv("SHELL"), "/bin/sh"));
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (chdir(allocation->spec->work_dir) != 0)
        say("error: chdir(%s): %s", allocation->spec->work_dir, strerror(errno));
    else if (execvpe(command->items[0], (char **)command->items, env_array(&env)))
        say("error: Unable to exec command \"%s\": %s", command->items[0], strerror(errno));
    _exit(1);
}

static void take_revocation(struct channel *owner, const struct job_options *options, uint32_t job_id, pid_t child)
{
    SCOPED(arena, arena);
    bool alive = channel_fill(owner);
    const Message *message;
    while ((message = channel_take(owner, &arena)) && message->body_case == MESSAGE__BODY_NOTICE)
        say_notes(message->notice);
    if (alive && !message)
        return;
    if (message && message->body_case == MESSAGE__BODY_REVOKED && message->revoked == JOB_STATE__TIMEOUT)
        say("Job %u has exceeded its time limit and its allocation has been revoked.", job_id);
    else
        say("Job allocation %u has been revoked.", job_id);
    channel_done(owner);
    if (options->kill_signal)
        kill(child, (int)options->kill_signal);
}

/* A terminal sends its signals to the command too, so only those from elsewhere are passed on. */
static int await_command(pid_t child, const sigset_t *caught, struct channel *owner, const struct job_options *options,
                         uint32_t job_id)
{
    SCOPED_FD signals = signalfd(-1, caught, SFD_CLOEXEC);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct signalfd_siginfo info;
        struct pollfd fds[] = {{signals, POLLIN}, {owner->is_open ? owner->fd : -1, POLLIN}};
        poll(fds, COUNT(fds), -1);
        if (fds[1].revents)
            take_revocation(owner, options, job_id, child);
        if (!fds[0].revents || read(signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
            continue;
        if (info.ssi_code != SI_KERNEL || info.ssi_signo == SIGHUP)
            kill(child, (int)info.ssi_signo);
    }
    return status;
}

static int run_command(struct parser *parser, const Allocation *allocation, const char *state, struct channel *owner)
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
        status = await_command(child, &caught, owner, options, allocation->job->id);
    if (owner->is_open && !options->quiet)
        say("Relinquishing job allocation %u", allocation->job->id);
    allocation_release(owner, (uint32_t)status);
    return status_as_exit_code((uint32_t)status);
}

static bool read_options(struct parser *parser, const char *const *words, size_t count)
{
    if (!filter_set_defaults(parser))
        return false;
    if (!job_options_read_invocation(parser, words, count))
        return false;
    return filter_options(parser) && job_options_finish(parser);
}

int salloc_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    SCOPED(client, client);
    SCOPED(channel, owner);
    struct job_options options;
    struct error err;
    job_options_begin(&parser, &salloc_syntax, &options);
    if (!read_options(&parser, words, count))
        return say_complaint(&parser);
    const char *name;
    if (options.spec.no_shell)
        name = "no-shell";
    else if (parser.operands.count)
        name = text_base_name(parser.operands.items[0]);
    else
        name = "interactive";
    if (!submission_complete(&parser, words, count, name, &err))
        return say_error(NULL, &err);
    options.spec.command = parser.operands.count ? (char *)parser.operands.items[0] : "";

    const Allocation *allocation = allocation_obtain(&client, &options, NULL, &owner, &err);
    if (!allocation)
        return say_no_allocation("Job submit/allocate failed", &client, &err);
    channel_done(&client.channel);
    if (!options.quiet)
        say("Granted job allocation %u", allocation->job->id);
    if (options.spec.no_shell)
        return 0;
    return run_command(&parser, allocation, client.state, &owner);
}
