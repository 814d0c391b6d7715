#include "lib/sched/backfill/start_attempt.h"

#include "lib/sched/backfill/limited_place.h"

void start_attempt_begin(struct start_attempt *attempt, const struct books_view *books, struct pool *scratch,
                         struct shape *shape, struct ticket *ticket, int64_t now, size_t rank)
{
    attempt->shape = shape;
    attempt->ticket = ticket;
    attempt->window = (struct window){.books = books, .own = &attempt->alloc, .now = now, .is_at_once = true};
    attempt->scratch = scratch;
    attempt->retry_at = NEVER;
    shape_begin_alloc(shape, &attempt->alloc, ticket ? ticket->job : NULL, now, rank);
    if (shape_het(shape))
        attempt->components = xcalloc(shape_count_components(shape), sizeof(struct alloc));
}

void start_attempt_done(struct start_attempt *attempt)
{
    alloc_done(&attempt->alloc);
    for (size_t i = 0; attempt->components && i < shape_count_components(attempt->shape); i++)
        alloc_done(&attempt->components[i]);
    free(attempt->components);
}

struct alloc *start_attempt_allocs(struct start_attempt *attempt)
{
    return attempt->components ? attempt->components : &attempt->alloc;
}

bool start_attempt_is_within_limits(struct start_attempt *attempt)
{
    size_t rank = attempt->alloc.rank;
    SCOPED(tres_list, asked);
    if (attempt->alloc.assoc_policy && attempt->alloc.assoc_policy->limits.count)
        shape_list_tres(attempt->shape, &asked);
    attempt->alloc.rank = 0; /* ahead of every booking */
    limit_uses_list(attempt->window.books->cluster, &attempt->alloc, &asked);
    attempt->breach = limit_counters_check(&attempt->window);
    attempt->alloc.rank = rank;
    return !attempt->breach.found;
}

static bool place_at_depth(struct start_attempt *attempt, const struct demand *demand, uint32_t depth)
{
    attempt->window.depth = depth;
    struct candidates candidates = window_list_candidates(&attempt->window, demand, attempt->scratch);
    attempt->window.depth = 0;
    return place_within_limits(&attempt->window, demand, candidates, &attempt->breach);
}

/* A job that shares CPUs takes idle ones if there are enough, and otherwise those that have the fewest jobs. */
static bool place_on_least_loaded(struct start_attempt *attempt, const struct demand *demand)
{
    if (place_at_depth(attempt, demand, 1))
        return true;
    if (!place_at_depth(attempt, demand, 0))
        return false;

    for (uint32_t depth = 2; depth <= demand->request.tenancy.jobs_per_cpu; depth += 1 + depth / 8)
        if (place_at_depth(attempt, demand, depth))
            return true;
    return place_at_depth(attempt, demand, 0);
}

bool start_attempt_place(struct start_attempt *attempt, enum strictness strictness)
{
    const struct demand *demand = shape_demand_at(attempt->shape, strictness);
    if (demand->request.tenancy.jobs_per_cpu)
        return place_on_least_loaded(attempt, demand);
    return place_at_depth(attempt, demand, 0);
}

static bool placement_holds(const struct start_attempt *attempt)
{
    return window_has_room(&attempt->window) && !limit_counters_check(&attempt->window).found;
}

bool start_attempt_take(struct start_attempt *attempt, const struct placement *placement)
{
    placement_assign(&attempt->alloc.placement, placement);
    limit_uses_list(attempt->window.books->cluster, &attempt->alloc, NULL);
    return placement_holds(attempt);
}

static void set_minutes(struct alloc *alloc, uint32_t minutes)
{
    alloc->end = alloc->start + (int64_t)minutes * 60;
}

bool start_attempt_place_shortened(struct start_attempt *attempt, enum strictness strictness)
{
    const struct request *request = &shape_demand_at(attempt->shape, strictness)->request;
    struct alloc *alloc = &attempt->alloc;
    int64_t full_end = alloc->end;
    uint32_t good = request->least_minutes;
    uint32_t most = request->time_limit_min - 1;
    if (!good || good > most)
        return false;
    set_minutes(alloc, good);
    if (!start_attempt_place(attempt, strictness)) {
        alloc->end = full_end;
        return false;
    }
    while (good < most) {
        uint32_t probe = most - (most - good) / 2;
        set_minutes(alloc, probe);
        if (placement_holds(attempt))
            good = probe;
        else
            most = probe - 1;
    }
    set_minutes(alloc, good);
    return true;
}

bool start_attempt_is_over_limit_alone(struct start_attempt *attempt, enum strictness strictness)
{
    size_t rank = attempt->alloc.rank;
    attempt->alloc.rank = 0;
    bool is_over = !start_attempt_place(attempt, strictness) && attempt->breach.found;
    attempt->alloc.rank = rank;
    return is_over;
}
