#include "daemon/controller/requests/resize.h"

#include "daemon/controller/jobs/run.h"
#include "lib/base/hostlist.h"

#define NOT_SUPPORTED "Requested operation not supported on this system"

static uint32_t most_cpus_on_a_node(const struct cluster *cluster, const char *partitions)
{
    uint32_t most = 1;
    VEC_EACH (partition, &cluster->partitions)
        for (size_t i = 0; list_has(partitions, partition->name) && i < partition->node_count; i++)
            most = MAX(most, node_usable_cpus(&cluster->nodes.items[partition->nodes[i]]));
    return most;
}

bool resize_spec_to_cpus(const struct cluster *cluster, JobSpec *spec, uint32_t cpus, uint32_t least_before,
                         struct error *err)
{
    uint64_t nodes = MAX(spec->min_nodes, 1);
    uint64_t tasks = spec->ntasks ? spec->ntasks : nodes * MAX(spec->ntasks_per_node, 1);
    if (cpus <= tasks * MAX(spec->cpus_per_task, 1)) {
        spec->min_cpus = least_before * nodes <= cpus ? least_before : 0;
        return true;
    }
    uint32_t most = most_cpus_on_a_node(cluster, spec->partition);
    uint64_t needed = divide_up(cpus, most);
    if (needed > nodes && spec->max_nodes && needed > spec->max_nodes)
        return REFUSE(err, ERR_PARTITION_CONFIG_UNAVAILABLE,
                      "a node has at most %u CPUs, and the job may have %u; raise NumNodes too", most, spec->max_nodes);
    if (needed > nodes)
        spec->min_nodes = (uint32_t)needed;
    spec->min_cpus = (uint32_t)divide_up(cpus, MAX(nodes, needed));
    return true;
}

bool resize_keep_count(const struct job *job, uint32_t count, bool *kept, struct error *err)
{
    const Job *record = job->record;
    if (!count)
        return REFUSE(err, ERR_INVALID_NODE_COUNT, "a job keeps at least one node; scancel ends it");
    if (count > record->n_node_allocs)
        return FAIL_HINTED(err, NOT_SUPPORTED, "a job that has started cannot get more nodes");
    for (size_t i = 0; i < record->n_node_allocs; i++) {
        kept[i] = count && !record->node_allocs[i]->ended;
        count -= kept[i];
    }
    for (size_t i = 0; count && i < record->n_node_allocs; i++) {
        count -= !kept[i];
        kept[i] = true;
    }
    return true;
}

bool resize_keep_named(const struct job *job, const char *list, bool *kept, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(map, places);
    const Job *record = job->record;
    if (!hostlist_expand(&arena, list, &names, err))
        return false;
    for (size_t i = 0; i < record->n_node_allocs; i++)
        map_put_text(&places, record->node_allocs[i]->node, &kept[i]);
    VEC_EACH (name, &names) {
        bool *is_kept = map_get_text(&places, *name);
        if (!is_kept)
            return REFUSE(err, ERR_INVALID_NODE_NAME, "%s is not one of the job's nodes", *name);
        *is_kept = true;
    }
    return true;
}

bool resize_is_possible(const struct controller *controller, const struct job *job, const bool *kept, struct error *err)
{
    const Job *record = job->record;
    if (!kept[0])
        return REFUSE(err, ERR_INVALID_NODE_NAME, "the job must keep its first node, %s", record->node_allocs[0]->node);
    if (job->spec->record->distribution == DISTRIBUTION__ARBITRARY)
        return FAIL_HINTED(err, NOT_SUPPORTED, "the job's tasks are tied to its nodes (-m arbitrary)");
    if (record->preparing || record->preempted_by)
        return REFUSE(err, ERR_DISABLED, "the job %s", record->preparing ? "is still starting" : "has been preempted");
    for (size_t i = 0; i < record->n_node_allocs; i++)
        if (kept[i] && !run_takes_changes_on(controller, job, i, err))
            return false;
    return true;
}

bool time_limit_can_move(uint32_t minutes, int32_t change, struct error *err)
{
    if ((int64_t)minutes + change < 0)
        return FAIL(err, "TimeLimit decrement larger than current time limit (%u > %u)", -(uint32_t)change, minutes);
    return true;
}

uint32_t time_limit_moved(uint32_t minutes, int32_t change)
{
    return (uint32_t)MAX(1, MIN((int64_t)minutes + change, UNLIMITED - 1));
}
