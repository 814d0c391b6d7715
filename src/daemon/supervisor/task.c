/* Starting one task of a step. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/launch/environment.h"

/* The task's ends of its streams. Where one is -1, the task opens a file. */
struct ends {
    int fds[3];
    bool terminal;
    int pmi;
};

static void ends_done(struct ends *ends)
{
    for (size_t i = 0; i < COUNT(ends->fds); i++)
        fd_close(&ends->fds[i]);
    fd_close(&ends->pmi);
}

static bool make_pipe(int *task_end, int *own_end, bool task_reads)
{
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) != 0)
        return false;
    *task_end = fds[!task_reads];
    *own_end = fds[task_reads];
    return fcntl(*own_end, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_pty(int *task_end, int *own_end)
{
    *own_end = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (*own_end >= 0 && unlockpt(*own_end) == 0)
        *task_end = ioctl(*own_end, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*task_end < 0)
        fd_close(own_end);
    return *task_end >= 0;
}

/* The C library holds back what goes to a pipe, and not what goes to a terminal. A raw one passes each byte as it is.
 * A machine has only so many terminals, and without one the task still runs. */
static bool make_output(const StepLaunch *launch, int *task_end, int *own_end)
{
    struct termios raw;
    if (!launch->unbuffered || !open_pty(task_end, own_end))
        return make_pipe(task_end, own_end, false);
    if (tcgetattr(*task_end, &raw) != 0)
        return false;
    cfmakeraw(&raw);
    return tcsetattr(*task_end, TCSANOW, &raw) == 0;
}

static bool make_terminal(const struct supervisor *supervisor, struct step *step, struct task *task, struct ends *ends)
{
    if (!open_pty(&ends->fds[0], &task->out))
        return false;
    task->in = fcntl(task->out, F_DUPFD_CLOEXEC, 0);
    ends->fds[1] = fcntl(ends->fds[0], F_DUPFD_CLOEXEC, 0);
    ends->fds[2] = fcntl(ends->fds[0], F_DUPFD_CLOEXEC, 0);
    ends->terminal = step->has_terminal = true;
    stream_resize(step, step->caller->launch->terminal);
    return task->in >= 0 && ends->fds[2] >= 0 && fchown(ends->fds[0], supervisor->user.uid, (gid_t)-1) == 0;
}

static bool make_streams(const struct supervisor *supervisor, struct step *step, struct task *task, struct ends *ends)
{
    const StepLaunch *launch = step->caller->launch;
    int pair[2];
    if (launch->offers_pmi && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return false;
    if (launch->offers_pmi) {
        task->pmi_fd = pair[0];
        ends->pmi = pair[1];
    }
    if (launch->terminal)
        return task->rank != 0 || make_terminal(supervisor, step, task, ends);
    bool reads = !*launch->input && (!launch->reader_case || launch->input_rank == task->rank);
    bool ok = (!reads || make_pipe(&ends->fds[0], &task->in, true)) &&
              (*launch->output || make_output(launch, &ends->fds[1], &task->out)) &&
              make_pipe(&ends->fds[2], &task->err, false);
    /* So that the task can open them again, as /dev/stdout. */
    for (size_t i = 0; ok && i < COUNT(ends->fds); i++)
        ok = ends->fds[i] < 0 || fchown(ends->fds[i], supervisor->user.uid, (gid_t)-1) == 0;
    return ok;
}

static bool open_files(const StepLaunch *launch, const struct pattern_values *values, struct error *err)
{
    const char *patterns[] = {launch->input, launch->output, launch->error};
    for (int target = 0; target < (int)COUNT(patterns) && !launch->terminal; target++) {
        int flags = target == STDIN_FILENO ? O_RDONLY : O_WRONLY | O_CREAT | O_APPEND | (launch->append ? 0 : O_TRUNC);
        int fd = *patterns[target] ? user_open(launch->work_dir, patterns[target], values, flags, err) : target;
        if (fd < 0 || dup2(fd, target) < 0)
            return false;
    }
    return true;
}

/* With --multi-prog, `*offset` is the task's place among those that run the same command. */
static const Command *command_for(const StepLaunch *launch, uint32_t rank, uint32_t *offset)
{
    *offset = rank;
    for (size_t i = 0; i < launch->n_commands; i++) {
        const Command *command = launch->commands[i];
        for (uint32_t j = 0; j < command->n_ranks; j++) {
            if (command->ranks[j] == rank) {
                *offset = j;
                return command;
            }
            *offset -= command->ranks[j] < rank && *offset;
        }
        if (!command->n_ranks)
            return command;
    }
    return NULL;
}

static const char *fill_in(struct arena *arena, const char *word, uint32_t rank, uint32_t offset)
{
    SCOPED(buf, text);
    for (const char *at = word; *at; at++) {
        if (at[0] == '%' && (at[1] == 't' || at[1] == 'o'))
            buf_number(&text, *++at == 't' ? rank : offset);
        else
            buf_add(&text, at, 1);
    }
    return arena_strdup(arena, buf_text(&text));
}

static bool list_arguments(const StepLaunch *launch, uint32_t rank, struct arena *arena, struct words *arguments,
                           struct error *err)
{
    uint32_t offset;
    const Command *command = command_for(launch, rank, &offset);
    for (size_t i = 0; command && i < command->n_arguments; i++)
        VEC_PUSH(arguments,
                 launch->multi_prog ? fill_in(arena, command->arguments[i], rank, offset) : command->arguments[i]);
    return arguments->count || FAIL(err, "no command is given for task %u", rank);
}

/* Returns the exit status if it fails. */
static int exec_command(const struct supervisor *supervisor, const struct step *step, uint32_t local_rank, int pmi_fd,
                        struct env *env, struct error *err)
{
    SCOPED(words, arguments);
    const StepLaunch *launch = step->caller->launch;
    uint32_t rank = step->tasks[local_rank].rank;
    struct contained what = {launch->container ? launch->container : supervisor->spec->container,
                             step->binding.step_gpus, step->binding.tasks[local_rank].gpus,
                             .has_terminal = launch->terminal && !rank, pmi_fd};
    if (!list_arguments(launch, rank, &env->arena, &arguments, err))
        return 1;
    if (what.container) {
        container_exec(supervisor, &what, &arguments, env, err);
        return 1;
    }
    VEC_PUSH(&arguments, NULL);
    /* execvpe() searches this process's PATH. Like Slurm, it tries the working directory last. */
    setenv("PATH", arena_printf(&env->arena, "%s:.", text_or(launch->search_path, "/usr/local/bin:/usr/bin:/bin")),
           true);
    execvpe(arguments.items[0], (char **)arguments.items, env_array(env));
    int cause = errno;
    error_set(err, "execve(): %s: %s", arguments.items[0], strerror(cause));
    return cause;
}

static void attach_streams(const struct ends *ends)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (ends->terminal && setsid() > 0)
        ioctl(ends->fds[0], TIOCSCTTY, 0);
    else
        setpgid(0, 0);
    for (int target = 0; target < (int)COUNT(ends->fds); target++)
        dup2(ends->fds[target] >= 0 ? ends->fds[target] : null, target);
}

/* In Slurm's words, which people search their logs for. */
static void tell_binding(const struct supervisor *supervisor, const struct step *step, uint32_t local_rank)
{
    const struct binding *binding = &step->binding;
    const struct task_binding *task = &binding->tasks[local_rank];
    SCOPED(buf, text);
    uint64_t of_task = 0, of_step = 0;
    if (binding->cpu_method.verbose) {
        binding_format_mask(&text, binding, task->cpus);
        for (char *at = text.data; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        bool bound = binding->cpu_method.kind != BIND_NONE;
        dprintf(STDERR_FILENO, "cpu-bind=%s - %s, task %2u %2u [%d]: mask %s%s\n", bound ? "MASK" : "NONE",
                supervisor->node, step->tasks[local_rank].rank, local_rank, getpid(), text.data, bound ? " set" : "");
    }
    buf_resize(&text, 0);
    EACH_BIT (gpu, binding->step_gpus) {
        uint32_t index = binding->node_alloc->gpus[gpu]->index;
        of_step |= BIT(index);
        of_task |= task->gpus & BIT(gpu) ? BIT(index) : 0;
        if (task->gpus & BIT(gpu))
            buf_printf(&text, "%s%u", text.size ? "," : "", index);
    }
    if (binding->gpu_method.verbose)
        dprintf(STDERR_FILENO,
                "gpu-bind: usable_gres=0x%" PRIX64 "; bit_alloc=0x%" PRIX64
                "; local_inx=%u; global_list=%s; local_list=%s\n",
                of_task, of_step, count_bits(of_step), buf_text(&text), buf_text(&text));
}

static void make_environment(const struct supervisor *supervisor, const struct step *step, uint32_t local_rank,
                             const StepLaunch *launch, struct env *env)
{
    struct visibility view = fence_view(supervisor, step->binding.step_gpus);
    struct task_place place = {step->record, step->node_index, local_rank, &step->binding, launch->preserve_env, &view};
    user_environment(supervisor, launch->inheritance, env);
    environment_of_task(env, supervisor->job, supervisor->spec, &place);
    for (size_t i = 0; i < launch->n_variables; i++)
        env_put(env, launch->variables[i]);
}

static int run_child(const struct supervisor *supervisor, const struct step *step, uint32_t local_rank, int pmi_fd,
                     struct error *err)
{
    const StepLaunch *launch = step->caller->launch;
    uint32_t rank = step->tasks[local_rank].rank;
    struct pattern_values values = {supervisor->job,  supervisor->spec,           step->record->id,
                                    supervisor->node, (uint32_t)step->node_index, rank};
    SCOPED(env, env);
    error_set(err, "cannot set up the task's input and output");
    if (!cgroup_join(&step->crew.group, err) || !user_become(supervisor, launch->inheritance, err) ||
        !open_files(launch, &values, err))
        return 1;
    if (step->binding.cpu_method.kind != BIND_NONE)
        fence_bind(supervisor, step->binding.tasks[local_rank].cpus);
    if (!user_enter(launch->work_dir, err))
        dprintf(STDERR_FILENO, "berth: error: %s\n", err->text);
    tell_binding(supervisor, step, local_rank);
    make_environment(supervisor, step, local_rank, launch, &env);
    if (!task_prologs_run(supervisor, launch->task_prolog, &env, err))
        return 1;
    user_provide_tmpdir(&env);
    mpi_set_variables(supervisor, step, rank, pmi_fd, &env);
    return exec_command(supervisor, step, local_rank, pmi_fd, &env, err);
}

pid_t task_start_epilog(const struct supervisor *supervisor, const struct step *step, uint32_t local_rank)
{
    static const StepLaunch of_lost_srun = STEP_LAUNCH__INIT;
    const StepLaunch *launch = step->caller ? step->caller->launch : &of_lost_srun;
    pid_t pid = *supervisor->site->task_epilog || *launch->task_epilog ? fork() : -1;
    if (pid != 0)
        return MAX(pid, 0);
    struct env env = {0};
    struct error err;
    if (!cgroup_join(&step->crew.group, &err) || !user_become(supervisor, launch->inheritance, &err))
        _exit(1);
    user_enter(text_or(launch->work_dir, supervisor->spec->work_dir), &err);
    make_environment(supervisor, step, local_rank, launch, &env);
    task_epilogs_run(supervisor, launch->task_epilog, &env);
}

bool task_start(const struct supervisor *supervisor, struct step *step, uint32_t local_rank)
{
    struct task *task = &step->tasks[local_rank];
    __attribute__((cleanup(ends_done))) struct ends ends = {{-1, -1, -1}, false, -1};
    pid_t pid = make_streams(supervisor, step, task, &ends) ? fork() : -1;
    if (pid == 0) {
        struct error err;
        attach_streams(&ends);
        int status = run_child(supervisor, step, local_rank, ends.pmi, &err);
        dprintf(STDERR_FILENO, "berth: error: %s\n", err.text);
        _exit(status);
    }
    if (pid < 0) {
        fd_close(&task->in);
        fd_close(&task->out);
        fd_close(&task->err);
    }
    task->pid = MAX(pid, 0);
    return pid > 0;
}
