#include "daemon/supervisor/spawn/plugins/site_limits.h"

#include <errno.h>
#include <sys/resource.h>

#include "lib/model/launch_rules.h"

/* Only root's job may come before the daemons. */
static void propagate_priority(const struct child *child)
{
    const Launch *launch = child->job->run->launch;
    const Inheritance *inheritance = child->process->inheritance;
    if (launch->propagate_priority == PRIORITY_OF_DAEMON || !inheritance)
        return;
    int least = getpriority(PRIO_PROCESS, 0);
    if (launch->propagate_priority == PRIORITY_BELOW_DAEMON)
        least++;
    else if (launch->uid == 0)
        least = PRIO_MIN;
    setpriority(PRIO_PROCESS, 0, MAX(inheritance->nice, least));
}

static bool set_as_root(struct child *child, struct error *err)
{
    const struct session_limits *limits = &child->job->session_limits;
    bool has_session = child->job->session >= 0;
    for (int resource = 0; has_session && resource < RLIM_NLIMITS; resource++)
        if (setrlimit(resource, &limits->of[resource]) != 0)
            return FAIL(err, "cannot keep the limits of PAM's session: %s", strerror(errno));
    if (has_session)
        setpriority(PRIO_PROCESS, 0, limits->nice);
    propagate_priority(child);
    return true;
}

/* A job that named no amount may use all that the node has. 0 if that is not known. */
static uint64_t memory_mb(const struct child *child)
{
    const struct run *run = child->job->run;
    if (child->process->memory.step_mb)
        return child->process->memory.step_mb;
    if (run_asked_for_memory(run))
        return run->node_alloc->mem_mb;
    return run->launch->confinement ? run->launch->confinement->node_mb : 0;
}

static bool limit_address_space(struct child *child, struct error *err)
{
    uint32_t percent = child->job->run->launch->vsize_percent;
    struct rlimit limit;
    if (!percent || !memory_mb(child) || getrlimit(RLIMIT_AS, &limit) != 0)
        return true;
    double bytes = (double)memory_mb(child) * (1 << 20) * percent / 100;
    if (bytes < (double)limit.rlim_max)
        limit.rlim_max = (rlim_t)bytes;
    limit.rlim_cur = limit.rlim_max;
    return setrlimit(RLIMIT_AS, &limit) == 0 || FAIL(err, "cannot keep VSizeFactor: %s", strerror(errno));
}

const struct spawn_plugin site_limits_plugin = {
    .kinds = PROCESS_USER_PROGRAMS,
    .stages[STAGE_PRIVILEGED] = set_as_root,
    .stages[STAGE_LIMITS] = limit_address_space,
};
