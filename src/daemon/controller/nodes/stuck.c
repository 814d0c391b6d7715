#include "daemon/controller/nodes/stuck.h"

#include "lib/base/bits.h"
#include "lib/base/log.h"

static int find_stuck(const NodeStatus *status, uint32_t job_id, uint32_t attempt)
{
    for (size_t i = 0; i < status->n_stuck; i++)
        if (status->stuck[i]->job_id == job_id && status->stuck[i]->attempt == attempt)
            return (int)i;
    return -1;
}

bool stuck_is_known(const struct live_node *node, const Attempt *attempt)
{
    return find_stuck(node->status, attempt->job_id, attempt->number) >= 0;
}

bool stuck_holds_node(const struct live_node *node)
{
    for (size_t i = 0; i < node->status->n_stuck; i++)
        if (!node->status->stuck[i]->node_alloc)
            return true;
    return false;
}

uint32_t stuck_on_gpu(const struct live_node *node, const struct node *declared, const struct gpu *gpu)
{
    for (size_t i = 0; i < node->status->n_stuck; i++) {
        const NodeAlloc *node_alloc = node->status->stuck[i]->node_alloc;
        for (size_t j = 0; node_alloc && j < node_alloc->n_gpus; j++)
            if (node_gpu_bit(declared, node_alloc->gpus[j]) == BIT(gpu - declared->gpus))
                return node->status->stuck[i]->job_id;
    }
    return 0;
}

void stuck_add(struct controller *controller, struct live_node *node, const Attempt *attempt, const NodeAlloc *had)
{
    StuckRun *run = record_new(&stuck_run__descriptor);
    run->job_id = attempt->job_id;
    run->attempt = attempt->number;
    run->node_alloc = had ? record_clone(had) : NULL;
    RECORD_APPEND(node->status, stuck, run);
    node_store(controller, node);
}

bool stuck_forget(struct controller *controller, struct live_node *node, const Attempt *attempt)
{
    NodeStatus *status = node->status;
    int index = find_stuck(status, attempt->job_id, attempt->number);
    if (index < 0)
        return false;
    log_line("the last process of job %u on %s has gone", attempt->job_id, status->name);
    record_free(status->stuck[index]);
    status->stuck[index] = status->stuck[--status->n_stuck];
    node_store(controller, node);
    return true;
}
