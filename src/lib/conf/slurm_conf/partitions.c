#include "lib/conf/slurm_conf/partitions.h"

#include "lib/conf/slurm_conf/nodes.h"
#include "lib/conf/slurm_conf/partition_sharing.h"
#include "lib/conf/slurm_conf/policy.h"
#include "lib/conf/syntax/partition_keys.h"

static struct key_target target_of(struct loader *loader, struct partition *partition)
{
    return loader_target(loader, &partition_keys, partition, &partition->origins);
}

struct partition partitions_defaults(struct loader *loader)
{
    struct partition defaults = {0};
    struct key_target target = target_of(loader, &defaults);
    keys_set_defaults(&target);
    defaults.no_root_jobs = loader->cluster->settings.no_root_jobs;
    defaults.over_time_min = loader->cluster->settings.over_time_min;
    return defaults;
}

void partition_set_key(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    struct key_target target = target_of(loader, partition);
    keys_set(&target, entry);
    if (strcaseeq(entry->key, "Priority"))
        partition->job_factor = partition->tier;
    else if (strcaseeq(entry->key, "DefMemPerCPU"))
        partition->defaults.mem_per_node = MEMORY_NOT_SET;
    else if (strcaseeq(entry->key, "DefMemPerNode"))
        partition->defaults.mem_per_cpu = MEMORY_NOT_SET;
    else if (strcaseeq(entry->key, "TRESBillingWeights"))
        partition->billing = weights_read(loader, entry);
    else if (strcaseeq(entry->key, "PreemptMode"))
        preempt_mode_check(loader, entry);
    else
        partition_sharing_set_key(loader, partition, entry);
}

void partition_settle(struct loader *loader, struct partition *partition)
{
    SCOPED(numbers, indexes);
    const struct origin *origin = origin_find(partition->origins, "Nodes");
    if (origin)
        nodes_resolve(loader, origin, &indexes);
    partition->node_count = indexes.count;
    partition->nodes =
        indexes.count ? arena_copy(loader->arena, indexes.items, indexes.count * sizeof(uint32_t)) : NULL;
    partition_sharing_settle(loader, partition);
    if (!partition->max_time_min)
        partition->max_time_min = UNLIMITED;
    partition->preempt_mode = loader->cluster->settings.preemption.mode;
    if (*partition->preempt_text)
        preempt_mode_parse(partition->preempt_text, &partition->preempt_mode);
}

void partitions_keep_one_default(struct cluster *cluster, const struct partition *latest)
{
    if (!latest->is_default)
        return;
    VEC_EACH (other, &cluster->partitions)
        if (other != latest)
            other->is_default = false;
}

void partition_add(struct loader *loader, struct partition *defaults, const struct line *line, bool is_last)
{
    struct cluster *cluster = loader->cluster;
    struct partition partition = *defaults;
    for (size_t i = 0; i < line->count; i++)
        partition_set_key(loader, &partition, &line->entries[i]);
    partition_sharing_end_line(&partition);
    partition.at = line->entries->at;
    /* With nodes, and no partition after it to take defaults, "default" can only be meant as a name. */
    bool is_named_default = is_last && *partition.node_list && !streq(partition.name, "DEFAULT");
    if (strcaseeq(partition.name, "DEFAULT") && !is_named_default) {
        *defaults = partition;
        return;
    }
    partition_settle(loader, &partition);
    if (!*partition.name || strchr(partition.name, ',')) {
        problem_error(loader->problems, line->entries, "give each partition a line and one name",
                      "this cannot be the name of a partition");
        return;
    }
    const struct partition *twin = cluster_find_partition(cluster, partition.name);
    if (twin) {
        problem_error(loader->problems, line->entries, "define each partition once", "it is also defined at %s:%u",
                      twin->at.file, twin->at.line);
        return;
    }
    VEC_PUSH(&cluster->partitions, partition);
    partitions_keep_one_default(cluster, &cluster->partitions.items[cluster->partitions.count - 1]);
}
