#include "lib/sched/caches/failure_cache.h"

struct class_failures {
    uint64_t pass; /* that the rest is about */
    struct size_bounds sizes;
    bool has_booked_job;
};

struct failure_cache {
    struct ticket_queue *queue;
    const struct backfill *backfill;
    const struct fit_cache *fits;
    uint64_t pass;
    struct side_table classes;
};

static void class_failures_done(void *record)
{
    struct class_failures *failures = record;
    VEC_FREE(&failures->sizes);
}

struct failure_cache *failure_cache_new(struct ticket_queue *queue, const struct backfill *backfill,
                                        const struct fit_cache *fits)
{
    struct failure_cache *cache = xcalloc(1, sizeof(*cache));
    cache->queue = queue;
    cache->backfill = backfill;
    cache->fits = fits;
    cache->classes = side_table_for(sizeof(struct class_failures), class_failures_done);
    return cache;
}

void failure_cache_free(struct failure_cache *cache)
{
    side_table_done(&cache->classes);
    free(cache);
}

void failure_cache_begin_pass(struct failure_cache *cache)
{
    cache->pass++;
}

static struct class_failures *failures_of(struct failure_cache *cache, const struct shape *shape)
{
    struct class_failures *failures = side_table_at(&cache->classes, shape_slot_of_class(shape));
    if (failures->pass != cache->pass) {
        failures->pass = cache->pass;
        failures->sizes.count = 0;
        failures->has_booked_job = false;
    }
    return failures;
}

static bool speaks_for_others(const struct start_attempt *attempt)
{
    return !attempt->window.books->is_naive && !attempt->met_limit && !shape_may_preempt(attempt->shape);
}

/* Whether no later job of the shape's partition will be booked, or be the first to wait for resources. */
static bool is_plan_closed(const struct backfill *backfill, const struct shape *shape)
{
    return backfill_is_full(backfill, shape) && backfill_is_behind(backfill, shape, backfill_next_rank(backfill));
}

void failure_cache_note_no_room(struct failure_cache *cache, const struct start_attempt *attempt)
{
    const struct shape *shape = attempt->shape;
    if (!speaks_for_others(attempt))
        return;
    struct class_failures *failures = failures_of(cache, shape);
    struct shape_size size = shape_size(shape);
    /* If the job does not even fit what is free, being shorter would not help. */
    if (fit_cache_rules_out(cache->fits, shape, shape_final_strictness(shape)))
        size.time_s = 0;
    size_bounds_add(&failures->sizes, size);
    if (is_plan_closed(cache->backfill, shape))
        ticket_queue_skip_larger(cache->queue, shape, failures->sizes.items, failures->sizes.count);
}

void failure_cache_note_hopeless(struct failure_cache *cache, const struct start_attempt *attempt)
{
    if (!speaks_for_others(attempt))
        return;
    struct shape_size size = shape_size(attempt->shape);
    ticket_queue_skip_larger(cache->queue, attempt->shape, &size, 1);
    failure_cache_note_no_room(cache, attempt);
}

void failure_cache_note_no_licenses(struct failure_cache *cache, const struct start_attempt *attempt)
{
    /* The jobs behind a booked one of their own shape are booked without a try, so they must not be skipped. */
    if (!failures_of(cache, attempt->shape)->has_booked_job)
        failure_cache_note_hopeless(cache, attempt);
}

void failure_cache_note_booked(struct failure_cache *cache, const struct shape *shape)
{
    failures_of(cache, shape)->has_booked_job = true;
}

bool failure_cache_rules_out(const struct failure_cache *cache, const struct start_attempt *attempt,
                             enum strictness strictness)
{
    const struct shape *shape = attempt->shape;
    /* A job that is not queued may come before the failures. */
    if (!attempt->ticket)
        return false;
    /* A job that never relaxes is tried so only to learn why it waits, and the failures say nothing of that. */
    if (strictness == RELAXED && !shape_patience_s(shape))
        return false;
    const struct class_failures *failures = side_table_find(&cache->classes, shape_slot_of_class(shape));
    return failures && failures->pass == cache->pass && size_bounds_rule_out(&failures->sizes, shape_size(shape));
}
