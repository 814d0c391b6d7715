#include "fake_system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/core/user.h"
#include "lib/base/pidfd.h"

/* The kernel's ids end at 2^22. */
enum { FIRST_PID = 1 << 23, MAX_CHILDREN = 64 };

struct fake_child {
    pid_t pid;
    bool has_ended;
    int status;
};

static struct fake {
    int64_t now_ms;
    int signals[2];
    uid_t caller;
    bool fails_fork;
    pid_t last_pid;
    VEC(struct fake_child) children;
    struct numbers sockets;
    int pmix_listener;
    bool calls_pmix;
} fake;

int fake_system_begin(void)
{
    fake = (struct fake){.now_ms = 1000000, .last_pid = FIRST_PID, .pmix_listener = -1};
    if (pipe2(fake.signals, O_NONBLOCK | O_CLOEXEC) != 0)
        abort();
    return fake.signals[0];
}

void fake_system_end(void)
{
    close(fake.signals[0]);
    close(fake.signals[1]);
    VEC_EACH (fd, &fake.sockets)
        close((int)*fd);
    numbers_done(&fake.sockets);
    VEC_FREE(&fake.children);
}

void fake_pass_time(int64_t ms)
{
    fake.now_ms += ms;
}

void fake_signal_supervisor(int number)
{
    struct signalfd_siginfo info = {.ssi_signo = (uint32_t)number};
    if (write(fake.signals[1], &info, sizeof(info)) < 0 && errno != EAGAIN)
        abort();
}

void fake_set_caller(uid_t uid)
{
    fake.caller = uid;
}

void fake_fail_next_fork(void)
{
    fake.fails_fork = true;
}

static void end_child(struct fake_child *child, int status)
{
    if (child->has_ended)
        return;
    child->has_ended = true;
    child->status = status;
    fake_signal_supervisor(SIGCHLD);
}

void fake_end_child(size_t which, int status)
{
    if (fake.children.count)
        end_child(&fake.children.items[which % fake.children.count], status);
}

int fake_child_socket(size_t which)
{
    return fake.sockets.count ? (int)fake.sockets.items[which % fake.sockets.count] : -1;
}

void fake_call_pmix(void)
{
    fake.calls_pmix = true;
}

