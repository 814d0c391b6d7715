#include "daemon/supervisor/spawn/plugins/isolation.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { STREAMS = 3 };

static void set_grouping(const struct job_process *process)
{
    switch (process->grouping) {
    case GROUPING_NONE:
        break;
    case GROUPING_OWN_GROUP:
        setpgid(0, 0);
        break;
    case GROUPING_OWN_SESSION:
        setsid();
        break;
    case GROUPING_OWN_TERMINAL:
        setsid();
        ioctl(process->streams[STDIN_FILENO], TIOCSCTTY, 0);
        break;
    }
}

static bool attach_streams(const int *streams)
{
    int null = -1; /* which is closed with the rest */
    for (int stream = 0; stream < STREAMS; stream++) {
        if (streams[stream] < 0 && null < 0)
            null = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (dup2(streams[stream] >= 0 ? streams[stream] : null, stream) < 0)
            return false;
    }
    return true;
}

static void close_between(int first, int last)
{
    if (first > last || close_range((unsigned)first, (unsigned)last, 0) == 0)
        return;
    for (int fd = first; fd <= last; fd++) /* before Linux 5.9 */
        close(fd);
}

static int compare_fds(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

static void close_all_but(const int kept[MAX_KEPT_FDS], int one_more)
{
    int in_order[MAX_KEPT_FDS + 1] = {one_more};
    memcpy(in_order + 1, kept, MAX_KEPT_FDS * sizeof(int));
    sort(in_order, COUNT(in_order), sizeof(int), compare_fds);
    int next = STREAMS;
    for (size_t i = 0; i < COUNT(in_order); i++) {
        if (in_order[i] < next)
            continue;
        close_between(next, in_order[i] - 1);
        next = in_order[i] + 1;
    }
    closefrom(next);
}

static bool isolate(struct child *child, struct error *err)
{
    const struct job_process *process = child->process;
    set_grouping(process);
    if (process->streams && !attach_streams(process->streams))
        return FAIL(err, "cannot set up input and output: %s", strerror(errno));
    close_all_but(process->kept_fds, child->job->mount_namespace);
    return true;
}

const struct spawn_plugin isolation_plugin = {
    .kinds = PROCESS_ALL_OF_USER | PROCESS_SITE_HOOK,
    .stages[STAGE_ISOLATE] = isolate,
};

/* The supervisor has no handlers, so only the signals that it ignores or blocks need resetting. */
static void reset_signals(const sigset_t *ignored)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(ignored, number) == 1)
            signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool drop_root(struct child *child, struct error *err)
{
    if (!user_become(&child->job->user, err))
        return false;
    reset_signals(&child->job->run->node->ignored_signals);
    return true;
}

const struct spawn_plugin identity_plugin = {
    .kinds = PROCESS_ALL_OF_USER,
    .stages[STAGE_DROP_ROOT] = drop_root,
};
