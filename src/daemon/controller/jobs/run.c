#include "daemon/controller/jobs/run.h"

#include <assert.h>

#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_state.h"
#include "lib/wire/features.h"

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
    if (node && !node->jobs.count)
        node_note_idle(controller, node);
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

/* From the last, since the first nodes are the first to be ready. */
static bool awaits_any_from(const struct job *job, size_t first_index)
{
    for (size_t i = job->record->n_node_allocs; job_is_active(job->record) && i > first_index; i--)
        if (is_awaited(job, i - 1))
            return true;
    return false;
}

bool job_is_wholly_ready(const struct job *job)
{
    EACH_OF_HET (component, job)
        if (component != job && awaits_any_from(component, 0))
            return false;
    return job_is_ready(job);
}

static void start_script_if_ready(struct controller *controller, struct job *leader)
{
    if (!leader->record->awaits_nodes || !job_is_active(leader->record))
        return;
    EACH_OF_HET (component, leader)
        if (awaits_any_from(component, component == leader))
            return;
    leader->record->awaits_nodes = false;
    job_touch(controller, leader);
    order_control(controller, leader, 0);
}

void job_note_readiness(struct controller *controller, struct job *job)
{
    start_script_if_ready(controller, job_leader(job));
    parked_note_news(controller, job->record->id);
    if (job_is_follower(job->record))
        parked_note_news(controller, job->record->het_id);
}

bool run_takes_changes_on(const struct controller *controller, const struct job *job, size_t node_index,
                          struct error *err)
{
    const struct live_node *node = node_of_job(controller, job, node_index);
    if (!node || job->record->node_allocs[node_index]->ended)
        return true;
    if (node->agent && !node_has_feature(node, FEATURE_LIVE_CHANGES))
        return REFUSE(err, ERR_NEWER_RELEASE_NEEDED, "upgrade %s", node->status->name);
    if (job->run->nodes[node_index].is_unchangeable)
        return REFUSE(err, ERR_NEWER_RELEASE_NEEDED, "an earlier release started it on %s", node->status->name);
    return true;
}
