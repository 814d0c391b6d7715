#include "daemon/supervisor/job/mps_keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/spawn/plugins/mount_namespace.h"
#include "daemon/supervisor/spawn/plugins/mps_control.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/pidfd.h"
#include "lib/base/procfs.h"
#include "lib/base/program.h"

enum { START_MS = 4 * 1000 * MPS_COMMAND_TIMEOUT_S, SETTLE_MS = 5000, QUIT_MS = 2000, PAUSE_MS = 20 };

struct keeper {
    const struct mps_keeper_terms *terms;
    char dir[sizeof(MPS_OWN_DIR "XXXXXX")]; /* has the daemon's pipes and its logs */
};

static void send_verdict(int supervisor, bool has_succeeded, const char *text)
{
    struct mps_verdict verdict = {.has_succeeded = has_succeeded};
    snprintf(verdict.text, sizeof(verdict.text), "%s", text);
    send(supervisor, &verdict, sizeof(verdict), MSG_NOSIGNAL);
}

static void tell_failure(const struct child *child, UNUSED enum spawn_stage stage, const struct error *err)
{
    send_verdict(child->process->kept_fds[0], false, err->text);
}

/* ---- As the user ---- */

static const char *folder_of(struct child *child, const char *name)
{
    const struct keeper *keeper = child->process->context;
    return path_join(&child->env.arena, keeper->dir, name);
}

/* A client's own variable can only lower the daemon's figure. */
static bool set_limit(const char *pipes, uint32_t percentage, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, ignored);
    SCOPED(buf, answer);
    const char *command = arena_printf(&arena, "set_default_active_thread_percentage %u", percentage);
    if (!mps_control_send(pipes, command, &ignored, err) ||
        !mps_control_send(pipes, "get_default_active_thread_percentage", &answer, err))
        return false;
    const char *said = buf_text(&answer);
    if (strtoul(said, NULL, 10) != percentage)
        return FAIL(err, "its daemon was told %u percent, and says \"%.*s\"", percentage, (int)strcspn(said, "\n"),
                    said);
    return true;
}

static bool start_own(struct child *child, const char *pipes, struct error *err)
{
    const char *logs = folder_of(child, "log");
    if (!dir_make(pipes, 0700) || !dir_make(logs, 0700) || chdir("/") != 0)
        return FAIL(err, "cannot make %s: %s", pipes, strerror(errno));
    struct visibility view = confine_visibility(child->job->confine, UINT64_MAX);
    visibility_set_for_mps(&child->env, &view);
    env_set_text(&child->env, "CUDA_MPS_LOG_DIRECTORY", logs);
    if (!mps_control_start(pipes, &child->env, err))
        return false;

    /* The manual does not say that it listens by the time that it has gone into the background. */
    int64_t until_ms = clock_steady_ms() + SETTLE_MS;
    while (!set_limit(pipes, mps_percentage(view.node_alloc, NULL), err)) {
        if (clock_steady_ms() >= until_ms)
            return false;
        poll(NULL, 0, PAUSE_MS);
    }
    return true;
}

static bool find_or_start(struct child *child, struct error *err)
{
    const char *pipes = text_or(getenv("CUDA_MPS_PIPE_DIRECTORY"), "/tmp/nvidia-mps");
    if (!mps_control_is_sites(child->job->run, pipes)) {
        pipes = folder_of(child, "pipe");
        if (!start_own(child, pipes, err))
            return false;
    }
    send_verdict(child->process->kept_fds[0], true, pipes);
    return true;
}

static bool quit(struct child *child, struct error *err)
{
    SCOPED(buf, ignored);
    return mps_control_send(folder_of(child, "pipe"), "quit", &ignored, err);
}

static bool remove_folder(struct child *child, struct error *err)
{
    const struct keeper *keeper = child->process->context;
    char *const arguments[] = {"-rf", (char *)keeper->dir};
    struct program program = {
        .title = "rm",
        .paths = "/bin/rm",
        .arguments = arguments,
        .argument_count = COUNT(arguments),
        .environment = env_array(&child->env),
        .timeout_s = MPS_COMMAND_TIMEOUT_S,
        .output_fd = STDERR_FILENO,
    };
    return program_run(&program, err);
}

