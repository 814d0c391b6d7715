#include "daemon/controller/jobs/run.h"

#include <assert.h>

#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_state.h"

void run_begin(struct controller *controller, struct job *job)
{
    assert(!job->run && job->record->n_node_allocs);
    job->run = xcalloc(1, sizeof(*job->run));
    job->run->nodes = xcalloc(job->record->n_node_allocs, sizeof(struct run_node));
    throttle_admit(job);
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        struct live_node *node = node_of_job(controller, job, i);
        if (node && !job->record->node_allocs[i]->ended)
            VEC_PUSH(&node->jobs, job);
    }
}

void run_leave_node(struct controller *controller, struct job *job, size_t node_index)
{
    struct live_node *node = node_of_job(controller, job, node_index);
    job->record->node_allocs[node_index]->ended = true;
    if (node)
        VEC_DROP(&node->jobs, job);
    job_touch(controller, job);
}

bool run_has_left_all_nodes(const struct job *job)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (!job->record->node_allocs[i]->ended)
            return false;
    return true;
}

struct job *run_find_on(const struct controller *controller, const struct live_node *node, const Attempt *attempt,
                        size_t *node_index)
{
    struct job *job = job_find(controller, attempt->job_id);
    if (!job || !job->run || job->record->attempt != attempt->number)
        return NULL;
    int index = job_index_of_node(job, node->status->name);
    if (index < 0 || job->record->node_allocs[index]->ended)
        return NULL;
    *node_index = (size_t)index;
    return job;
}

static bool is_awaited(const struct job *job, size_t node_index)
{
    return !job->run->nodes[node_index].is_ready && !job->record->node_allocs[node_index]->ended;
}

bool job_is_ready(const struct job *job)
{
    if (job_phase(job->record) != JOB_RUNNING)
        return false;
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (is_awaited(job, i))
            return false;
    return true;
}

bool job_is_starting(const struct controller *controller, const struct job *job)
{
    if (!job_is_active(job->record))
        return false;
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        if (!is_awaited(job, i))
            continue;
        const struct live_node *node = node_of_job(controller, job, i);
        if (job->run->nodes[i].launch_serial || (node && node->agent))
            return true;
    }
    return job->record->preparing;
}

void job_start_script_if_ready(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    if (!record->awaits_nodes || !job_is_active(record))
        return;
    /* From the last, since the first nodes are the first to be ready. */
    for (size_t i = record->n_node_allocs - 1; i > 0; i--)
        if (is_awaited(job, i))
            return;
    record->awaits_nodes = false;
    job_touch(controller, job);
    order_control(controller, job, 0);
}