static struct fake_child *find_child(pid_t pid)
{
    VEC_EACH (child, &fake.children)
        if (child->pid == pid)
            return child;
    return NULL;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names */
#define WRAP(type, name, ...)                                                                                          \
    type __wrap_##name(__VA_ARGS__);                                                                                   \
    type __wrap_##name(__VA_ARGS__)
#define FORBID(name)                                                                                                   \
    WRAP(void, name, void)                                                                                             \
    {                                                                                                                  \
        abort();                                                                                                       \
    }

int __real_poll(struct pollfd *fds, nfds_t count, int timeout_ms);
int __real_listen(int fd, int backlog);
int __real_socketpair(int domain, int type, int protocol, int ends[2]);

FORBID(execle)
FORBID(execve)
FORBID(execvpe)
FORBID(kill)
FORBID(pidfd_signal_listed)
FORBID(sigqueue)
FORBID(spawn_program)

WRAP(pid_t, fork, void)
{
    if (fake.fails_fork || fake.children.count >= MAX_CHILDREN) {
        fake.fails_fork = false;
        errno = EAGAIN;
        return -1;
    }
    VEC_PUSH(&fake.children, (struct fake_child){.pid = ++fake.last_pid});
    return fake.last_pid;
}

WRAP(int, waitid, UNUSED idtype_t kind, UNUSED id_t id, siginfo_t *info, UNUSED int options)
{
    info->si_pid = 0;
    VEC_EACH (child, &fake.children)
        if (child->has_ended)
            info->si_pid = child->pid;
    errno = ECHILD;
    return fake.children.count ? 0 : -1;
}

WRAP(pid_t, waitpid, pid_t pid, int *status, UNUSED int options)
{
    struct fake_child *child = find_child(pid);
    if (!child)
        abort();
    *status = child->status;
    VEC_SWAP_OUT(&fake.children, child - fake.children.items);
    return pid;
}

WRAP(pid_t, wait4, pid_t pid, int *status, int options, struct rusage *used)
{
    *used = (struct rusage){.ru_utime.tv_sec = 1, .ru_maxrss = 1000};
    return __wrap_waitpid(pid, status, options);
}

WRAP(int, prctl, void)
{
    return 0;
}

WRAP(void, process_descendants, pid_t pid, struct numbers *pids)
{
    if (pid >= FIRST_PID)
        return;
    VEC_EACH (child, &fake.children)
        VEC_PUSH(pids, (uint32_t)child->pid);
}

WRAP(void, process_descendants_with_parents, pid_t pid, struct numbers *pids, struct numbers *parents)
{
    size_t before = pids->count;
    __wrap_process_descendants(pid, pids);
    for (size_t i = before; i < pids->count; i++)
        VEC_PUSH(parents, (uint32_t)pid);
}

WRAP(pid_t, getsid, pid_t pid)
{
    return find_child(pid) ? getpid() : -1;
}

WRAP(bool, pidfd_pin, struct pidfd *process, pid_t pid)
{
    if (pid < FIRST_PID) /* the supervisor means to signal what is not the job's */
        abort();
    *process = (struct pidfd){.pid = pid};
    return find_child(pid) != NULL;
}

WRAP(bool, pidfd_signal, const struct pidfd *process, int number)
{
    if (number == SIGKILL)
        end_child(find_child(process->pid), SIGKILL);
    return true;
}

WRAP(bool, pidfd_signal_with_value, const struct pidfd *process, int number, UNUSED int value)
{
    return __wrap_pidfd_signal(process, number);
}

WRAP(int64_t, clock_steady_ms, void)
{
    return fake.now_ms;
}

WRAP(uid_t, geteuid, void)
{
    return 0;
}

WRAP(bool, socket_peer, UNUSED int fd, struct ucred *peer)
{
    *peer = (struct ucred){.uid = fake.caller};
    return true;
}

WRAP(bool, user_needs_look_up, void)
{
    return false;
}

WRAP(int, fchown, UNUSED int fd, UNUSED uid_t uid, UNUSED gid_t gid)
{
    return 0;
}

/* Only streams are played. The child of a socket for packets, such as the Prolog, ends without a word. */
WRAP(int, socketpair, int domain, int type, int protocol, int ends[2])
{
    if (__real_socketpair(domain, type, protocol, ends) != 0)
        return -1;
    bool has_packets = (type & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) == SOCK_SEQPACKET;
    if (!has_packets && fake.sockets.count < MAX_CHILDREN)
        VEC_PUSH(&fake.sockets, (uint32_t)fcntl(ends[1], F_DUPFD_CLOEXEC, 0));
    return 0;
}

/* A PMIx port is never really listened on. */
WRAP(int, listen, int fd, int backlog)
{
    int domain;
    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)}) == 0 && domain == AF_UNIX)
        return __real_listen(fd, backlog);
    fake.pmix_listener = fd;
    int silent = eventfd(0, EFD_CLOEXEC);
    return silent >= 0 && dup3(silent, fd, O_CLOEXEC) == fd ? close(silent) : -1;
}

WRAP(int, getsockname, UNUSED int fd, UNUSED struct sockaddr *address, UNUSED socklen_t *size)
{
    return 0;
}

WRAP(int, poll, struct pollfd *fds, nfds_t count, UNUSED int timeout_ms)
{
    int ready = __real_poll(fds, count, 0);
    for (nfds_t i = 0; fake.calls_pmix && i < count; i++)
        if (fds[i].fd == fake.pmix_listener)
            fds[i].revents |= POLLIN;
    fake.calls_pmix = false;
    return ready;
}

/* What a fortified build calls in its place. */
WRAP(int, __poll_chk, struct pollfd *fds, nfds_t count, int timeout_ms, UNUSED size_t size)
{
    return __wrap_poll(fds, count, timeout_ms);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
