#include "daemon/controller/requests/estimate.h"

#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/sched/whatif.h"
#include "lib/wire/channel.h"

/* With the jobs that wait, if it can be told so far ahead. */
static bool foresee_in_queue(struct controller *controller, const struct spec *spec, uint32_t id, int64_t now,
                             Job *model)
{
    struct whatif *whatif = whatif_new(controller->sched, &(struct whatif_omissions){0});
    whatif_watch(whatif, &(struct sched_job){.eligible_since = now, .ages_since = now}, spec->shapes.items,
                 spec->shapes.count, NULL, spec_priority(spec->record), id);
    int64_t start = whatif_foresee(whatif, now);
    if (whatif_alloc(whatif)) {
        model->start_time = start;
        job_record_alloc(controller->cluster, whatif_alloc(whatif), model);
    }
    whatif_free(whatif);
    return model->start_time;
}

static void foresee_alone(struct controller *controller, const struct spec *spec, int64_t now, Job *model)
{
    VEC_EACH (shape, &spec->shapes) {
        SCOPED(alloc, alloc);
        int64_t start;
        alloc.shape = *shape;
        if (shape_bar(*shape) == REASON__None &&
            sched_foresee(controller->sched, *shape, now, &start, &alloc.placement) &&
            (!model->start_time || start < model->start_time)) {
            model->start_time = start;
            job_record_alloc(controller->cluster, &alloc, model);
        }
    }
}

static bool refuse(const struct call *call, const struct spec *spec)
{
    SCOPED(buf, why);
    spec_describe_bar(spec, &why);
    if (spec_bar(spec) == REASON__OverLimit)
        return REFUSE(call->err, ERR_ACCOUNTING_POLICY, "%s", buf_text(&why));
    if (spec_bar(spec) != REASON__None)
        return REFUSE(call->err, ERR_PARTITION_CONFIG_UNAVAILABLE, "%s", buf_text(&why));
    return FAIL_CODE(call->err, ERR_NODE_NOT_AVAILABLE);
}

static int64_t earliest_start(const struct controller *controller, const struct spec *spec)
{
    const Reservation *reservation = reservation_find(controller, spec->record->reservation);
    int64_t earliest = MAX(now_s(controller), spec->record->begin_time);
    return reservation ? MAX(earliest, reservation->start_time) : earliest;
}

static bool answer(const struct call *call, uint32_t id, Job *model)
{
    Submitted submitted = SUBMITTED__INIT;
    submitted.job_id = id;
    submitted.estimate = model;
    call_answer(call, MESSAGE(SUBMITTED, submitted, &submitted));
    return true;
}

bool estimate_start(const struct call *call, const struct spec *spec, uint32_t id, Job *model)
{
    struct controller *controller = call->controller;
    int64_t earliest = earliest_start(controller, spec);
    if (spec_bar(spec) == REASON__None && !foresee_in_queue(controller, spec, id, earliest, model))
        foresee_alone(controller, spec, earliest, model);
    return model->start_time ? answer(call, id, model) : refuse(call, spec);
}

bool estimate_het_start(const struct call *call, struct spec *const *specs, struct shape *shape, uint32_t id,
                        Job *model)
{
    struct controller *controller = call->controller;
    size_t count = shape_count_components(shape);
    int64_t now = 0;
    uint32_t priority = UINT32_MAX;
    for (size_t i = 0; i < count; i++) {
        if (spec_bar(specs[i]) != REASON__None)
            return refuse(call, specs[i]);
        now = MAX(now, earliest_start(controller, specs[i]));
        priority = MIN(priority, spec_priority(specs[i]->record));
    }
    struct whatif *whatif = whatif_new(controller->sched, &(struct whatif_omissions){0});
    whatif_watch(whatif, &(struct sched_job){.eligible_since = now, .ages_since = now}, &shape, 1, NULL, priority, id);
    int64_t start = whatif_foresee(whatif, now);
    bool lacks_nodes = !whatif_alloc(whatif) && !whatif_has_given_up(whatif) &&
                       sched_shape_cause(whatif_sched(whatif), shape).reason == REASON__ReqNodeNotAvail;
    for (size_t i = 0; i < count && whatif_alloc(whatif); i++)
        VEC_EACH (part, &whatif_component_alloc(whatif, i)->placement)
            RECORD_APPEND(model, node_allocs, node_alloc_from_part(controller->cluster, part));
    whatif_free(whatif);
    model->start_time = start ? start : NEVER;
    model->het_size = (uint32_t)count;
    return lacks_nodes ? FAIL_CODE(call->err, ERR_NODE_NOT_AVAILABLE) : answer(call, id, model);
}
