#include "daemon/controller/queries/node_tres.h"

#include "lib/base/bits.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/tres.h"

static bool has_node(const struct partition *partition, uint32_t index)
{
    return numbers_has(&(struct numbers){.items = (uint32_t *)partition->nodes, .count = partition->node_count}, index);
}

static bool has_weights(const struct cluster *cluster)
{
    VEC_EACH (partition, &cluster->partitions)
        if (partition->billing.count)
            return true;
    return false;
}

/* The most that any of its partitions would charge for all of it. */
static void set_billing(const struct cluster *cluster, uint32_t index, const struct tres_list *offered, NodeInfo *info)
{
    VEC_EACH (partition, &cluster->partitions) {
        if (has_node(partition, index)) {
            info->charge_case = NODE_INFO__CHARGE_BILLING;
            info->billing = MAX(info->billing, (uint64_t)tres_bill(offered, cluster, partition));
        }
    }
}

static void list_used(const struct cluster *cluster, const struct node *node, const struct gres_in_use *use,
                      struct tres_list *used)
{
    EACH_BIT (gpu, use->gpus)
        tres_add_named(used, "gres", "gpu", cluster->gpu_types.items[node->gpus[gpu].type], 1);
    for (size_t gpu = 0; node->sharing && gpu < node->gpu_count; gpu++)
        tres_add_named(used, "gres", sharing_name(node->sharing), "",
                       (double)(node->gpus[gpu].units - amount_in(use->free_slices[gpu], node->gpus[gpu].units)));
    for (size_t i = 0; i < cluster->counted_kinds.count; i++)
        tres_add_named(used, "gres", cluster->counted_kinds.items[i].name, cluster->counted_kinds.items[i].type,
                       (double)(node->counted[i] - use->free_counted[i]));
}

static char *tracked_text(const struct cluster *cluster, const struct tres_list *list, struct arena *arena)
{
    SCOPED(buf, text);
    tres_format_tracked(&text, list, cluster->settings.tracked_tres);
    return arena_strdup(arena, buf_text(&text));
}

void node_describe_tres(const struct cluster *cluster, uint32_t index, const struct gres_in_use *use, NodeInfo *info,
                        struct arena *arena)
{
    SCOPED(tres_list, offered);
    SCOPED(tres_list, used);
    const struct node *node = &cluster->nodes.items[index];
    const char *tracked = cluster->settings.tracked_tres;
    bool tracks_more = *tracked && !strcaseeq(tracked, "gres/gpu");
    bool is_weighed = has_weights(cluster);
    if (tracks_more || is_weighed)
        tres_add_node(&offered, cluster, node);
    if (is_weighed)
        set_billing(cluster, index, &offered, info);
    if (!tracks_more)
        return;
    list_used(cluster, node, use, &used);
    info->tracked_tres = tracked_text(cluster, &offered, arena);
    info->alloc_tracked_tres = tracked_text(cluster, &used, arena);
}
