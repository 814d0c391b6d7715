/* Which GPUs can take jobs, from what each node's probe says and what has been drained. */
#include "daemon/controller/internal.h"
#include "lib/base/ranges.h"

/* A driver that is slow under load must not be taken for one that has hung. */
enum { DEADLINE_TIMEOUTS = 3 };

uint32_t probe_deadline_s(const struct cluster *cluster)
{
    return DEADLINE_TIMEOUTS * MAX(1, MIN(cluster->settings.message_timeout_s, UINT16_MAX));
}

static void fill_setup(const struct controller *controller, size_t index, struct arena *arena, NodeSetup *setup)
{
    const struct node *node = &controller->cluster->nodes.items[index];
    NodeStatus status = node_status_now(controller, index);
    setup->emulated = controller->cluster->emulated;
    setup->detect = (char *)node->detect;
    setup->sample_period_s = controller->cluster->settings.sample_period_s;
    setup->deadline_s = probe_deadline_s(controller->cluster);
    setup->confinement = confinement_of(controller->cluster, node, arena);
    setup->resting = node->gpu_count > 0;
    for (size_t i = 0; i < node->gpu_count; i++)
        setup->resting &= drain_find(controller->nodes[index]->status, node, &node->gpus[i]) >= 0;
    setup->resting |= status.drain || status.down;
    setup->emulated_uuids = ARENA_NEW(arena, char *, node->gpu_count);
    for (size_t i = 0; setup->emulated && i < node->gpu_count; i++)
        setup->emulated_uuids[setup->n_emulated_uuids++] = (char *)node->gpus[i].uuid;
    setup->faulted = ARENA_NEW(arena, char *, status.n_drains);
    for (size_t i = 0; i < status.n_drains; i++)
        if (!*status.drains[i]->user)
            setup->faulted[setup->n_faulted++] = status.drains[i]->uuid;
}

/* A driver makes the files of a card that it has detected when they are first needed. */
static void list_files(const struct node *node, struct words *files)
{
    for (const struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++)
        for (size_t i = 0; !gpu->found && i < gpu->file_count; i++)
            VEC_PUSH(files, gpu->files[i]);
}

void node_send_setup(struct controller *controller, size_t index)
{
    SCOPED(arena, arena);
    SCOPED(words, files);
    SCOPED(buf, frame);
    struct node_state *node = controller->nodes[index];
    NodeSetup setup = NODE_SETUP__INIT;
    if (!node->agent)
        return;
    fill_setup(controller, index, &arena, &setup);
    if (!setup.emulated)
        list_files(&controller->cluster->nodes.items[index], &files);
    RECORD_BORROW(&setup, files, &files);
    frame_put(&frame, MESSAGE(SETUP, setup, &setup));
    if (frame.size == node->setup.size && memcmp(buf_text(&frame), buf_text(&node->setup), frame.size) == 0)
        return;
    buf_resize(&node->setup, 0);
    buf_add(&node->setup, frame.data, frame.size);
    buf_add(peer_outbox(controller, node->agent), frame.data, frame.size);
}

const GpuReading *node_reading(const struct node_state *node, const struct gpu *gpu)
{
    for (size_t i = 0; node->health && *gpu->uuid && i < node->health->n_gpus; i++)
        if (streq(node->health->gpus[i]->uuid, gpu->uuid))
            return node->health->gpus[i];
    return NULL;
}

static bool lacks_file(const struct node_state *node, const char *file)
{
    for (size_t i = 0; node->health && i < node->health->n_missing_files; i++)
        if (streq(node->health->missing_files[i], file))
            return true;
    return false;
}

static const char *why_missing(const struct node_state *node, const struct gpu *gpu, struct arena *arena)
{
    for (size_t i = 0; i < gpu->file_count; i++)
        if (lacks_file(node, gpu->files[i]))
            return arena_printf(arena, "%s is missing", gpu->files[i]);
    return !gpu->missing ? NULL : gpu->found ? "it has vanished" : "it is in the config, but is not detected";
}

