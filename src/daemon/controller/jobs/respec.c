#include "daemon/controller/jobs/respec.h"

#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"

static struct spec *find_or_make(struct controller *controller, const struct respec *last, const struct job *job,
                                 uint32_t priority, int32_t nice)
{
    const struct job *earlier = last->from_id == job->spec->id ? job_find(controller, last->job_id) : NULL;
    if (earlier && earlier->spec->id == last->to_id && earlier->spec->record->priority == priority &&
        earlier->spec->record->nice == nice)
        return spec_get(earlier->spec);
    struct spec *spec = spec_new(record_clone(job->spec->record));
    spec->record->array_throttle = job->submission->throttle;
    spec->record->priority = priority;
    spec->record->nice = nice;
    spec_store(controller, spec);
    return spec;
}

void job_set_rank(struct controller *controller, struct respec *last, struct job *job, uint32_t priority, int32_t nice)
{
    struct spec *spec = find_or_make(controller, last, job, priority, nice);
    *last = (struct respec){.from_id = job->spec->id, .to_id = spec->id, .job_id = job->record->id};
    sched_dequeue(controller->sched, &job->sched);
    spec_put(controller, job->spec);
    job->spec = spec;
    if (job_phase(job->record) == JOB_PENDING) /* its priority is worked out from its shapes */
        spec_shape(controller, spec, &(struct error){0});
    job_touch(controller, job);
    job_review_soon(controller, job);
}
