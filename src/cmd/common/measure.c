#include "cmd/common/measure.h"

#include <unistd.h>

#include "lib/client/supervisor.h"

enum { MEASURE_WAIT_MS = 60000 };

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

bool job_measure(struct client *client, const JobInfo *info, struct error *err)
{
    return job_measure_within(client, info, MEASURE_WAIT_MS, err);
}

bool job_measure_within(struct client *client, const JobInfo *info, int wait_ms, struct error *err)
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
