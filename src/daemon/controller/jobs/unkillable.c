/* Jobs with processes that SIGKILL does not end, as on a file system that has hung.
 *
 * The node is drained, and the job ends without them. Its GPUs there stay out of service, even on a node that has been
 * resumed, until the processes have gone. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"

enum { MAX_STUCK_RUNS = 1024, LONGEST_CAUSE = 512 };

static int find_stuck(const NodeStatus *status, uint32_t job_id, uint32_t attempt)
{
    for (size_t i = 0; i < status->n_stuck; i++)
        if (status->stuck[i]->job_id == job_id && status->stuck[i]->attempt == attempt)
            return (int)i;
    return -1;
}

bool stuck_is_known(const struct node_state *node, const Attempt *attempt)
{
    return find_stuck(node->status, attempt->job_id, attempt->number) >= 0;
}

bool stuck_holds_node(const struct node_state *node)
{
    for (size_t i = 0; i < node->status->n_stuck; i++)
        if (!node->status->stuck[i]->node_alloc)
            return true;
    return false;
}

uint32_t stuck_on_gpu(const struct node_state *node, const struct node *declared, const struct gpu *gpu)
{
    for (size_t i = 0; i < node->status->n_stuck; i++) {
        const NodeAlloc *node_alloc = node->status->stuck[i]->node_alloc;
        for (size_t j = 0; node_alloc && j < node_alloc->n_gpus; j++)
            if (node_gpu_bit(declared, node_alloc->gpus[j]) == BIT(gpu - declared->gpus))
                return node->status->stuck[i]->job_id;
    }
    return 0;
}

void stuck_forget(struct controller *controller, struct node_state *node, const Attempt *attempt)
{
    NodeStatus *status = node->status;
    int index = find_stuck(status, attempt->job_id, attempt->number);
    if (index < 0)
        return;
    log_line("the last process of job %u on %s has gone", attempt->job_id, status->name);
    record_free(status->stuck[index]);
    status->stuck[index] = status->stuck[--status->n_stuck];
    batch_put_node(&controller->batch, status);
    node_refresh(controller, node);
}

/* `share` is NULL if it is not known what the run had. */
static void remember(struct controller *controller, struct node_state *node, const Attempt *attempt,
                     const NodeAlloc *node_alloc)
{
    StuckRun *run = record_new(&stuck_run__descriptor);
    run->job_id = attempt->job_id;
    run->attempt = attempt->number;
    run->node_alloc = node_alloc ? record_clone(node_alloc) : NULL;
    RECORD_APPEND(node->status, stuck, run);
    batch_put_node(&controller->batch, node->status);
    node_drop_stale(controller, node, attempt);
    node_refresh(controller, node);
}

bool handle_stuck(const struct call *call)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    struct node_state *node = call->peer->node;
    const Stuck *stuck = call->message->stuck;
    Attempt attempt = attempt_of(stuck->job_id, stuck->attempt);
    size_t node_index;
    struct job *job = node_find_run(controller, node, &attempt, &node_index);
    bool is_known = job || node_has_stale(node, &attempt);
    if (!is_known || !*stuck->cause || stuck_is_known(node, &attempt) || node->status->n_stuck >= MAX_STUCK_RUNS)
        return true;

    const char *cause = arena_printf(&arena, "%.*s", LONGEST_CAUSE, stuck->cause);
    log_line("job %u cannot be killed on %s: %s", stuck->job_id, node->status->name, cause);
    node_drain(controller, node, arena_printf(&arena, "Kill task failed (JobId=%u)", stuck->job_id));
    if (job && job_is_active(job->record) && !stuck->whole_job)
        return true;
    remember(controller, node, &attempt, job ? job->record->node_allocs[node_index] : NULL);
    peers_note_news(controller, 0);
    if (job) {
        record_set_text(&job->record->left_behind, arena_printf(&arena, "on %s, %s", node->status->name, cause));
        job_lose_share(controller, job, node_index, true, cause);
    }
    return true;
}
