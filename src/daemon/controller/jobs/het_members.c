#include "daemon/controller/jobs/het_members.h"

void het_members_describe(const struct job *job, Allocation *allocation, struct arena *arena)
{
    if (job->record->het_id != job->record->id)
        return;
    allocation->components = ARENA_NEW(arena, JobInfo *, job->record->het_size);
    EACH_OF_HET (member, job) {
        if (!member->record->n_node_allocs)
            continue;
        JobInfo *info = allocation->components[allocation->n_components++] = ARENA_NEW(arena, JobInfo, 1);
        job_info__init(info);
        info->job = member->record;
        info->spec = member->spec->record;
    }
}

uint32_t het_members_next_step(const struct job *job)
{
    uint32_t next = 0;
    EACH_OF_HET (member, job)
        next = MAX(next, member->record->next_step);
    return next;
}
