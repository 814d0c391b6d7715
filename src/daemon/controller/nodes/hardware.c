#include "daemon/controller/nodes/hardware.h"

#include "lib/conf/amend.h"
#include "lib/model/hardware.h"

/* As when a card has been sliced anew, or changed for another. */
static bool is_replaced(const FoundGpu *gpu, const Hardware *fresh, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (streq(fresh->gpus[i]->pci, gpu->pci) ||
            (gpu->n_files && fresh->gpus[i]->n_files && streq(fresh->gpus[i]->files[0], gpu->files[0])))
            return true;
    return false;
}

/* The first `count` GPUs know their ways to each other. All else is as it was. */
static void recall_wiring(Hardware *merged, size_t count, const Hardware *old)
{
    for (size_t i = 0; i < merged->n_gpus; i++) {
        FoundGpu *gpu = merged->gpus[i];
        int was = hardware_find_gpu(old, gpu->uuid);
        gpu->n_links = i < count ? MIN(gpu->n_links, count) : 0;
        gpu->n_paths = i < count ? MIN(gpu->n_paths, count) : 0;
        for (size_t j = MIN(gpu->n_links, gpu->n_paths); j < merged->n_gpus; j++) {
            size_t other = (size_t)hardware_find_gpu(old, merged->gpus[j]->uuid);
            const FoundGpu *before = was < 0 ? NULL : old->gpus[was];
            RECORD_APPEND(gpu, links, before && other < before->n_links ? before->links[other] : 0);
            RECORD_APPEND(gpu, paths, before && other < before->n_paths ? before->paths[other] : PATH__UNKNOWN);
        }
    }
}

/* A GPU that has gone keeps its place until the next boot, so that no other takes its index and jobs wait for it. */
static Hardware *merge(const Hardware *old, const Hardware *fresh, bool same_boot)
{
    Hardware *merged = record_clone(fresh);
    size_t count = merged->n_gpus;
    bool remembers = old && streq(old->detect, fresh->detect) && (same_boot || fresh->partial);
    for (size_t i = 0; remembers && i < old->n_gpus && merged->n_gpus < NODE_MAX_GPUS; i++) {
        if (hardware_find_gpu(fresh, old->gpus[i]->uuid) >= 0 || is_replaced(old->gpus[i], fresh, count))
            continue;
        FoundGpu *kept = record_clone(old->gpus[i]);
        kept->absent |= !fresh->partial;
        kept->rank = kept->absent ? UINT32_MAX : kept->rank;
        RECORD_APPEND(merged, gpus, kept);
    }
    if (merged->n_gpus > count)
        recall_wiring(merged, count, old);
    return merged;
}

static bool is_same(const Hardware *a, const Hardware *b)
{
    SCOPED(buf, first);
    SCOPED(buf, second);
    record_pack(&first, a);
    record_pack(&second, b);
    return first.size == second.size && memcmp(buf_text(&first), buf_text(&second), first.size) == 0;
}

void node_apply_hardware(struct cluster *cluster, const NodeStatus *status, struct buf *notes)
{
    SCOPED(problems, problems);
    int index = cluster_find_node(cluster, status->name);
    buf_resize(notes, 0);
    if (index < 0 || cluster->emulated || !status->hardware)
        return;
    conf_apply_hardware(cluster, &cluster->nodes.items[index], status->hardware, &problems);
    problems_format(notes, &problems);
}

bool node_take_hardware(struct controller *controller, struct live_node *node, const Hardware *fresh)
{
    if (fresh->n_gpus > NODE_MAX_GPUS || !fresh->detected)
        return false;
    Hardware *merged = merge(node->status->hardware, fresh, !node->rebooted);
    if (!fresh->partial)
        node->rebooted = false;
    if (node->status->hardware && is_same(node->status->hardware, merged)) {
        record_free(merged);
        return false;
    }
    record_free(node->status->hardware);
    node->status->hardware = merged;
    node_store(controller, node);
    return true;
}
