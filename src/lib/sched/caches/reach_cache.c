#include "lib/sched/caches/reach_cache.h"

/* Each answer holds while its version is the cache's. */
struct demand_reach {
    uint64_t reach_version;
    enum shape_reach reach;
    uint64_t reservation_version;
    uint64_t reservations_met; /* a hash of those that the job would have met */
    const struct sched_reservation *kept_out_by;
};

struct reach_cache {
    const struct books_view *books;
    uint64_t version;
    struct side_table shapes; /* a demand_reach for each strictness */
};

struct reach_cache *reach_cache_new(const struct books_view *books)
{
    struct reach_cache *cache = xcalloc(1, sizeof(*cache));
    cache->books = books;
    cache->version = 1;
    cache->shapes = side_table_for(STRICTNESSES * sizeof(struct demand_reach), NULL);
    return cache;
}

void reach_cache_free(struct reach_cache *cache)
{
    side_table_done(&cache->shapes);
    free(cache);
}

void reach_cache_note_node_change(struct reach_cache *cache)
{
    cache->version++;
}

static struct demand_reach *answers_for(struct reach_cache *cache, const struct shape *shape,
                                        enum strictness strictness)
{
    struct demand_reach *answers = side_table_at(&cache->shapes, shape_slot(shape));
    return &answers[strictness];
}

static enum shape_reach find_reach(const struct books_view *books, const struct demand *demand)
{
    if (place(demand, books->serving, books->usable, NULL))
        return REACHABLE;
    return place(demand, books->whole, books->usable, NULL) ? LACKS_GPUS : LACKS_NODES;
}

enum shape_reach reach_cache_reach(struct reach_cache *cache, const struct shape *shape, enum strictness strictness)
{
    struct demand_reach *answers = answers_for(cache, shape, strictness);
    if (answers->reach_version != cache->version || cache->books->is_naive) {
        answers->reach = find_reach(cache->books, shape_demand_at(shape, strictness));
        answers->reach_version = cache->version;
    }
    return answers->reach;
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

const struct sched_reservation *reach_cache_find_reservation(struct reach_cache *cache,
                                                             const struct start_attempt *attempt)
{
    uint64_t met = hash_reservations_met(&attempt->window);
    if (!met)
        return NULL;
    struct demand_reach *answers = answers_for(cache, attempt->shape, attempt->strictness);
    if (answers->reservation_version != cache->version || answers->reservations_met != met || cache->books->is_naive) {
        const struct demand *demand = shape_demand_at(attempt->shape, attempt->strictness);
        answers->kept_out_by =
            window_find_reservation(&attempt->window, demand, cache->books->serving, attempt->scratch);
        answers->reservation_version = cache->version;
        answers->reservations_met = met;
    }
    return answers->kept_out_by;
}
