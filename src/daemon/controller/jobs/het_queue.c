#include "daemon/controller/jobs/het_queue.h"

#include <assert.h>

#include "daemon/controller/jobs/admit.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"

struct shape *het_get_shape(struct controller *controller, struct spec *const *specs, size_t count, struct error *err)
{
    struct het_component components[MAX_COMPONENTS];
    assert(count <= MAX_COMPONENTS);
    for (size_t i = 0; i < count; i++) {
        if (!spec_shape(controller, specs[i], err))
            return NULL;
        components[i] = (struct het_component){.shapes = specs[i]->shapes.items, .count = specs[i]->shapes.count};
    }
    return sched_get_het_shape(controller->sched, components, count, err);
}

struct shape *het_get_shape_of(struct controller *controller, const struct job *job, struct error *err)
{
    VEC(struct spec *) specs = {0};
    EACH_OF_HET (component, job)
        VEC_PUSH(&specs, component->spec);
    struct shape *shape = het_get_shape(controller, specs.items, specs.count, err);
    VEC_FREE(&specs);
    return shape;
}

uint32_t het_priority(const struct job *job)
{
    uint32_t lowest = UINT32_MAX;
    EACH_OF_HET (component, job) {
        uint32_t priority = spec_priority(component->spec->record);
        lowest = MIN(lowest, priority);
    }
    return lowest;
}

static void keep_shape(struct controller *controller, struct submission *submission, struct shape *shape)
{
    if (submission->het_shape)
        sched_put_shape(controller->sched, submission->het_shape);
    submission->het_shape = shape;
}

void het_withdraw(struct controller *controller, struct job *job)
{
    if (!job->submission->het_shape)
        return;
    sched_dequeue(controller->sched, &job->sched);
    keep_shape(controller, job->submission, NULL);
}

static bool is_ready(const struct job *component)
{
    return job_phase(component->record) == JOB_PENDING && component->admitted;
}

/* Those that have a reason of their own keep it. */
static void share_reason(struct job *job, Reason reason, const struct limit *limit)
{
    EACH_OF_HET (component, job) {
        if (!is_ready(component))
            continue;
        component->record->reason = reason;
        if (limit)
            record_set_text(&component->record->reason_name, limit->reason);
    }
}

void het_queue_if_whole(struct controller *controller, struct job *job)
{
    struct error unused;
    struct job *leader = job_leader(job);
    bool is_whole = true;
    EACH_OF_HET (component, job) {
        if (component->in_review && job_phase(component->record) == JOB_PENDING) /* which will come here too */
            return;
        is_whole = is_whole && is_ready(component);
    }
    struct shape *shape = is_whole ? het_get_shape_of(controller, job, &unused) : NULL;
    if (!shape) {
        het_withdraw(controller, job);
        share_reason(job, is_whole ? REASON__BadConstraints : REASON__None, NULL);
        return;
    }
    share_reason(job, shape_bar(shape), shape_barring_limit(shape));
    sched_enqueue(controller->sched, &leader->sched, &shape, 1, het_priority(job), leader->record->id);
    keep_shape(controller, job->submission, shape);
}
