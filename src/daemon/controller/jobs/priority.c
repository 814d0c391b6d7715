#include "daemon/controller/jobs/priority.h"

#include "lib/sched/sched.h"

uint32_t job_priority(const struct controller *controller, const struct job *job)
{
    if (job->record->hold != REASON__None)
        return 0;
    if (!job->spec->shapes.count)
        return 1; /* since 0 would read as held */
    uint32_t given = spec_priority(job->spec->record), most = 0;
    VEC_EACH (shape, &job->spec->shapes) {
        uint32_t priority = sched_priority(controller->sched, *shape, &job->sched, given);
        most = MAX(most, priority);
    }
    return most;
}

JobPriority *job_weigh(const struct controller *controller, const struct job *job, const struct shape *shape)
{
    const JobSpec *spec = job->spec->record;
    JobPriority *priority = record_new(&job_priority__descriptor);
    priority->job_id = job->record->id;
    record_set_text(&priority->user, spec->user);
    record_set_text(&priority->account, spec->account);
    record_set_text(&priority->partition, shape_partition(shape)->name);
    record_set_text(&priority->qos, shape_assoc_policy(shape)->qos->name);
    priority->priority = sched_priority(controller->sched, shape, &job->sched, spec_priority(spec));
    priority->nice = spec->nice;
    priority->site_factor = spec->site_factor;
    SCOPED(tres_list, asked);
    shape_list_tres(shape, &asked);
    if (shape_priority_factors(shape))
        priority_factors_list(shape_priority_factors(shape), &asked, job->sched.ages_since,
                              sched_weighed_at(controller->sched), priority);
    return priority;
}
