#include "daemon/controller/admin/drain_gpus.h"

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/nodes/gpu_drains.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/bits.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/model/xids.h"
#include "lib/wire/channel.h"
#include "lib/wire/features.h"

enum { LONGEST_REASON = 1024 };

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
        if (gpus)
            found = true;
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
    const struct live_node *node = node_at(controller, index);
    const struct gpu *gpu = &controller->cluster->nodes.items[index].gpus[number];
    SCOPED(arena, arena);
    if (change->drain) {
        gpu_drain_add(controller, node, gpu->uuid, gpu->visible, change->reason,
                      user_cache_name(controller->users, call->caller->uid));
        if (node_gpus_held(controller, node) & BIT(number))
            buf_printf(notes, "%s:%u takes no new job; what runs on it goes on\n", node->status->name, number);
        return;
    }
    for (int drain; (drain = gpu_drain_find(node->status, &controller->cluster->nodes.items[index], gpu)) >= 0;)
        gpu_drain_drop(controller, node, drain);
    struct gpu_condition condition = gpu_condition(controller, node, gpu, &arena);
    if (condition.state && !gpu_is_unwatched(node, gpu))
        buf_printf(notes, "%s:%u stays out of service while this lasts: %s\n", node->status->name, number,
                   condition.reason);
}

/* The error comes back from the node as a driver's would, and the caller waits until it has drained the GPU. Until then
 * it is sent again at each word from a node, in case the probe has lost it. */
static bool emulate_xid(const struct call *call, size_t index, uint32_t number)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    const struct live_node *node = node_at(controller, index);
    const struct node *declared = &controller->cluster->nodes.items[index];
    int drain = gpu_drain_find(node->status, declared, &declared->gpus[number]);
    if (drain >= 0 && !*node->status->drains[drain]->user) {
        call_done(call,
                  arena_printf(&arena, "%s:%u is drained for %s; `berth resume %s:%u` brings it back\n", declared->name,
                               number, node->status->drains[drain]->reason, declared->name, number));
        return true;
    }
    if (!node_has_feature(node, FEATURE_EMULATED_WORK))
        return FAIL(call->err, "the agent of %s is not running, or is of an earlier release", declared->name);

    EmulatedXid error = EMULATED_XID__INIT;
    error.uuid = (char *)declared->gpus[number].uuid;
    error.xid = call->message->change_gpus->xid;
    peer_send(controller, node->agent, MESSAGE(EMULATED_XID, emulated_xid, &error));
    if (xid_rule(error.xid, controller->cluster->settings.gpu_xids).effect >= XID_FAULT)
        call_park(call, NEWS_OF_NODES);
    else
        call_done(call, arena_printf(&arena, "Xid %u is not a fault by itself; GpuXids=+%u makes it one\n", error.xid,
                                     error.xid));
    return true;
}

static bool emulate_xid_on_chosen(const struct call *call, const uint64_t *chosen)
{
    size_t count = 0, index = 0;
    for (size_t i = 0; i < nodes_count(call->controller); i++) {
        count += count_bits(chosen[i]);
        index = chosen[i] ? i : index;
    }
    if (count != 1)
        return FAIL(call->err, "name one GPU, as NODE:INDEX");
    return emulate_xid(call, index, (uint32_t)lowest_bit(chosen[index]));
}

bool validate_change_gpus(const struct call *call)
{
    const ChangeGpus *change = call->message->change_gpus;
    if (change->drain && (!*change->reason || strlen(change->reason) > LONGEST_REASON))
        return FAIL(call->err, "give a --reason, of at most %d bytes", LONGEST_REASON);
    if (change->xid && !call->controller->cluster->emulated)
        return FAIL_HINTED(call->err, "this cluster's GPUs are real, so no fault can be emulated",
                           "`berth drain` takes a GPU out of service");
    if (change->xid > HIGHEST_XID)
        return FAIL(call->err, "an Xid is a number from 1 to %d", HIGHEST_XID);
    return true;
}

bool handle_change_gpus(const struct call *call)
{
    struct controller *controller = call->controller;
    const ChangeGpus *change = call->message->change_gpus;
    SCOPED(arena, arena);
    SCOPED(buf, notes);
    uint64_t *chosen = ARENA_NEW(&arena, uint64_t, controller->cluster->nodes.count);

    for (size_t i = 0; i < change->n_gpus; i++)
        if (!choose(controller->cluster, change->gpus[i], chosen, call->err))
            return false;
    if (change->xid)
        return emulate_xid_on_chosen(call, chosen);
    for (size_t i = 0; i < nodes_count(controller); i++) {
        EACH_BIT (gpu, chosen[i])
            change_gpu(call, i, (uint32_t)gpu, &notes);
        if (chosen[i])
            node_refresh(controller, node_at(controller, i));
    }
    call_done(call, buf_text(&notes));
    return true;
}
