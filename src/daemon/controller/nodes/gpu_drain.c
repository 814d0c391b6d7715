/* Taking single GPUs out of service, and putting them back. */
#include "daemon/controller/internal.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"

enum { LONGEST_REASON = 1024 };

static int find_own(const NodeStatus *status, const char *uuid, uint32_t number)
{
    for (size_t i = 0; i < status->n_drains; i++)
        if (*status->drains[i]->uuid ? streq(status->drains[i]->uuid, uuid) : status->drains[i]->number == number)
            return (int)i;
    return -1;
}

static uint64_t gpus_with_uuid(const struct node *node, const char *uuid)
{
    uint64_t gpus = 0;
    for (uint32_t i = 0; *uuid && i < node->gpu_count; i++)
        gpus |= strcaseeq(node->gpus[i].uuid, uuid) ? BIT(i) : 0;
    return gpus;
}

/* When a card is sliced anew, its drains pass to all that takes their place. */
int drain_find(const NodeStatus *status, const struct node *node, const struct gpu *gpu)
{
    int index = find_own(status, gpu->uuid, gpu->visible);
    for (size_t i = 0; index < 0 && *gpu->card && i < status->n_drains; i++)
        if (streq(status->drains[i]->card, gpu->card) && !gpus_with_uuid(node, status->drains[i]->uuid))
            index = (int)i;
    return index;
}

static void drain_drop(struct controller *controller, const struct node_state *node, int index)
{
    NodeStatus *status = node->status;
    if (index < 0)
        return;
    record_free(status->drains[index]);
    status->drains[index] = status->drains[--status->n_drains];
    batch_put_node(&controller->batch, status);
}

void drain_add(struct controller *controller, const struct node_state *node, const char *uuid, uint32_t number,
               const char *reason, const char *user)
{
    int known = find_own(node->status, uuid, *uuid ? UINT32_MAX : number),
        found = hardware_find_gpu(node->status->hardware, uuid);
    if (known >= 0 && !*user && !*node->status->drains[known]->user)
        return;
    drain_drop(controller, node, known);
    GpuDrain *drain = record_new(&gpu_drain__descriptor);
    record_set_text(&drain->uuid, uuid);
    record_set_text(&drain->card, found < 0 ? uuid : text_or(node->status->hardware->gpus[found]->parent, uuid));
    record_set_text(&drain->reason, reason);
    record_set_text(&drain->user, user);
    drain->number = number;
    drain->time = now_s(controller);
    RECORD_APPEND(node->status, drains, drain);
    batch_put_node(&controller->batch, node->status);
}

static bool choose_on(const struct node *node, const char *text, uint64_t *chosen, struct error *err)
{
    SCOPED(numbers, indexes);
    uint64_t gpus = gpus_with_uuid(node, text);
    bool ok = gpus || (node->gpu_count && ranges_parse(text, node->gpu_count - 1, &indexes));
    VEC_EACH (index, &indexes)
        gpus |= BIT(*index);
    *chosen |= gpus;
    if (ok)
        return true;
    error_set(err, "%s has no GPU %s", node->name, text);
    if (node->gpu_count)
        error_hint(err, "give an index from 0 to %u or a UUID, as `berth gpus --long` lists them", node->gpu_count - 1);
    return false;
}

/* `chosen` has an entry for each node. */
static bool choose(const struct cluster *cluster, const char *text, uint64_t *chosen, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const char *colon = strchr(text, ':');
    bool found = false;
    for (size_t i = 0; i < cluster->nodes.count; i++) {
        uint64_t gpus = gpus_with_uuid(&cluster->nodes.items[i], text);
        chosen[i] |= gpus;
        found |= gpus != 0;
    }
    if (found)
        return true;
    if (!colon || colon == text || !colon[1]) {
        error_set(err, "\"%s\" names no GPU", text);
        error_hint(err, "write NODE:INDEX or NODE:UUID; for a whole node, use `scontrol update`");
        return false;
    }
    if (!hostlist_expand(&arena, arena_copy(&arena, text, (size_t)(colon - text)), &names, err))
        return false;
    VEC_EACH (name, &names) {
        int index = cluster_find_node(cluster, *name);
        if (index < 0)
            return FAIL(err, "there is no node %s", *name);
        if (!choose_on(&cluster->nodes.items[index], colon + 1, &chosen[index], err))
            return false;
    }
    return true;
}

static void change_gpu(const struct call *call, size_t index, uint32_t number, struct buf *notes)
{
    struct controller *controller = call->controller;
    const ChangeGpus *change = call->message->change_gpus;
    const struct node_state *node = controller->nodes[index];
    const struct gpu *gpu = &controller->cluster->nodes.items[index].gpus[number];
    SCOPED(arena, arena);
    if (change->drain) {
        drain_add(controller, node, gpu->uuid, gpu->visible, change->reason,
                  directory_user(controller->directory, call->peer->uid));
        if (node_gpus_held(controller, index) & BIT(number))
            buf_printf(notes, "%s:%u takes no new job; what runs on it goes on\n", node->status->name, number);
        return;
    }
    for (int drain; (drain = drain_find(node->status, &controller->cluster->nodes.items[index], gpu)) >= 0;)
        drain_drop(controller, node, drain);
    struct gpu_condition condition = gpu_condition(controller, index, gpu, &arena);
    if (condition.state)
        buf_printf(notes, "%s:%u stays out of service while this lasts: %s\n", node->status->name, number,
                   condition.reason);
}

bool handle_change_gpus(const struct call *call)
{
    struct controller *controller = call->controller;
    const ChangeGpus *change = call->message->change_gpus;
    SCOPED(arena, arena);
    SCOPED(buf, notes);
    uint64_t *chosen = ARENA_NEW(&arena, uint64_t, controller->cluster->nodes.count);
    if (change->drain && (!*change->reason || strlen(change->reason) > LONGEST_REASON))
        return FAIL(call->err, "give a --reason, of at most %d bytes", LONGEST_REASON);
    for (size_t i = 0; i < change->n_gpus; i++)
        if (!choose(controller->cluster, change->gpus[i], chosen, call->err))
            return false;
    for (size_t i = 0; i < controller->cluster->nodes.count; i++) {
        EACH_BIT (gpu, chosen[i])
            change_gpu(call, i, (uint32_t)gpu, &notes);
        if (chosen[i])
            node_refresh(controller, controller->nodes[i]);
    }
    peer_send_done(controller, call->peer, buf_text(&notes));
    return true;
}
