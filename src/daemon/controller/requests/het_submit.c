#include "daemon/controller/requests/het_submit.h"

#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/het_queue.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"

size_t submit_count_specs(const Submit *submit)
{
    return 1 + submit->n_components;
}

JobSpec *submit_spec(const Submit *submit, size_t index)
{
    return index ? submit->components[index - 1] : submit->spec;
}

bool het_refuse_licenses(size_t offset, struct error *err)
{
    error_set(err, "Invalid license specification");
    error_lead(err, "%zu: license request allowed only on leader job", offset);
    error_hint(err, "ask for all the job's licences in its first component");
    return false;
}

static bool is_component(const JobSpec *spec, size_t index, struct error *err)
{
    if (*spec->array)
        return REFUSE(err, ERR_INVALID_ARRAY, "a heterogeneous job cannot be an array");
    return !index || !*spec->licenses || het_refuse_licenses(index, err);
}

static void count_submitted(struct controller *controller, const struct spec *spec, int change)
{
    SCOPED(numbers, counters);
    VEC_EACH (shape, &spec->shapes)
        policy_list_submission_counters(shape_assoc_policy(*shape), &counters);
    numbers_sort_unique(&counters);
    policy_count_submitted(controller->policy, &counters, change);
}

/* Each component counts as a job, against the limits of those after it too. */
static bool have_quota(struct controller *controller, struct spec *const *specs, size_t count, struct error *err)
{
    size_t counted = 0;
    while (counted < count && spec_has_quota(controller, specs[counted], 1, err))
        count_submitted(controller, specs[counted++], 1);
    for (size_t i = 0; i < counted; i++)
        count_submitted(controller, specs[i], -1);
    return counted == count;
}

bool het_may_revive(struct controller *controller, const struct job *job, struct error *err)
{
    struct spec *specs[MAX_COMPONENTS];
    size_t count = 0;
    EACH_OF_HET (component, job)
        if (job_phase(component->record) == JOB_FINISHED && spec_shape(controller, component->spec, err))
            specs[count++] = component->spec;
    return have_quota(controller, specs, count, err);
}

static struct shape *get_shape_within_limits(struct controller *controller, struct spec *const *specs, size_t count,
                                             struct error *err)
{
    struct shape *shape = het_get_shape(controller, specs, count, err);
    if (!shape || shape_bar(shape) != REASON__OverLimit)
        return shape;
    refuse_for_limit(shape_barring_limit(shape), "the job's components cannot all keep", err);
    sched_put_shape(controller->sched, shape);
    return NULL;
}

bool het_could_run(struct controller *controller, struct spec *const *specs, size_t count, struct error *err)
{
    struct shape *shape = get_shape_within_limits(controller, specs, count, err);
    if (!shape)
        return false;
    sched_put_shape(controller->sched, shape);
    return true;
}

struct shape *het_admit(struct controller *controller, struct spec *const *specs, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!is_component(specs[i]->record, i, err))
            return NULL;
    return have_quota(controller, specs, count, err) ? get_shape_within_limits(controller, specs, count, err) : NULL;
}
