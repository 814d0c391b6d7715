#include "daemon/controller/nodes/emulated_readings.h"

#include "daemon/controller/tables/job.h"
#include "lib/model/tenancy.h"

static void add_idle_job(GpuReading *reading, uint32_t job_id)
{
    for (size_t i = 0; i < reading->n_jobs; i++)
        if (reading->jobs[i]->job_id == job_id)
            return;
    JobReading *job = record_new(&job_reading__descriptor);
    job->job_id = job_id;
    job->timed_case = JOB_READING__TIMED_PERCENT;
    job->sized_case = JOB_READING__SIZED_USED_MB;
    RECORD_APPEND(reading, jobs, job);
}

static void complete_for(const NodeHealth *health, const Job *job, const Gpu *gpu)
{
    for (size_t i = 0; gpu_is_shared(gpu) && i < health->n_gpus; i++)
        if (streq(health->gpus[i]->uuid, gpu->uuid))
            add_idle_job(health->gpus[i], job->id);
}

void emulated_readings_complete(struct live_node *node)
{
    VEC_EACH (job, &node->jobs) {
        const NodeAlloc *node_alloc = (*job)->record->node_allocs[node_index_in(node, *job)];
        for (size_t i = 0; i < node_alloc->n_gpus; i++)
            complete_for(node->health, (*job)->record, node_alloc->gpus[i]);
    }
}