struct gpu_condition gpu_condition(const struct controller *controller, size_t index, const struct gpu *gpu,
                                   struct arena *arena)
{
    const struct node_state *node = controller->nodes[index];
    const GpuReading *reading = node_reading(node, gpu);
    const char *missing = why_missing(node, gpu, arena);
    int drain = drain_find(node->status, &controller->cluster->nodes.items[index], gpu);
    bool unsure = gpu->found ? !reading : node->status->hardware && node->status->hardware->partial;
    if (drain >= 0)
        return (struct gpu_condition){GPU_INFO__STATE__drained, node->status->drains[drain]->reason};
    uint32_t stuck = stuck_on_gpu(node, &controller->cluster->nodes.items[index], gpu);
    if (stuck)
        return (struct gpu_condition){GPU_INFO__STATE__busy,
                                      arena_printf(arena, "job %u has left processes that cannot be killed", stuck)};
    if (missing)
        return (struct gpu_condition){GPU_INFO__STATE__missing, missing};
    if (node->health && !controller->cluster->emulated && unsure)
        return (struct gpu_condition){GPU_INFO__STATE__unresponsive, "its driver does not answer"};
    if (reading && *reading->wear)
        return (struct gpu_condition){GPU_INFO__STATE__drained, reading->wear};
    if (reading && *reading->trouble)
        return (struct gpu_condition){GPU_INFO__STATE__unresponsive, reading->trouble};
    if (reading && reading->n_strays && controller->cluster->settings.gpu_strays == STRAYS_AVOID)
        return (struct gpu_condition){GPU_INFO__STATE__busy, "a process outside any job is on it"};
    return (struct gpu_condition){GPU_INFO__STATE__free, ""};
}

uint64_t node_gpus_out(const struct controller *controller, size_t index)
{
    SCOPED(arena, arena);
    const struct node *node = &controller->cluster->nodes.items[index];
    uint64_t out = 0;
    for (uint32_t i = 0; i < node->gpu_count; i++)
        out |= gpu_condition(controller, index, &node->gpus[i], &arena).state ? BIT(i) : 0;
    return out;
}

void node_describe_gpus_out(const struct controller *controller, size_t index, const char *lead, struct buf *out)
{
    SCOPED(arena, arena);
    EACH_BIT (gpu, controller->nodes[index]->gpus_out) {
        buf_printf(out, "%sGPU %u: ", lead, (uint32_t)gpu);
        buf_puts_printable(
            out, gpu_condition(controller, index, &controller->cluster->nodes.items[index].gpus[gpu], &arena).reason);
    }
}

void node_format_notes(const struct node_state *node, struct buf *out)
{
    SCOPED(arena, arena);
    SCOPED(words, lines);
    buf_puts(out, buf_text(&node->mismatches));
    text_split(&arena, node->health ? node->health->notes : "", "\n", &lines);
    VEC_EACH (line, &lines) {
        buf_printf(out, "%s: ", node->status->name);
        buf_puts_printable(out, *line);
        buf_puts(out, "\n");
    }
}

static const char *find_failure(const struct node_state *node, const Gpu *gpu, struct arena *arena)
{
    int found = hardware_find_gpu(node->status->hardware, gpu->uuid);
    for (size_t i = 0; *gpu->uuid && i < node->health->n_gpus; i++)
        if (streq(node->health->gpus[i]->uuid, gpu->uuid) && *node->health->gpus[i]->fault)
            return node->health->gpus[i]->fault;
    if (lacks_file(node, gpu->file))
        return arena_printf(arena, "%s is missing", gpu->file);
    return found >= 0 && node->status->hardware->gpus[found]->absent ? "it has vanished" : NULL;
}

static void stop_if_failed(struct controller *controller, const struct node_state *node, struct job *job)
{
    SCOPED(arena, arena);
    size_t index = (size_t)job_share_on(job, node->status->name);
    const NodeAlloc *node_alloc = job->record->node_allocs[index];
    for (size_t i = 0; i < node_alloc->n_gpus && job_is_active(job->record); i++) {
        const char *failure = find_failure(node, node_alloc->gpus[i], &arena);
        if (!failure)
            continue;
        job->record->gpu_fault = true;
        job_lose_share(
            controller, job, index, false,
            arena_printf(&arena, "on %s, GPU %u failed: %s", node_alloc->node, node_alloc->gpus[i]->index, failure));
    }
}

bool handle_health(const struct call *call)
{
    struct controller *controller = call->controller;
    struct node_state *node = call->peer->node;
    NodeHealth health = *call->message->health;
    const Hardware *hardware = health.hardware;
    health.hardware = NULL;
    record_free(node->health);
    node->health = record_clone(&health);
    if (hardware && !controller->cluster->emulated)
        node_take_hardware(controller, node, hardware);
    for (size_t i = 0; i < health.n_gpus; i++)
        if (*health.gpus[i]->fault && *health.gpus[i]->uuid)
            drain_add(controller, node, health.gpus[i]->uuid, 0, health.gpus[i]->fault, "");
    VEC_EACH (job, &node->jobs)
        stop_if_failed(controller, node, *job);
    node_refresh(controller, node);
    peers_note_news(controller, 0);
    return true;
}
