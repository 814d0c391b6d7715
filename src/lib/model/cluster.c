#include "lib/model/cluster.h"

#include "lib/base/bits.h"

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    VEC_FREE(&cluster->nodes);
    VEC_FREE(&cluster->partitions);
    VEC_FREE(&cluster->node_sets);
    VEC_FREE(&cluster->counted_kinds);
    VEC_FREE(&cluster->licenses);
    VEC_FREE(&cluster->domains);
    VEC_FREE(&cluster->gpu_types);
    VEC_FREE(&cluster->former_meanings);
    map_done(&cluster->texts);
    map_done(&cluster->nodes_by_name);
    map_done(&cluster->topologies);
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

uint32_t cluster_add_gpu_type(struct cluster *cluster, const char *type)
{
    if (cluster_find_gpu_type(cluster, type) < 0)
        VEC_PUSH(&cluster->gpu_types, arena_strdup(&cluster->arena, type));
    return (uint32_t)cluster_find_gpu_type(cluster, type);
}

int cluster_find_license(const struct cluster *cluster, const char *name)
{
    VEC_EACH (license, &cluster->licenses)
        if (streq(license->name, name))
            return (int)(license - cluster->licenses.items);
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

const char *origin_text(const struct origin *origins, const char *key)
{
    const struct origin *origin = origin_find(origins, key);
    return origin ? origin->text : "";
}

enum sharing sharing_named(const char *name)
{
    if (strcaseeq(name, "shard"))
        return SHARING_SHARD;
    if (strcaseeq(name, "mps"))
        return SHARING_MPS;
    return SHARING_NONE;
}

const char *sharing_name(enum sharing sharing)
{
    static const char *const names[] = {
        [SHARING_NONE] = "", [SHARING_SHARD] = "shard", [SHARING_MPS] = "mps", [SHARING_PART] = "part"};
    return names[sharing];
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
    if (!type)
        return first_bits(node->gpu_count);
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        const uint32_t *found = node->gpus[i].found_types;
        if (node->gpus[i].type == type || found[SHORT_TYPE] == type || found[LONG_TYPE] == type ||
            found[FORMER_TYPE] == type)
            mask |= BIT(i);
    }
    return mask;
}

uint64_t node_gpu_bit(const struct node *node, const Gpu *gpu)
{
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        const struct gpu *own = &node->gpus[i];
        bool by_uuid = *gpu->uuid && *own->uuid;
        bool is_same = by_uuid ? streq(own->uuid, gpu->uuid) : own->visible == gpu->visible;
        if (is_same)
            return BIT(i);
    }
    return 0;
}

const struct power_action *cluster_find_power_action(const struct cluster *cluster, const char *name)
{
    const struct power_rules *rules = &cluster->settings.power;
    for (size_t i = 0; i < rules->action_count; i++)
        if (strcaseeq(rules->actions[i].name, name))
            return &rules->actions[i];
    return NULL;
}

bool partitions_share_a_node(const struct partition *a, const struct partition *b)
{
    for (size_t i = 0, j = 0; i < a->node_count && j < b->node_count;) {
        if (a->nodes[i] == b->nodes[j])
            return true;
        if (a->nodes[i] < b->nodes[j])
            i++;
        else
            j++;
    }
    return false;
}
