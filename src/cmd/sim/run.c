#include "cmd/sim/run.h"

#include "lib/model/record.h"

const struct wording idleness_wordings[IDLENESSES] = {
    [IDLE_UNWANTED] = {"unwanted", "Idle: no job waits for a GPU"},
    [IDLE_STARVED] = {"no_cpus_or_memory", "Stranded: no CPU or memory left on the node"},
    [IDLE_SCATTERED] = {"too_few_together", "Stranded: too few on the node for any waiting job"},
    [IDLE_PLANNED] = {"kept_for_plan", "Stranded: kept for a job that is ahead"},
    [IDLE_LINKS] = {"links", "Stranded: turned down for their links"},
    [IDLE_LIMITS] = {"limits", "Stranded: the waiting jobs are at a limit"},
    [IDLE_UNSUITED] = {"unsuited", "Stranded: the waiting jobs need more, or other nodes"},
};

void run_done(struct sim_run *run)
{
    omissions_done(&run->omitted);
    record_free(run->accounts);
    cluster_free(run->cluster);
    arena_done(&run->arena);
}

const struct partition *run_partition_of(const struct sim_run *run, const struct traced *job)
{
    if (run->partition)
        return cluster_find_partition(run->cluster, run->partition);
    const struct partition *own = cluster_find_partition(run->cluster, job->partition);
    return own ? own : cluster_find_partition(run->cluster, "");
}
