#include "lib/base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"

static void set_attributes(posix_spawnattr_t *attributes, const struct spawn *spawn)
{
    int flags = 0;
    if (spawn->group == SPAWN_OWN_GROUP)
        flags |= POSIX_SPAWN_SETPGROUP;
    if (spawn->group == SPAWN_OWN_SESSION)
        flags |= POSIX_SPAWN_SETSID;
    if (spawn->resets_signals) {
        sigset_t all, none;
        sigfillset(&all);
        sigemptyset(&none);
        posix_spawnattr_setsigdefault(attributes, &all);
        posix_spawnattr_setsigmask(attributes, &none);
        flags |= POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
    }
    posix_spawnattr_setflags(attributes, (short)flags);
}

pid_t spawn_program(const struct spawn *spawn)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes, spawn);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (spawn->fd)
        posix_spawn_file_actions_adddup2(&actions, spawn->fd->from, spawn->fd->to);
    if (spawn->has_no_input)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

    char *const *arguments = (char *const *)spawn->arguments;
    char *const *environment = spawn->environment ? spawn->environment : environ;
    pid_t pid;
    int failure = spawn->searches_path ? posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments, environment)
                                       : posix_spawn(&pid, arguments[0], &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure ? -1 : pid;
}

int spawn_and_wait(const char *const *arguments)
{
    int status;
    pid_t pid = spawn_program(&(struct spawn){.arguments = arguments});
    if (pid < 0 || waitpid(pid, &status, 0) != pid)
        return -1;
    return status;
}

bool process_capture(const char *const *words, int timeout_ms, size_t limit, struct buf *out)
{
    SCOPED_FD output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return false;
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = spawn_program(&(struct spawn){.arguments = words, .fd = &(struct spawn_fd){output, STDOUT_FILENO}});
    if (pid < 0)
        return false;
    if (!process_await_end(pid, timeout_ms)) {
        kill(pid, SIGKILL);
        errno = ETIMEDOUT;
        return false;
    }
    int status;
    if (waitpid(pid, &status, 0) != pid || lseek(output, 0, SEEK_SET) != 0 || !fd_read_all(output, limit, out))
        return false;
    return status == 0;
}

void process_reset_signals(void)
{
    sigset_t none;
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void process_raise_file_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool process_await_end(pid_t pid, int timeout_ms)
{
    SCOPED_FD fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? errno == ESRCH : poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}
