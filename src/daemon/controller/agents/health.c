#include "daemon/controller/agents/health.h"

#include "daemon/controller/config/replace.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/nodes/emulated_readings.h"
#include "daemon/controller/nodes/gpu_drains.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/hardware.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/restart.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"

static void stop_if_failed(struct controller *controller, const struct live_node *node, struct job *job)
{
    SCOPED(arena, arena);
    size_t index = node_index_in(node, job);
    const NodeAlloc *node_alloc = job->record->node_allocs[index];
    for (size_t i = 0; i < node_alloc->n_gpus && job_is_active(job->record); i++) {
        const char *failure = gpu_find_failure(node, node_alloc->gpus[i], &arena);
        if (!failure)
            continue;
        job->record->gpu_fault = true;
        job_lose_node(
            controller, job, index, false,
            arena_printf(&arena, "on %s, GPU %u failed: %s", node_alloc->node, node_alloc->gpus[i]->index, failure));
    }
}

bool handle_health(const struct call *call)
{
    struct controller *controller = call->controller;
    struct live_node *node = call->peer->node;
    NodeHealth health = *call->message->health;
    const Hardware *hardware = health.hardware;
    health.hardware = NULL;
    record_free(node->health);
    node->health = record_clone(&health);
    if (controller->cluster->emulated)
        emulated_readings_complete(node);
    if (hardware && !controller->cluster->emulated && node_take_hardware(controller, node, hardware))
        cluster_take_hardware(controller, node);
    for (size_t i = 0; i < health.n_gpus; i++)
        if (*health.gpus[i]->fault && *health.gpus[i]->uuid)
            gpu_drain_add(controller, node, health.gpus[i]->uuid, 0, health.gpus[i]->fault, "");
    VEC_EACH (job, &node->jobs)
        stop_if_failed(controller, node, *job);
    node_follow_restart(controller, node);
    node_refresh(controller, node);
    parked_note_news(controller, NEWS_OF_NODES);
    return true;
}
