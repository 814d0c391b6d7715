#include "daemon/controller/jobs/het_members.h"

#include "daemon/controller/tables/jobs.h"

void het_members_describe(const struct controller *controller, Allocation *allocation, struct arena *arena)
{
    const Job *first = allocation->job;
    if (first->het_id != first->id)
        return;
    allocation->components = ARENA_NEW(arena, JobInfo *, first->het_size);
    for (uint32_t i = 0; i < first->het_size; i++) {
        const struct job *member = job_find(controller, first->het_id + i);
        if (!member || !member->record->n_node_allocs)
            continue;
        JobInfo *info = allocation->components[allocation->n_components++] = ARENA_NEW(arena, JobInfo, 1);
        job_info__init(info);
        info->job = member->record;
        info->spec = member->spec->record;
    }
}

uint32_t het_members_next_step(const struct controller *controller, const struct job *job)
{
    uint32_t next = job->record->next_step;
    for (uint32_t i = 0; i < job->record->het_size; i++) {
        const struct job *member = job_find(controller, job->record->het_id + i);
        if (member)
            next = MAX(next, member->record->next_step);
    }
    return next;
}

void het_members_use_step(struct controller *controller, struct job *job, uint32_t step_id)
{
    job->record->next_step = step_id + 1;
    /* The first keeps the count too, since this one may end and leave memory before it. */
    struct job *first = job->record->het_id ? job_find(controller, job->record->het_id) : NULL;
    if (first && first != job && first->run) {
        first->record->next_step = step_id + 1;
        job_touch(controller, first);
    }
}
