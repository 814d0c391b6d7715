#include "lib/sched/caches/reach_cache.h"

#include "lib/sched/shape/het_fit.h"

enum { MAX_RANGES = 64 };

/* Whether a class fits some pools. No size here has a time. */
struct fit_bounds {
    struct shape_size fitting, failing; /* as do all that are smaller, and larger */
    bool has_fitting, has_failing;
};

/* Jobs of any size in the range, that would meet these reservations, are kept out by that one. */
struct reserved_range {
    uint64_t met; /* a hash of them */
    const struct sched_reservation *kept_out_by;
    struct shape_size least, most;
};

/* It holds while its version is the cache's. */
struct demand_reach {
    uint64_t version;
    struct fit_bounds serving, whole;
    VEC(struct reserved_range) ranges;
};

/* Of the shape of a heterogeneous job. It too holds while its version is the cache's. */
struct het_reach {
    uint64_t version;
    enum shape_reach reach;
};

struct reach_cache {
    const struct books_view *books;
    uint64_t version;
    struct side_table classes; /* a demand_reach for each strictness */
    struct side_table hets;    /* a het_reach for each strictness */
};

static void answers_done(void *record)
{
    struct demand_reach *answers = record;
    for (enum strictness strictness = 0; strictness < STRICTNESSES; strictness++)
        VEC_FREE(&answers[strictness].ranges);
}

struct reach_cache *reach_cache_new(const struct books_view *books)
{
    struct reach_cache *cache = xcalloc(1, sizeof(*cache));
    cache->books = books;
    cache->version = 1;
    cache->classes = side_table_for(STRICTNESSES * sizeof(struct demand_reach), answers_done);
    cache->hets = side_table_for(STRICTNESSES * sizeof(struct het_reach), NULL);
    return cache;
}

void reach_cache_free(struct reach_cache *cache)
{
    side_table_done(&cache->classes);
    side_table_done(&cache->hets);
    free(cache);
}

void reach_cache_note_node_change(struct reach_cache *cache)
{
    cache->version++;
}

static struct demand_reach *answers_for(struct reach_cache *cache, const struct shape *shape,
                                        enum strictness strictness)
{
    struct demand_reach *answers = side_table_at(&cache->classes, shape_slot_of_class(shape));
    answers += strictness;
    if (answers->version != cache->version || cache->books->is_naive) {
        answers->version = cache->version;
        answers->serving = answers->whole = (struct fit_bounds){0};
        answers->ranges.count = 0;
    }
    return answers;
}

static bool fits(const struct reach_cache *cache, const struct shape *shape, enum strictness strictness,
                 const struct pool *pools, struct fit_bounds *known)
{
    struct shape_size size = shape_size_timeless(shape_size(shape));
    if (known->has_fitting && shape_size_is_at_least(known->fitting, size))
        return true;
    if (known->has_failing && shape_size_is_at_least(size, known->failing))
        return false;
    bool does_fit = place(shape_demand_at(shape, strictness), pools, cache->books->usable, NULL);
    *(does_fit ? &known->fitting : &known->failing) = size;
    *(does_fit ? &known->has_fitting : &known->has_failing) = true;
    return does_fit;
}

static enum shape_reach reach_of_plain(struct reach_cache *cache, const struct shape *shape, enum strictness strictness)
{
    struct demand_reach *answers = answers_for(cache, shape, strictness);
    if (fits(cache, shape, strictness, cache->books->serving, &answers->serving))
        return REACHABLE;
    return fits(cache, shape, strictness, cache->books->whole, &answers->whole) ? LACKS_GPUS : LACKS_NODES;
}

/* That of the component that is worst off by itself. */
static enum shape_reach reach_of_each(struct reach_cache *cache, const struct het *het, enum strictness strictness)
{
    enum shape_reach worst = REACHABLE;
    VEC_EACH (component, &het->components) {
        enum shape_reach best = LACKS_NODES;
        for (struct shape *const *shape = component->shapes; shape < component->shapes + component->count; shape++) {
            enum shape_reach reach = reach_of_plain(cache, *shape, het_member_strictness(*shape, strictness));
            best = MIN(best, reach);
        }
        worst = MAX(worst, best);
    }
    return worst;
}

