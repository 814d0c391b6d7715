#include "daemon/controller/tables/specs.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/tables/cohorts.h"
#include "lib/sched/sched.h"

struct spec_ids {
    int64_t last;
};

struct spec_ids *spec_ids_new(void)
{
    return xcalloc(1, sizeof(struct spec_ids));
}

void spec_ids_free(struct spec_ids *spec_ids)
{
    free(spec_ids);
}

void spec_ids_load(struct controller *controller, int64_t last)
{
    controller->spec_ids->last = last;
}

struct spec *spec_new(JobSpec *record)
{
    struct spec *spec = xcalloc(1, sizeof(*spec));
    spec_upgrade_flags(record, false);
    *spec = (struct spec){.record = record, .users = 1};
    return spec;
}

struct spec *spec_get(struct spec *spec)
{
    spec->users++;
    return spec;
}

void spec_drop_shapes(struct controller *controller, struct spec *spec)
{
    VEC_EACH (shape, &spec->shapes)
        sched_put_shape(controller->sched, *shape);
    VEC_FREE(&spec->shapes);
    VEC_EACH (shape, &spec->drawn)
        sched_put_shape(controller->sched, *shape);
    VEC_FREE(&spec->drawn);
    cohort_leave(controller, spec->cohort);
    spec->cohort = NULL;
    spec->shut_out = REASON__None;
}

void spec_put(struct controller *controller, struct spec *spec)
{
    if (!spec || --spec->users)
        return;
    spec_drop_shapes(controller, spec);
    record_free(spec->record);
    free(spec);
}

void spec_give_id(struct controller *controller, struct spec *spec)
{
    if (!spec->id)
        spec->id = ++controller->spec_ids->last;
}

void spec_store(struct controller *controller, struct spec *spec)
{
    spec_give_id(controller, spec);
    batch_put_spec(commit_batch(controller), spec->id, spec->record);
}

uint32_t spec_priority(const JobSpec *spec)
{
    if (spec->priority)
        return spec->priority;
    return (uint32_t)MIN((int64_t)DEFAULT_PRIORITY - spec->nice, UINT32_MAX);
}

int64_t spec_last_start(const JobSpec *spec)
{
    if (!spec->deadline)
        return NEVER;
    uint32_t needed_min = spec->time_min_min ? spec->time_min_min : spec->time_limit_min;
    if (needed_min == UNLIMITED)
        return spec->deadline;
    return spec->deadline - (int64_t)needed_min * 60;
}
