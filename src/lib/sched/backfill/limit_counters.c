#include "lib/sched/backfill/limit_counters.h"

#include <math.h>

/* The sum on one counter at one time. */
struct counter_level {
    const struct window *window;
    const struct limit_use *use;
    int64_t time;
    double sum;
    bool *nodes; /* those that are counted already, if the limit counts nodes; or NULL */
};

static void level_add(struct counter_level *level, const struct alloc *alloc)
{
    if (level->nodes) {
        VEC_EACH (part, &alloc->placement) {
            if (!level->nodes[part->node])
                level->sum++;
            level->nodes[part->node] = true;
        }
        return;
    }
    double amount = alloc_use_of(alloc, level->use->counter);
    if (limit_counts_minutes(level->use->limit)) {
        int64_t end = MAX(alloc->end, alloc->former_end);
        end = end == NEVER ? FAR_FUTURE : end;
        amount = amount * (double)MAX(0, end - level->time) / 60;
    }
    level->sum += amount;
}

static void level_add_others(struct counter_level *level)
{
    const struct alloc_index *indexes[] = {&level->window->books->held, &level->window->books->booked};
    for (size_t i = 0; i < COUNT(indexes); i++) {
        const struct allocs *holders = &alloc_index_counter(indexes[i], level->use->counter)->holders;
        VEC_EACH (other, holders)
            if (window_heeds(level->window, *other, level->time))
                level_add(level, *other);
    }
}

enum own_use { WITHOUT_OWN, WITH_OWN };

static double level_at(const struct window *window, const struct limit_use *use, int64_t time, enum own_use own)
{
    const struct cluster *cluster = window->books->cluster;
    struct counter_level level = {.window = window, .use = use, .time = time};
    if (use->limit && use->limit->spent) {
        level.sum = tally_at(use->limit->spent, (double)window->now) / 60;
        /* Without AccountingStorageEnforce=safe, only having reached the limit stops a job. */
        if (!cluster->settings.enforce.safe)
            return own == WITH_OWN ? level.sum + 2 * LIMIT_SLACK : level.sum;
    }
    if (limit_counts_nodes(use->limit))
        level.nodes = xcalloc(cluster->nodes.count, sizeof(bool));
    level_add_others(&level);
    if (own == WITH_OWN)
        level_add(&level, window->own);
    free(level.nodes);
    return level.sum;
}

/* What the other components of a heterogeneous job would take. */
static double sum_tried(const struct limit_counter *booked, uint32_t counter)
{
    double sum = 0;
    VEC_EACH (other, &booked->holders)
        if ((*other)->kind == ALLOC_TRIED)
            sum += alloc_use_of(*other, counter);
    return sum;
}

bool limit_counters_have_room(const struct window *window, const struct limit_use *use)
{
    const struct limit_counter *held = alloc_index_counter(&window->books->held, use->counter);
    const struct limit_counter *booked = alloc_index_counter(&window->books->booked, use->counter);
    double most = use->most + LIMIT_SLACK;
    if (isinf(most))
        return true;
    /* Channels are not booked. Each job that makes way for a booked one frees a channel too. */
    if (use->counter == COUNTER_OF_CHANNELS)
        return !window->is_at_once || held->sum + sum_tried(booked, use->counter) + use->amount <= most;
    /* The counters' sums settle most cases. */
    if (!limit_counts_minutes(use->limit)) {
        if (held->sum + booked->sum + use->amount <= most)
            return true;
        if (window->is_at_once && !limit_counts_nodes(use->limit) && held->sum + use->amount > most)
            return false;
    }
    VEC_EACH (other, &booked->holders)
        if (window_runs_into(window, *other) && level_at(window, use, (*other)->start, WITH_OWN) > most)
            return false;
    return level_at(window, use, window->own->start, WITH_OWN) <= most;
}

struct breach limit_counters_check(const struct window *window)
{
    if (!window->own->limit_uses.count)
        return (struct breach){0};
    /* A reservation gives no right to another's licences. Its own have counters of their own. */
    struct alloc own = *window->own;
    struct window outside = *window;
    own.reservation = NULL;
    outside.own = &own;
    VEC_EACH (use, &own.limit_uses)
        if (!limit_counters_have_room(&outside, use))
            return (struct breach){
                .found = true, .limit = use->limit, .is_of_channels = use->counter == COUNTER_OF_CHANNELS};
    return (struct breach){0};
}

