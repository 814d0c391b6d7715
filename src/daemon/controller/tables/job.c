#include "daemon/controller/tables/job.h"

#include "lib/model/job_state.h"

void job_set_done(struct job_set *jobs)
{
    VEC_FREE(jobs);
}

struct job *job_leader(const struct job *job)
{
    return job->record->het_id ? job->submission->jobs : (struct job *)job;
}

bool job_is_over(const Job *record)
{
    return job_phase(record) == JOB_FINISHED;
}

bool job_has_script(const struct job *job)
{
    return job->submission->payload_size > 0;
}

int job_index_of_node(const struct job *job, const char *node)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (streq(job->record->node_allocs[i]->node, node))
            return (int)i;
    return -1;
}

void run_free(struct job *job)
{
    if (!job->run)
        return;
    VEC_EACH (step, &job->run->steps)
        record_free(*step);
    VEC_FREE(&job->run->steps);
    free(job->run->nodes);
    free(job->run);
    job->run = NULL;
}
