#include "lib/privsep/all_threads.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/text.h"

enum { PATIENCE_S = 30 };

/* A signal handler has no argument of its own. */
static struct {
    thread_action *action;
    const void *context;
    volatile int result;
    sem_t done;
} request;

static void on_signal(UNUSED int number)
{
    int saved = errno;
    request.result = request.action(request.context);
    sem_post(&request.done);
    errno = saved;
}

/* Returns 0 or an errno. A thread that has ended needs nothing. */
static int run_in(pid_t thread)
{
    if (tgkill(getpid(), thread, SIGRTMIN) != 0)
        return errno == ESRCH ? 0 : errno;
    for (int waited_s = 0; waited_s < PATIENCE_S; waited_s++) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec++;
        if (sem_timedwait(&request.done, &until) == 0)
            return request.result;
        if (tgkill(getpid(), thread, 0) != 0)
            return sem_trywait(&request.done) == 0 ? request.result : 0;
    }
    return ETIMEDOUT;
}

bool all_threads_run(thread_action *action, const void *context)
{
    SCOPED(arena, arena);
    SCOPED(words, threads);
    if (!dir_list(&arena, "/proc/self/task", &threads))
        return false;
    request.action = action;
    request.context = context;
    sem_init(&request.done, 0, 0);
    struct sigaction before, ours = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGRTMIN, &ours, &before);
    int trouble = 0;
    VEC_EACH (name, &threads) {
        uint32_t thread;
        if (!trouble && parse_u32(*name, &thread) && (pid_t)thread != gettid())
            trouble = run_in((pid_t)thread);
    }
    sigaction(SIGRTMIN, &before, NULL);
    if (!trouble)
        trouble = action(context);
    errno = trouble;
    return !trouble;
}