bool limit_counters_is_full(const struct books_view *books, const struct shape *shape, const struct limit *limit,
                            double *most_held)
{
    SCOPED(tres_list, asked);
    if (limit_counts_minutes(limit) || limit_counts_nodes(limit))
        return false;
    shape_list_tres(shape, &asked);
    double amount = limit_amount(limit, shape_assoc_policy(shape), &asked);
    *most_held = limit->most + LIMIT_SLACK - amount;
    return amount > 0 && *most_held >= 0 &&
           alloc_index_counter(&books->held, counter_of_limit(limit))->sum > *most_held;
}

void limit_counters_mark_nodes(const struct window *window, const struct limit *limit, bool *nodes)
{
    struct limit_use use = {.counter = counter_of_limit(limit), .limit = limit};
    struct counter_level level = {.window = window, .use = &use, .time = window->own->start, .nodes = nodes};
    level_add_others(&level);
}

bool limit_counters_find_excess(const struct books_view *books, const struct shape *shape, const struct limit *limit,
                                bool broke_when_placed, int64_t now, struct limit_excess *excess)
{
    const struct assoc_policy *rules = shape_assoc_policy(shape);
    SCOPED(tres_list, tres);
    SCOPED(alloc, own);
    struct window window = {.books = books, .own = &own, .now = now, .is_at_once = true};
    shape_begin_alloc(shape, &own, NULL, now, 0);
    shape_list_tres(shape, &tres);
    double asked = limit_wanted_as_asked(limit, rules, &tres, shape_request(shape)->time_limit_min);
    *excess = (struct limit_excess){.limit = limit, .wanted = asked};
    if (limit->counter != NO_COUNTER && (broke_when_placed || limit_amount(limit, rules, &tres) > 0)) {
        struct limit_use use = {.counter = counter_of_limit(limit), .limit = limit};
        excess->holders = &alloc_index_counter(&books->held, use.counter)->holders;
        excess->used = level_at(&window, &use, now, WITHOUT_OWN);
    }
    bool is_spent = excess->holders && limit->spent && excess->used >= limit->most;
    bool breaks_as_asked = is_spent || limit_is_broken_by(limit, excess->used + asked);
    excess->has_other_types = !breaks_as_asked && text_after(limit->record->tres, "gres/gpu:");
    if (broke_when_placed) {
        if (!breaks_as_asked) {
            shape_place_smallest(shape, books, &own.placement);
            double as_placed = limit_wanted_as_placed(limit, &own, books->cluster);
            excess->wanted = as_placed > 0 ? as_placed : 1;
        }
        return true;
    }
    /* The job might share the nodes that are counted already. */
    if (limit_counts_nodes(limit))
        return breaks_as_asked && limit_is_broken_by(limit, asked);
    return breaks_as_asked;
}

uint64_t licenses_used(const struct books_view *books, size_t license)
{
    double used = alloc_index_counter(&books->held, counter_of_license(books->cluster, NULL, license))->sum;
    VEC_EACH (reservation, &books->reservations)
        used += alloc_index_counter(&books->held, counter_of_license(books->cluster, *reservation, license))->sum;
    return (uint64_t)used;
}

uint64_t licenses_free(const struct books_view *books, const struct shape *shape, size_t license, int64_t now)
{
    struct alloc own = {0};
    struct window window = {.books = books, .own = &own, .now = now, .is_at_once = true};
    shape_begin_alloc(shape, &own, NULL, now, 0);
    struct limit_use use = limit_use_of_license(books->cluster, &own, (struct license_want){.index = license});
    own.reservation = NULL; /* as in limit_counters_check() */
    double taken = level_at(&window, &use, now, WITHOUT_OWN);
    VEC_EACH (other, &alloc_index_counter(&books->booked, use.counter)->holders)
        if (window_runs_into(&window, *other))
            taken = MAX(taken, level_at(&window, &use, (*other)->start, WITHOUT_OWN));
    return (uint64_t)MAX(0, use.most - taken);
}
