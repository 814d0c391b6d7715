#include "model/cluster.h"

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    VEC_FREE(&cluster->nodes);
    VEC_FREE(&cluster->partitions);
    VEC_FREE(&cluster->node_sets);
    VEC_FREE(&cluster->counted_kinds);
    VEC_FREE(&cluster->licenses);
    VEC_FREE(&cluster->gpu_types);
    map_done(&cluster->nodes_by_name);
    arena_done(&cluster->arena);
    free(cluster);
}

int cluster_find_node(const struct cluster *cluster, const char *name)
{
    const struct node *node = map_get_text(&cluster->nodes_by_name, name);
    return node ? (int)(node - cluster->nodes.items) : -1;
}

int cluster_find_gpu_type(const struct cluster *cluster, const char *type)
{
    VEC_EACH (known, &cluster->gpu_types)
        if (strcaseeq(*known, type))
            return (int)(known - cluster->gpu_types.items);
    return -1;
}

int cluster_find_license(const struct cluster *cluster, const char *name)
{
    VEC_EACH (license, &cluster->licenses)
        if (streq(license->name, name))
            return (int)(license - cluster->licenses.items);
    return -1;
}

int cluster_find_counted(const struct cluster *cluster, const char *name, const char *type)
{
    VEC_EACH (kind, &cluster->counted_kinds)
        if (strcaseeq(kind->name, name) && (!*type || strcaseeq(kind->type, type)))
            return (int)(kind - cluster->counted_kinds.items);
    return -1;
}

struct partition *cluster_find_partition(const struct cluster *cluster, const char *name)
{
    VEC_EACH (partition, &cluster->partitions)
        if (*name ? streq(partition->name, name) : partition->is_default)
            return partition;
    return NULL;
}

const struct origin *origin_find(const struct origin *origins, const char *key)
{
    while (origins && !strcaseeq(origins->key, key))
        origins = origins->earlier;
    return origins;
}

uint32_t node_usable_cpus(const struct node *node)
{
    return node->cpus - (uint32_t)node->spec_cpu_count;
}

uint64_t node_usable_mem_mb(const struct node *node)
{
    return node->mem_mb - node->mem_spec_mb;
}

uint64_t node_gpus_of_type(const struct node *node, uint32_t type)
{
    uint64_t mask = 0;
    for (uint32_t i = 0; i < node->gpu_count; i++)
        if (!type || node->gpus[i].type == type)
            mask |= UINT64_C(1) << i;
    return mask;
}