/* ---- As root ---- */

/* Waits until that child has ended, or with -1 until none is left. False if the time runs out. */
static bool await_children(pid_t pid, int64_t wait_ms)
{
    int64_t until_ms = clock_steady_ms() + wait_ms;
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD); /* which is blocked, as in the supervisor */
    for (pid_t reaped; (reaped = waitpid(pid, NULL, WNOHANG)) >= 0;) {
        int64_t left_ms = until_ms - clock_steady_ms();
        if (left_ms <= 0)
            return false;
        if (!reaped)
            sigtimedwait(&ended, NULL, &(struct timespec){left_ms / 1000, left_ms % 1000 * 1000000});
    }
    return true;
}

/* False if it could not be started, or had to be killed. */
static bool run_as_user(const struct keeper *keeper, stage_function *work, const struct cgroup *cgroup, int wait_ms)
{
    struct job_process process = {
        .kind = PROCESS_HELPER,
        .kept_fds = {keeper->terms->supervisor},
        .cgroup = cgroup,
        .stages[STAGE_EXEC] = work,
        .tell_failure = tell_failure,
        .context = keeper,
    };
    pid_t pid = job_spawn(keeper->terms->spawner, &process);
    if (pid < 0 || await_children(pid, wait_ms))
        return pid > 0;
    kill(pid, SIGKILL);
    return false;
}

static void list_descendants(UNUSED const void *context, struct numbers *pids)
{
    process_descendants(getpid(), pids);
}

/* The server is asked first, since NVIDIA warns against killing one that has work on the GPU. */
static void end_daemon(const struct keeper *keeper)
{
    enum { KILLS = 30, KILL_MS = 100 };
    if (await_children(-1, PAUSE_MS))
        return;
    bool is_gone = run_as_user(keeper, quit, NULL, QUIT_MS) && await_children(-1, QUIT_MS);
    for (int i = 0; !is_gone && i < KILLS; i++) {
        pidfd_signal_listed(list_descendants, NULL, SIGKILL);
        is_gone = await_children(-1, KILL_MS);
    }
}

static bool keep(struct child *child, struct error *err)
{
    struct keeper keeper = {.terms = child->process->context, .dir = MPS_OWN_DIR "XXXXXX"};
    int supervisor = keeper.terms->supervisor;
    if (!mount_namespace_enter(child->job, err)) /* clients reach the daemon through /tmp and /dev/shm */
        return false;
    if (!mkdtemp(keeper.dir))
        return FAIL(err, "cannot make a folder in /tmp: %s", strerror(errno));
    SCOPED_FD dir = open(keeper.dir, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (dir < 0 || fchown(dir, child->job->user.uid, (gid_t)-1) != 0) {
        error_set(err, "cannot give %s to the job's user: %s", keeper.dir, strerror(errno));
        rmdir(keeper.dir);
        return false;
    }
    flock(dir, LOCK_SH); /* systemd-tmpfiles leaves a locked folder alone, however long the job runs */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    run_as_user(&keeper, find_or_start, &keeper.terms->cgroup, START_MS);
    send_verdict(supervisor, false, "the process that starts it was lost"); /* read only if that gave none */

    char byte;
    while (read(supervisor, &byte, 1) < 0 && errno == EINTR)
        continue;
    end_daemon(&keeper);
    run_as_user(&keeper, remove_folder, NULL, 1000 * MPS_COMMAND_TIMEOUT_S);
    return true;
}

bool mps_keeper_spawn(const struct mps_keeper_terms *terms)
{
    struct job_process process = {
        .kind = PROCESS_SITE_HOOK,
        .grouping = GROUPING_OWN_SESSION,
        .kept_fds = {terms->supervisor},
        .stages[STAGE_EXEC] = keep,
        .tell_failure = tell_failure,
        .context = terms,
    };
    return job_spawn(terms->spawner, &process) == 0;
}
