#include "lib/base/pidfd.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* So many descriptors are open at once. */
enum { BATCH = 256 };

bool pidfd_pin(struct pidfd *process, pid_t pid)
{
    *process = (struct pidfd){0};
    if (pid <= 0)
        return false;
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    /* The last two say that the id is now a thread's. */
    if (fd < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        return false;
    *process = (struct pidfd){.pid = pid, .has_fd = fd >= 0, .fd = fd};
    return true;
}

void pidfd_done(struct pidfd *process)
{
    if (process->has_fd)
        fd_close(&process->fd);
    *process = (struct pidfd){0};
}

bool pidfd_signal(const struct pidfd *process, int number)
{
    if (process->has_fd)
        return syscall(SYS_pidfd_send_signal, process->fd, number, NULL, 0) == 0;
    return process->pid && kill(process->pid, number) == 0;
}

static bool queue_signal(const struct pidfd *process, int number, int value)
{
    if (!process->has_fd)
        return sigqueue(process->pid, number, (union sigval){.sival_int = value}) == 0;
    siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
    info.si_pid = getpid();
    info.si_uid = getuid();
    info.si_int = value;
    return syscall(SYS_pidfd_send_signal, process->fd, number, &info, 0) == 0;
}

bool pidfd_signal_with_value(const struct pidfd *process, int number, int value)
{
    if (!process->pid)
        return false;
    if (queue_signal(process, number, value))
        return true;
    return errno == EAGAIN && pidfd_signal(process, number);
}

static void signal_batch(const uint32_t *pids, size_t count, process_lister *list, const void *context, int number)
{
    struct pidfd pinned[BATCH];
    for (size_t i = 0; i < count; i++)
        pidfd_pin(&pinned[i], (pid_t)pids[i]);
    SCOPED(numbers, still_listed);
    list(context, &still_listed);
    VEC_SORT(&still_listed, compare_u32);
    for (size_t i = 0; i < count; i++) {
        if (numbers_has(&still_listed, pids[i]))
            pidfd_signal(&pinned[i], number);
        pidfd_done(&pinned[i]);
    }
}

size_t pidfd_signal_listed(process_lister *list, const void *context, int number)
{
    SCOPED(numbers, pids);
    list(context, &pids);
    for (size_t first = 0; first < pids.count; first += BATCH)
        signal_batch(pids.items + first, MIN(pids.count - first, BATCH), list, context, number);
    return pids.count;
}
