#include "lib/explain/study.h"

#include "lib/sched/shape/het_fit.h"

enum shortage study_check(const struct study *study, uint32_t node, const struct pool *pool, struct portion portion)
{
    struct fit fit = demand_fit(study->demand, node, pool);
    return fit_check(&fit, portion);
}

bool study_fits(const struct study *study, const struct pool *pools, const bool *usable)
{
    if (shape_het(study->shape))
        return sched_het_fits(study->inquiry->sched, study->shape, study->strictness,
                              (struct het_ground){.pools = pools, .usable = usable});
    return place(study->demand, pools, usable, NULL);
}

void study_done(struct study *study)
{
    arena_done(&study->arena);
    numbers_done(&study->named);
}

static void copy_pools(struct study *study)
{
    const struct sched *sched = study->inquiry->sched;
    size_t count = study->cluster->nodes.count;
    struct pool **pools[] = {&study->whole, &study->serving, &study->free, &study->trial};
    for (size_t i = 0; i < COUNT(pools); i++)
        *pools[i] = ARENA_NEW(&study->arena, struct pool, count);
    study->usable = ARENA_NEW(&study->arena, bool, count);
    study->eligible = ARENA_NEW(&study->arena, bool, count);
    for (uint32_t node = 0; node < count; node++) {
        pool_fill(&study->whole[node], &study->cluster->nodes.items[node]);
        study->serving[node] = *sched_serving_on(sched, node);
        study->free[node] = *sched_free_on(sched, node);
        study->usable[node] = sched_is_usable(sched, node);
    }
}

/* A job that holds out only for a while is judged as if it did not, unless it is holding out or is about to. */
static const struct demand *demand_of(const struct study *study, const struct shape *shape)
{
    if (!request_patience_s(shape_request(shape)))
        return shape_demand(shape);
    int64_t until = sched_holds_out_until(study->inquiry->job, shape);
    bool holds_out =
        (!until || until > study->inquiry->now) && place(shape_demand(shape), study->serving, study->usable, NULL);
    return holds_out ? shape_demand(shape) : shape_relaxed_demand(shape);
}

static void mark_eligible(struct study *study, const struct demand *demand)
{
    VEC_EACH (choice, &demand->choices) {
        VEC_EACH (node, &choice->nodes) {
            struct fit fit = demand_fit(demand, *node, &study->whole[*node]);
            study->eligible[*node] |= fit_check(&fit, least_portion(&demand->request)) == SHORT_OF_NOTHING;
        }
    }
}

/* The first partition that could run it as things stand, or else the first. */
static void choose_shape(struct study *study)
{
    const struct inquiry *inquiry = study->inquiry;
    unsigned best = 0;
    for (size_t i = 0; i < inquiry->shape_count; i++) {
        const struct shape *shape = inquiry->shapes[i];
        const struct demand *demand = demand_of(study, shape);
        unsigned merit =
            1 + 2 * (shape_bar(shape) == REASON__None) + place(demand, study->serving, study->usable, NULL);
        if (merit > best) {
            best = merit;
            study->shape = shape;
            study->demand = demand;
        }
    }
    mark_eligible(study, study->demand);
}

static void take_whole_shape(struct study *study)
{
    const struct shape *shape = study->shape = study->inquiry->shapes[0];
    int64_t until = sched_holds_out_until(study->inquiry->job, shape);
    study->demand = shape_demand(shape);
    if (shape_patience_s(shape) &&
        ((until && until <= study->inquiry->now) || !study_fits(study, study->serving, study->usable)))
        study->strictness = RELAXED;
    EACH_MEMBER (member, shape)
        mark_eligible(study, shape_demand_at(member, het_member_strictness(member, study->strictness)));
}

/* For a job that shares CPUs, those that could take one more job count as free. */
static void count_shared_cpus(struct study *study)
{
    if (!study->demand->request.tenancy.jobs_per_cpu)
        return;
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        study->free[node] = study->serving[node];
        sched_take_held(study->inquiry->sched, study->shape, 0, node, NULL, &study->free[node]);
    }
}

/* Of a job with a reservation, only what is inside counts. */
static void keep_to_reservation(struct study *study)
{
    const struct sched_reservation *reservation = shape_reservation(study->shape);
    if (!reservation || reservation->flexible || !reservation->alloc.placement.count)
        return;
    VEC_EACH (part, &reservation->alloc.placement) {
        pool_keep_to(&study->whole[part->node], &part->pool);
        pool_keep_to(&study->serving[part->node], &part->pool);
        pool_keep_to(&study->free[part->node], &part->pool);
    }
    if (!place(study->demand, study->free, study->usable, NULL))
        explain_detail(study->explanation, "only what reservation %s has is counted", reservation->name);
}

void study_begin(struct study *study, const struct inquiry *inquiry, Explanation *explanation)
{
    *study = (struct study){
        .inquiry = inquiry, .explanation = explanation, .cluster = shape_demand(inquiry->shapes[0])->cluster};
    copy_pools(study);
    if (shape_het(inquiry->shapes[0])) {
        take_whole_shape(study);
        return;
    }
    choose_shape(study);
    count_shared_cpus(study);
    keep_to_reservation(study);
}

void study_begin_component(struct study *study, const struct study *whole, const struct inquiry *inquiry,
                           Explanation *explanation)
{
    size_t count = whole->cluster->nodes.count;
    *study = (struct study){.inquiry = inquiry, .explanation = explanation, .cluster = whole->cluster};
    copy_pools(study);
    memcpy(study->usable, whole->usable, count * sizeof(bool));
    memcpy(study->serving, whole->serving, count * sizeof(struct pool));
    memcpy(study->free, whole->free, count * sizeof(struct pool));
    choose_shape(study);
    study->demand = shape_demand_at(study->shape, het_member_strictness(study->shape, whole->strictness));
    count_shared_cpus(study);
    keep_to_reservation(study);
}
