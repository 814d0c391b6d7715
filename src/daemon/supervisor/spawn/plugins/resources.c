#include "daemon/supervisor/spawn/plugins/resources.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

static bool make_cgroups(struct spawn_job *job, struct error *err)
{
    return confine_make_job(job->confine, err);
}

static bool join_cgroup(struct child *child, struct error *err)
{
    return !child->process->cgroup || cgroup_join(child->process->cgroup, err);
}

static bool remove_cgroups(struct spawn_job *job)
{
    return confine_remove_job(job->confine);
}

const struct spawn_plugin cgroup_plugin = {
    .job_init = make_cgroups,
    .job_exit = remove_cgroups,
    .kinds = PROCESS_ALL_OF_USER,
    .stages[STAGE_ENTER] = join_cgroup,
};

/* A job that named no amount of memory may use more than its share, so it is the first to go if memory runs out. The
 * kernel adds the score, in thousandths of the memory, to what a process uses; with the share taken off, it chooses
 * among such jobs by how far they are past theirs. Root sets it, so that the user cannot lower it again. */
static bool set_oom_score(struct child *child, UNUSED struct error *err)
{
    enum { FIRST_TO_GO = 1000 };
    const struct run *run = child->job->run;
    if (run_asked_for_memory(run))
        return true;
    const Confinement *site = run->launch->confinement;
    uint64_t share = 0;
    if (site && site->node_mb > 1)
        share = MIN(FIRST_TO_GO * run->node_alloc->mem_mb / site->node_mb, FIRST_TO_GO);
    SCOPED_FD fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        dprintf(fd, "%d", FIRST_TO_GO - (int)share);
    return true;
}

const struct spawn_plugin oom_score_plugin = {
    .kinds = PROCESS_ALL_OF_USER,
    .stages[STAGE_PRIVILEGED] = set_oom_score,
};

/* Never above this node's hard limit. */
static void inherit_limit(const ResourceLimit *wanted)
{
    struct rlimit limit;
    if (getrlimit((int)wanted->resource, &limit) != 0)
        return;
    limit.rlim_cur = MIN(wanted->soft, limit.rlim_max);
    setrlimit((int)wanted->resource, &limit);
}

static bool inherit_limits(struct child *child, UNUSED struct error *err)
{
    const Inheritance *inheritance = child->process->inheritance;
    if (!inheritance)
        return true;
    umask(inheritance->umask);
    for (size_t i = 0; i < inheritance->n_limits; i++) {
        const ResourceLimit *wanted = inheritance->limits[i];
        if (wanted->resource >= RLIM_NLIMITS)
            continue;
        bool site_propagates = child->job->run->site->propagated_limits >> wanted->resource & 1;
        if (inheritance->limits_chosen || site_propagates)
            inherit_limit(wanted);
    }
    return true;
}

const struct spawn_plugin rlimit_plugin = {
    .kinds = PROCESS_USER_PROGRAMS,
    .stages[STAGE_LIMITS] = inherit_limits,
};

static bool bind_to_cpus(struct child *child, UNUSED struct error *err)
{
    if (child->process->is_bound)
        confine_bind_self(child->job->confine, child->process->cpus);
    return true;
}

const struct spawn_plugin affinity_plugin = {
    .kinds = PROCESS_COMMANDS,
    .stages[STAGE_PLACE] = bind_to_cpus,
};