static enum shape_reach reach_of_het(struct reach_cache *cache, const struct shape *shape, enum strictness strictness)
{
    const struct books_view *books = cache->books;
    const struct het *het = shape_het(shape);
    struct het_reach *answer = side_table_at(&cache->hets, shape_slot(shape));
    answer += strictness;
    if (answer->version == cache->version && !books->is_naive)
        return answer->reach;
    answer->version = cache->version;
    if (het_fits(het, strictness, books, (struct het_ground){.pools = books->serving, .usable = books->usable}))
        answer->reach = REACHABLE;
    else if (het_fits(het, strictness, books, (struct het_ground){.pools = books->whole, .usable = books->usable}))
        answer->reach = LACKS_GPUS;
    else
        answer->reach = LACKS_NODES;
    return answer->reach;
}

enum shape_reach reach_cache_reach(struct reach_cache *cache, const struct shape *shape, enum strictness strictness)
{
    const struct het *het = shape_het(shape);
    if (!het)
        return reach_of_plain(cache, shape, strictness);
    if (het->is_disjoint && !cache->books->is_naive)
        return reach_of_each(cache, het, strictness);
    return reach_of_het(cache, shape, strictness);
}

/* 0 if the job would meet none. */
static uint64_t hash_reservations_met(const struct window *window)
{
    uint64_t hash = 0;
    VEC_EACH (reservation, &window->books->reservations) {
        const struct alloc *alloc = &(*reservation)->alloc;
        if (window_meets(window, alloc))
            hash = (hash + (*reservation)->number + 1) * 0x9e3779b97f4a7c15U;
    }
    return hash;
}

static void note_range(struct demand_reach *answers, struct reserved_range found)
{
    VEC_EACH (range, &answers->ranges) {
        if (range->met != found.met || range->kept_out_by != found.kept_out_by)
            continue;
        if (shape_size_is_at_least(range->least, found.least)) {
            range->least = found.least;
            return;
        }
        if (shape_size_is_at_least(found.most, range->most)) {
            range->most = found.most;
            return;
        }
    }
    if (answers->ranges.count == MAX_RANGES)
        answers->ranges.count = 0;
    VEC_PUSH(&answers->ranges, found);
}

static const struct sched_reservation *find_reservation(struct reach_cache *cache, const struct start_attempt *attempt)
{
    uint64_t met = hash_reservations_met(&attempt->window);
    if (!met || reach_cache_reach(cache, attempt->shape, attempt->strictness) != REACHABLE)
        return NULL;

    struct demand_reach *answers = answers_for(cache, attempt->shape, attempt->strictness);
    struct shape_size size = shape_size_timeless(shape_size(attempt->shape));
    VEC_EACH (range, &answers->ranges)
        if (range->met == met && shape_size_is_at_least(size, range->least) &&
            shape_size_is_at_least(range->most, size))
            return range->kept_out_by;

    const struct demand *demand = shape_demand_at(attempt->shape, attempt->strictness);
    struct reserved_range found = {.met = met, .least = size, .most = size};
    found.kept_out_by = window_find_reservation(&attempt->window, demand, cache->books->serving, attempt->scratch);
    note_range(answers, found);
    return found.kept_out_by;
}

/* NULL unless the component is kept out of all its partitions. */
static const struct sched_reservation *find_for_component(struct reach_cache *cache, const struct start_attempt *whole,
                                                          const struct het_component *component)
{
    const struct sched_reservation *kept_out_by = NULL;
    for (size_t i = 0; i < component->count && (!i || kept_out_by); i++) {
        SCOPED(start_attempt, part);
        start_attempt_begin(&part, cache->books, whole->scratch, component->shapes[i], whole->ticket, whole->window.now,
                            whole->alloc.rank);
        part.strictness = het_member_strictness(part.shape, whole->strictness);
        kept_out_by = find_reservation(cache, &part);
    }
    return kept_out_by;
}

const struct sched_reservation *reach_cache_find_reservation(struct reach_cache *cache,
                                                             const struct start_attempt *attempt)
{
    const struct het *het = shape_het(attempt->shape);
    if (!het)
        return find_reservation(cache, attempt);
    const struct sched_reservation *kept_out_by = NULL;
    for (size_t i = 0; i < het->components.count && cache->books->reservations.count && !kept_out_by; i++)
        kept_out_by = find_for_component(cache, attempt, &het->components.items[i]);
    return kept_out_by;
}
