#include "daemon/controller/nodes/gpu_drains.h"

#include "daemon/controller/nodes/hardware.h"
#include "lib/base/bits.h"
#include "lib/model/hardware.h"

static int find_own(const NodeStatus *status, const char *uuid, uint32_t number)
{
    for (size_t i = 0; i < status->n_drains; i++)
        if (*status->drains[i]->uuid ? streq(status->drains[i]->uuid, uuid) : status->drains[i]->number == number)
            return (int)i;
    return -1;
}

uint64_t gpus_with_uuid(const struct node *node, const char *uuid)
{
    uint64_t gpus = 0;
    for (uint32_t i = 0; *uuid && i < node->gpu_count; i++)
        if (strcaseeq(node->gpus[i].uuid, uuid))
            gpus |= BIT(i);
    return gpus;
}

/* When a card is sliced anew, its drains pass to all that takes their place. */
int gpu_drain_find(const NodeStatus *status, const struct node *node, const struct gpu *gpu)
{
    int index = find_own(status, gpu->uuid, gpu->visible);
    for (size_t i = 0; index < 0 && *gpu->card && i < status->n_drains; i++)
        if (streq(status->drains[i]->card, gpu->card) && !gpus_with_uuid(node, status->drains[i]->uuid))
            index = (int)i;
    return index;
}

void gpu_drain_drop(struct controller *controller, const struct live_node *node, int index)
{
    NodeStatus *status = node->status;
    if (index < 0)
        return;
    record_free(status->drains[index]);
    status->drains[index] = status->drains[--status->n_drains];
    node_store(controller, node);
}

void gpu_drain_add(struct controller *controller, const struct live_node *node, const char *uuid, uint32_t number,
                   const char *reason, const char *user)
{
    int known = find_own(node->status, uuid, *uuid ? UINT32_MAX : number);
    int found = hardware_find_gpu(node->status->hardware, uuid);
    if (known >= 0 && !*user && !*node->status->drains[known]->user)
        return;
    gpu_drain_drop(controller, node, known);
    GpuDrain *drain = record_new(&gpu_drain__descriptor);
    record_set_text(&drain->uuid, uuid);
    record_set_text(&drain->card, found < 0 ? uuid : text_or(node->status->hardware->gpus[found]->parent, uuid));
    record_set_text(&drain->reason, reason);
    record_set_text(&drain->user, user);
    drain->number = number;
    drain->time = now_s(controller);
    RECORD_APPEND(node->status, drains, drain);
    node_store(controller, node);
}
