#include "daemon/supervisor/steps/keeper.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/procfs.h"

struct keeper {
    pid_t first; /* 0 once it has ended */
    int status;  /* of that one */
    bool ends_on_failure, passes_signals;
};

static _Noreturn void end_as(int status)
{
    if (WIFSIGNALED(status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(status));
        prctl(PR_SET_DUMPABLE, 0); /* the task's core is the one to keep */
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    }
    _exit(WEXITSTATUS(status));
}

/* False when there is nothing more to wait for. */
static bool reap(struct keeper *keeper)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != keeper->first)
            continue;
        keeper->first = 0;
        keeper->status = status;
        if (status && keeper->ends_on_failure)
            return false;
    }
    return pid == 0;
}

/* A child's id cannot be reused before it has been reaped. */
static void pass_on(const struct keeper *keeper, int number)
{
    SCOPED(numbers, pids);
    SCOPED(numbers, parents);
    if (keeper->first) {
        kill(keeper->first, number);
        return;
    }
    process_descendants_with_parents(getpid(), &pids, &parents);
    for (size_t i = 0; i < pids.count; i++)
        if (parents.items[i] == (uint32_t)getpid())
            kill((pid_t)pids.items[i], number);
}

/* The supervisor sends CONT to every process, and a terminal its signals to the whole group. */
static _Noreturn void keep(struct keeper *keeper, const sigset_t *all)
{
    closefrom(0);
    while (reap(keeper)) {
        siginfo_t info;
        int number = sigwaitinfo(all, &info);
        if (number > 0 && number != SIGCHLD && number != SIGCONT && info.si_code != SI_KERNEL && keeper->passes_signals)
            pass_on(keeper, number);
    }
    end_as(keeper->status);
}

bool keeper_start(struct child *child, bool ends_on_failure, struct error *err)
{
    if (child->process->container.container) /* what holds one open would be waited for, and waits for the task */
        return FAIL(err, "--wait-for-children cannot be used in a container");
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t first = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 ? fork() : -1;
    if (first < 0)
        return FAIL(err, "cannot start a process: %s", strerror(errno));
    if (first > 0)
        keep(&(struct keeper){.first = first,
                              .ends_on_failure = ends_on_failure,
                              .passes_signals = !child->job->run->site->signal_children},
             &all);
    sigprocmask(SIG_SETMASK, &before, NULL);
    env_set_count(&child->env, "SLURM_TASK_PID", (uint64_t)getpid());
    return true;
}
