#include "daemon/controller/nodes/setup.h"

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/nodes/gpu_drains.h"
#include "daemon/controller/nodes/status.h"
#include "lib/base/bits.h"
#include "lib/wire/channel.h"

/* A driver that is slow under load must not be taken for one that has hung. */
enum { DEADLINE_TIMEOUTS = 3 };

uint32_t probe_deadline_s(const struct cluster *cluster)
{
    return DEADLINE_TIMEOUTS * MAX(1, MIN(cluster->settings.message_timeout_s, UINT16_MAX));
}

Confinement *confinement_of(const struct cluster *cluster, const struct node *node, struct arena *arena)
{
    const struct confinement *site = &cluster->settings.confinement;
    if (cluster->emulated)
        return NULL;
    Confinement *wanted = ARENA_NEW(arena, Confinement, 1);
    confinement__init(wanted);
    wanted->cgroups = !site->no_cgroups;
    wanted->devices = site->devices && node->gpu_count;
    wanted->other_devices = site->devices;
    wanted->gpu_memory = site->device_memory;
    wanted->imex_channels = cluster->settings.imex;
    if (cluster->settings.track_memory)
        wanted->node_mb = node->mem_mb - MIN(node->mem_mb, node->mem_spec_mb);
    wanted->cores = site->cores;
    wanted->ram = site->ram;
    wanted->swap = site->swap;
    wanted->bind = cluster->settings.binds_tasks;
    wanted->oom_kill_step = cluster->settings.oom_kill_step;
    wanted->ram_percent = site->ram_percent;
    wanted->swap_percent = site->swap_percent;
    wanted->least_ram_mb = site->least_ram_mb;
    wanted->max_ram_mb = (uint64_t)((double)node->mem_mb * site->max_ram_percent / 100);
    wanted->max_total_mb = wanted->max_ram_mb + (uint64_t)((double)node->mem_mb * site->max_swap_percent / 100);
    if (site->swappiness != UNLIMITED)
        wanted->swapping_case = CONFINEMENT__SWAPPING_SWAPPINESS;
    wanted->swappiness = site->swappiness;
    return wanted;
}

/* Someone may then want the driver to themselves. */
static bool is_wholly_drained(const struct controller *controller, const struct live_node *node)
{
    const struct node *declared = node_declared(controller, node);
    if (!node_state_is_in_service(node_state_of(controller, node)))
        return true;
    for (size_t i = 0; i < declared->gpu_count; i++)
        if (gpu_drain_find(node->status, declared, &declared->gpus[i]) < 0)
            return false;
    return declared->gpu_count > 0;
}

static void list_drained_cards(const struct node *declared, const NodeStatus *status, struct arena *arena,
                               NodeSetup *setup)
{
    uint64_t in_service = 0;
    setup->drained_cards = ARENA_NEW(arena, char *, declared->gpu_count);
    if (!status->n_drains)
        return;
    for (size_t i = 0; i < declared->gpu_count; i++)
        if (gpu_drain_find(status, declared, &declared->gpus[i]) < 0)
            in_service |= BIT(i);
    for (size_t i = 0; i < declared->gpu_count; i++) {
        const char *card = declared->gpus[i].card;
        bool is_drained = *card;
        EACH_BIT (other, in_service)
            is_drained &= !streq(declared->gpus[other].card, card);
        if (is_drained)
            setup->drained_cards[setup->n_drained_cards++] = (char *)card;
    }
}

static void list_dmem_regions(const struct node *declared, struct arena *arena, NodeSetup *setup)
{
    setup->dmem_regions = ARENA_NEW(arena, DmemRegion *, declared->gpu_count);
    for (const struct gpu *gpu = declared->gpus; gpu < declared->gpus + declared->gpu_count; gpu++) {
        const char *name = origin_text(gpu->origins, "DmemRegion");
        if (!*name || !*gpu->uuid)
            continue;
        DmemRegion *region = setup->dmem_regions[setup->n_dmem_regions++] = ARENA_NEW(arena, DmemRegion, 1);
        dmem_region__init(region);
        region->uuid = (char *)gpu->uuid;
        region->name = (char *)name;
    }
}

static void fill_setup(const struct controller *controller, const struct live_node *node, struct arena *arena,
                       NodeSetup *setup)
{
    const struct node *declared = node_declared(controller, node);
    const NodeStatus *status = node->status;
    setup->emulated = controller->cluster->emulated;
    setup->detect = (char *)declared->detect;
    setup->sample_period_s = controller->cluster->settings.sample_period_s;
    setup->deadline_s = probe_deadline_s(controller->cluster);
    setup->confinement = confinement_of(controller->cluster, declared, arena);
    setup->job_namespace = (JobNamespace *)declared->job_namespace;
    setup->resting = is_wholly_drained(controller, node);
    setup->gpu_xids = (char *)controller->cluster->settings.gpu_xids;
    list_drained_cards(declared, status, arena, setup);
    list_dmem_regions(declared, arena, setup);
    setup->emulated_uuids = ARENA_NEW(arena, char *, declared->gpu_count);
    for (size_t i = 0; setup->emulated && i < declared->gpu_count; i++)
        setup->emulated_uuids[setup->n_emulated_uuids++] = (char *)declared->gpus[i].uuid;
    setup->faulted = ARENA_NEW(arena, char *, status->n_drains);
    for (size_t i = 0; i < status->n_drains; i++)
        if (!*status->drains[i]->user)
            setup->faulted[setup->n_faulted++] = status->drains[i]->uuid;
}

/* A driver makes the files of a card that it has detected when they are first needed. */
static void list_files(const struct node *node, struct words *files)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        for (size_t i = 0; !gpu->found && i < gpu->file_count; i++)
            VEC_PUSH(files, gpu->files[i]);
}

void node_send_setup(struct controller *controller, struct live_node *node)
{
    SCOPED(arena, arena);
    SCOPED(words, files);
    SCOPED(buf, frame);
    NodeSetup setup = NODE_SETUP__INIT;
    if (!node->agent)
        return;
    fill_setup(controller, node, &arena, &setup);
    if (!setup.emulated)
        list_files(node_declared(controller, node), &files);
    RECORD_BORROW(&setup, files, &files);
    frame_put(&frame, MESSAGE(SETUP, setup, &setup));
    if (frame.size == node->setup.size && memcmp(buf_text(&frame), buf_text(&node->setup), frame.size) == 0)
        return;
    buf_resize(&node->setup, 0);
    buf_add(&node->setup, frame.data, frame.size);
    buf_add(peer_outbox(controller, node->agent), frame.data, frame.size);
}
