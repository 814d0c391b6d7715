#include "cmd/common/measure.h"

#include <unistd.h>

#include "lib/client/supervisor.h"

static void add_to(Usage **total, const Usage *part, struct arena *arena)
{
    if (!*total) {
        *total = ARENA_NEW(arena, Usage, 1);
        usage__init(*total);
    }
    usage_add(*total, part);
}

static void take_measures(const JobInfo *info, size_t index, const Measured *measured, struct arena *arena)
{
    const NodeAlloc *node_alloc = info->job->node_allocs[index];
    for (size_t i = 0; i < MIN(node_alloc->n_gpus, measured->n_gpus); i++)
        node_alloc->gpus[i]->use = measured->gpus[i];
    for (Step **step = measured->steps; step && step < measured->steps + measured->n_steps; step++) {
        if ((*step)->id == STEP_BATCH && index == 0)
            add_to(&info->job->batch_usage, (*step)->usage, arena);
        for (size_t i = 0; i < info->n_steps; i++)
            if (info->steps[i]->id == (*step)->id)
                add_to(&info->steps[i]->usage, (*step)->usage, arena);
    }
}

static bool measure(struct client *client, const JobInfo *info, int wait_ms, struct error *err)
{
    const Job *job = info->job;
    if (geteuid() != 0 && geteuid() != info->spec->uid)
        return REFUSE(err, ERR_ACCESS_DENIED, "job %u belongs to %s", job->id, info->spec->user);
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        SCOPED(channel, channel);
        if (job->node_allocs[i]->ended)
            continue;
        bool is_there = supervisor_connect(client->state, job, job->node_allocs[i]->node, &channel, err);
        if (!is_there && job->starting) /* so it has used nothing there */
            continue;
        if (!is_there)
            return false;
        channel_send(&channel, EMPTY_MESSAGE(MEASURE, measure));
        const Message *answer = channel_receive(&channel, &client->arena, wait_ms);
        if (!answer || answer->body_case != MESSAGE__BODY_MEASURED)
            return FAIL(err, "job %u does not answer on %s", job->id, job->node_allocs[i]->node);
        take_measures(info, i, answer->measured, &client->arena);
    }
    return true;
}

bool job_measure(struct client *client, const JobInfo *info, struct error *err)
{
    return measure(client, info, MEASURE_PATIENT_MS, err);
}

/* The history does not say whether a job has reached its nodes; the queue does. */
bool job_measure_from_history(struct client *client, const JobInfo *info, int wait_ms, struct error *err)
{
    SCOPED(job_listing, queue);
    JobRef ref = JOB_REF__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    ListJobs request = LIST_JOBS__INIT;
    ref.id = info->job->id;
    ref.whole_het = CHOICE__NO;
    filter.jobs = (JobRef *[]){&ref};
    filter.n_jobs = 1;
    request.filter = &filter;
    if (!client_list(client, MESSAGE(LIST_JOBS, list_jobs, &request), &queue, err))
        return false;
    VEC_EACH (queued, &queue.jobs)
        if ((*queued)->job->id == info->job->id)
            info->job->starting = (*queued)->job->starting;
    return measure(client, info, wait_ms, err);
}
