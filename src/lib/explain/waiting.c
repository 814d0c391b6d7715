/* What keeps a job from starting. A thing is named only if the scheduler, given it back, gets further. */
#include "lib/explain/study.h"
#include "lib/sched/whatif.h"

enum { MAX_TURNS = 3 };

static void study_done(struct study *study)
{
    arena_done(&study->arena);
    numbers_done(&study->named);
}

static void study_begin(struct study *study)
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
    int64_t until = sched_holds_out_until(study->inquiry->job, shape);
    bool holds_out =
        (!until || until > study->inquiry->now) && place(shape_demand(shape), study->serving, study->usable, NULL);
    return !request_patience_s(shape_request(shape)) || holds_out ? shape_demand(shape) : shape_relaxed_demand(shape);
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
    VEC_EACH (choice, &study->demand->choices)
        VEC_EACH (node, &choice->nodes)
            study->eligible[*node] =
                !study_check(study, *node, &study->whole[*node], least_portion(&study->demand->request));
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

/* False, having added those in its way, if it does not start with all that has been named out of the way. */
static bool rehearse(struct study *study, bool all, struct numbers *ahead)
{
    const struct inquiry *inquiry = study->inquiry;
    SCOPED(numbers, without);
    VEC_PUSH(&without, inquiry->id);
    VEC_EACH (id, &study->named)
        VEC_PUSH(&without, *id);
    VEC_EACH (id, ahead)
        VEC_PUSH(&without, *id);
    numbers_sort_unique(&without);
    struct whatif *whatif = whatif_new(inquiry->sched, &without);
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        sched_set_usable(whatif_sched(whatif), node, study->usable[node]);
        sched_set_gpus_out(whatif_sched(whatif), node, ~study->serving[node].gpus);
    }
    whatif_watch(whatif, inquiry->job, inquiry->shapes, inquiry->shape_count, study->shape, inquiry->priority,
                 inquiry->id);
    bool starts = whatif_run(whatif, inquiry->now);
    const struct sched_reservation *reservation = starts ? NULL : whatif_find_reservation(whatif, inquiry->now);
    if (reservation)
        explain_reservation(inquiry, reservation, study->explanation);
    starts |= reservation != NULL;
    if (!starts)
        whatif_list_ahead(whatif, all, ahead);
    whatif_free(whatif);
    return starts;
}

static void study_queue(struct study *study, bool has_room)
{
    SCOPED(numbers, ahead);
    SCOPED(buf, text);
    for (size_t turn = 1; turn <= MAX_TURNS && !rehearse(study, turn == MAX_TURNS, &ahead);)
        turn++;
    numbers_sort_unique(&ahead);
    if (!ahead.count)
        return;
    bool is_plural = format_known_jobs(&text, study->inquiry, &ahead);
    explain_blocker(study->explanation, "priority", &ahead, "%s %s ahead of it%s", text.data, is_plural ? "are" : "is",
                    !has_room ? ""
                    : !study->cluster->settings.backfill
                        ? "; there is room, but with SchedulerType=sched/builtin no job goes ahead of its turn"
                        : "; what is free is set aside, and it would still be running when that is needed");
}

static void study_victims(const struct study *study)
{
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    JobInfo info;
    VEC_EACH (id, &study->named)
        if (study->inquiry->find_job(study->inquiry->context, *id, &info) &&
            info.job->preempted_by == study->inquiry->id)
            VEC_PUSH(&ids, *id);
    numbers_sort_unique(&ids);
    bool is_plural = format_known_jobs(&text, study->inquiry, &ids);
    if (ids.count)
        explain_detail(study->explanation, "it has preempted %s, and starts once %s gone", text.data,
                       is_plural ? "they have" : "that has");
}

void explain_waiting(const struct inquiry *inquiry, Explanation *explanation)
{
    SCOPED(study, study);
    study = (struct study){inquiry, explanation, shape_demand(inquiry->shapes[0])->cluster};
    size_t before = explanation->n_blockers;
    study_begin(&study);
    choose_shape(&study);
    keep_to_reservation(&study);
    study_outages(&study);
    const struct license_want *licenses = study.demand->request.licenses;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && licenses[i].count; i++)
        study_license(&study, &licenses[i]);
    bool could_start = explain_limits(inquiry, study.shape, &study.named, explanation);
    unsigned resources = study_resources(&study);
    if (could_start)
        study_queue(&study, explanation->n_blockers == before);
    study_victims(&study);
    if (inquiry->shape_count > 1)
        explain_detail(explanation, "this is about partition %s; it cannot start in its others either",
                       study.demand->partition->name);
    explain_origins(study.shape, inquiry->spec, resources, explanation);
}

void explain_start(const struct inquiry *inquiry, Explanation *explanation)
{
    SCOPED(buf, text);
    struct whatif *whatif = whatif_new(inquiry->sched, &(struct numbers){(uint32_t[]){inquiry->id}, 1});
    whatif_watch(whatif, inquiry->job, inquiry->shapes, inquiry->shape_count, NULL, inquiry->priority, inquiry->id);
    int64_t start = whatif_foresee(whatif, inquiry->now);
    size_t endless;
    sched_allocs(whatif_sched(whatif), &endless);
    whatif_free(whatif);
    explanation->expected_start = start == NEVER ? 0 : start;
    if (explanation->expected_start) {
        format_moment(&text, start, inquiry->now);
        explain_detail(explanation, "it should start at %s, or sooner if jobs end early", text.data);
    } else if (sched_why(inquiry->job) != REASON__ReqNodeNotAvail && start && !endless) {
        explain_detail(explanation, "it would not start even if every other job ended");
    } else if (sched_why(inquiry->job) != REASON__ReqNodeNotAvail) {
        explain_detail(explanation, "when it will start is not known: %s",
                       start ? "that depends on a job with no time limit" : "too many jobs come first");
    }
}
