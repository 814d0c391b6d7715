/* Licences and limits. */
#include <math.h>

#include "lib/policy/assoc_policy.h"
#include "lib/sched/internal.h"

/* Usage factors and minutes are fractional, so their sums are not exact. */
#define SLACK 1e-6

enum { MAX_DETOURS = 4 };

static bool counts_nodes(const struct limit *limit)
{
    return limit && limit->kind->measure == MEASURE_AMOUNT && streq(limit->record->tres, "node");
}

static double amount_for(const struct limit *limit, const struct assoc_policy *assoc_policy,
                         const struct tres_list *tres)
{
    if (limit->kind->measure == MEASURE_SUBMITTED)
        return 0;
    if (!limit_names_tres(limit->record->kind))
        return 1;
    /* Billing counts in whole units, as it is shown. */
    double amount = tres_get(tres, limit->record->tres);
    return (streq(limit->record->tres, "billing") ? (double)(uint64_t)amount : amount) *
           (limit->spent ? assoc_policy->qos->usage_factor : 1);
}

/* Each reservation has a gauge for each licence, after the cluster's own. The limits' gauges follow those. */
static uint32_t counter_of_limit(const struct sched *sched, const struct limit *limit)
{
    return (uint32_t)(sched->cluster->licenses.count * (1 + sched->reserves.count)) + limit->counter;
}

static struct limit_use use_license(const struct sched *sched, const struct alloc *alloc, struct license_want want)
{
    const struct sched_reservation *reserve = alloc->kind == ALLOC_RESERVED ? NULL : alloc->reservation;
    for (size_t i = 0; reserve && i < MAX_LICENSE_KINDS && reserve->alloc.licenses[i].count; i++)
        if (reserve->alloc.licenses[i].index == want.index)
            return (struct limit_use){(uint32_t)(sched->cluster->licenses.count * (1 + reserve->number) + want.index),
                                      (double)want.count, (double)reserve->alloc.licenses[i].count};
    return (struct limit_use){(uint32_t)want.index, (double)want.count,
                              (double)sched->cluster->licenses.items[want.index].count};
}

void limit_counters_list_uses(const struct sched *sched, struct alloc *alloc, const struct tres_list *asked)
{
    SCOPED(tres_list, given);
    alloc->limit_uses.count = 0;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && alloc->licenses[i].count; i++)
        VEC_PUSH(&alloc->limit_uses, use_license(sched, alloc, alloc->licenses[i]));
    if (!alloc->assoc_policy || !alloc->assoc_policy->limits.count)
        return;
    if (!asked)
        alloc_list_tres(alloc, sched->cluster, &given);
    VEC_EACH (limit, &alloc->assoc_policy->limits) {
        double amount = amount_for(limit, alloc->assoc_policy, asked ? asked : &given);
        if (limit->counter != NO_COUNTER && amount > 0)
            VEC_PUSH(&alloc->limit_uses,
                     (struct limit_use){counter_of_limit(sched, limit), amount, limit->most, limit});
    }
}

/* What a limit sees of one job by itself. */
static double wanted_alone(const struct limit *limit, const struct assoc_policy *assoc_policy,
                           const struct tres_list *tres, double minutes)
{
    double amount = amount_for(limit, assoc_policy, tres);
    if (limit->spent && !assoc_policy->policy->cluster->settings.enforce.safe)
        return 0;
    if (limit->kind->measure == MEASURE_PER_NODE)
        return ceil(amount / MAX(1, tres_get(tres, "node")));
    bool timed = limit->kind->measure == MEASURE_WALL || limit->kind->measure >= MEASURE_MINUTES;
    return timed && amount > 0 ? amount * minutes : amount;
}

static bool breaks(const struct limit *limit, double wanted)
{
    return limit->kind->measure == MEASURE_LEAST ? wanted < limit->most : wanted > limit->most + SLACK;
}

static double minutes_of(const struct shape *shape)
{
    uint32_t limit = shape->demand.request.time_limit_min;
    return limit == UNLIMITED ? INFINITY : (double)limit;
}

const struct limit *limit_counters_find_bar(const struct shape *shape)
{
    if (!shape->assoc_policy)
        return NULL;
    VEC_EACH (limit, &shape->assoc_policy->limits)
        if (breaks(limit, wanted_alone(limit, shape->assoc_policy, &shape->asked, minutes_of(shape))))
            return limit;
    return NULL;
}

/* The most that the placement has of what the limit counts. */
static double wanted_as_placed(const struct limit *limit, const struct alloc *alloc, const struct cluster *cluster)
{
    bool by_node = limit->kind->measure == MEASURE_PER_NODE;
    double most = 0, minutes = alloc->end == NEVER ? INFINITY : (double)(alloc->end - alloc->start) / 60;
    for (size_t i = 0; i < (by_node ? alloc->placement.count : 1); i++) {
        SCOPED(tres_list, tres);
        struct alloc piece = *alloc;
        if (by_node)
            piece.placement = (struct placement){&alloc->placement.items[i], 1};
        alloc_list_tres(&piece, cluster, &tres);
        most = MAX(most, wanted_alone(limit, alloc->assoc_policy, &tres, minutes));
    }
    return most;
}

static struct breach check_alone(const struct window *window)
{
    const struct alloc *own = window->own;
    for (size_t i = 0; own->assoc_policy && i < own->assoc_policy->limits.count; i++) {
        const struct limit *limit = &own->assoc_policy->limits.items[i];
        if (limit->counter == NO_COUNTER && limit->kind->measure != MEASURE_LEAST &&
            breaks(limit, wanted_as_placed(limit, own, window->sched->cluster)))
            return (struct breach){true, limit};
    }
    return (struct breach){0};
}

/* One moment's sum on one gauge. */
struct level {
    const struct window *window;
    const struct limit_use *limit_use;
    int64_t time;
    double sum;
    bool *nodes; /* those that are counted already, where a limit counts nodes */
};

static void level_add(struct level *level, const struct alloc *alloc)
{
    const struct limit *limit = level->limit_use->limit;
    double amount = alloc_use_of(alloc, level->limit_use->counter);
    if (!level->nodes) {
        bool timed = limit && (limit->spent || limit->kind->measure == MEASURE_MINUTES);
        int64_t end = alloc->end == NEVER ? FAR : alloc->end;
        level->sum += timed ? amount * (double)MAX(0, end - level->time) / 60 : amount;
        return;
    }
    VEC_EACH (part, &alloc->placement) {
        level->sum += !level->nodes[part->node];
        level->nodes[part->node] = true;
    }
}

static void level_add_others(struct level *level)
{
    const struct ledger *ledgers[] = {&level->window->sched->held, &level->window->sched->booked};
    for (size_t i = 0; i < COUNT(ledgers); i++)
        VEC_EACH (other, &ledger_counter(ledgers[i], level->limit_use->counter)->holders)
            if (window_heeds(level->window, *other, level->time))
                level_add(level, *other);
}

static double level_at(const struct window *window, const struct limit_use *limit_use, int64_t time, bool with_own)
{
    const struct sched *sched = window->sched;
    struct level level = {window, limit_use, time};
    if (limit_use->limit && limit_use->limit->spent) {
        level.sum = tally_at(limit_use->limit->spent, (double)window->now) / 60;
        if (!sched->cluster->settings.enforce.safe)
            return level.sum + (with_own ? 2 * SLACK : 0); /* to have reached it is enough */
    }
    level.nodes = counts_nodes(limit_use->limit) ? xcalloc(sched->cluster->nodes.count, sizeof(bool)) : NULL;
    level_add_others(&level);
    if (with_own)
        level_add(&level, window->own);
    free(level.nodes);
    return level.sum;
}

static bool has_room(const struct window *window, const struct limit_use *limit_use)
{
    const struct counter *held = ledger_counter(&window->sched->held, limit_use->counter),
                         *booked = ledger_counter(&window->sched->booked, limit_use->counter);
    bool plain = !limit_use->limit || (!limit_use->limit->spent && limit_use->limit->kind->measure != MEASURE_MINUTES);
    double most = limit_use->most + SLACK;
    if (isinf(most) || (plain && held->sum + booked->sum + limit_use->amount <= most))
        return true;
    if (plain && window->at_once && !counts_nodes(limit_use->limit) && held->sum + limit_use->amount > most)
        return false;
    VEC_EACH (other, &booked->holders)
        if (window_meets(window, *other) && level_at(window, limit_use, (*other)->start, true) > most)
            return false;
    return level_at(window, limit_use, window->own->start, true) <= most;
}

struct breach limit_counters_check(const struct window *window)
{
    /* A reservation gives no right to another's licences. Its own have their own gauges. */
    struct alloc own = *window->own;
    struct window plain = {window->sched, &own, window->now, window->at_once};
    own.reservation = NULL;
    VEC_EACH (limit_use, &own.limit_uses)
        if (!has_room(&plain, limit_use))
            return (struct breach){true, limit_use->limit};
    return (struct breach){0};
}

/* How many of the `placed` GPUs that broke the limit it would allow. */
static uint32_t allowance(const struct window *window, const struct limit *limit, uint32_t placed)
{
    uint32_t good = 0, bad = placed;
    if (limit->counter == NO_COUNTER)
        return (uint32_t)(placed * (limit->most + SLACK) /
                          wanted_as_placed(limit, window->own, window->sched->cluster));
    VEC_EACH (limit_use, &window->own->limit_uses) {
        double each = limit_use->amount / placed;
        while (limit_use->limit == limit && bad - good > 1) {
            uint32_t probe = good + (bad - good) / 2;
            limit_use->amount = each * probe;
            *(has_room(window, limit_use) ? &good : &bad) = probe;
        }
    }
    return good;
}

static uint64_t lowest_of(uint64_t bits, uint32_t count)
{
    uint64_t rest = bits;
    while (rest && count--)
        rest &= rest - 1;
    return bits & ~rest;
}

/* Leaves in the view only as many GPUs of the type as the limit allows. Those just tried are known to suit the job. */
static void ration_type(const struct window *window, const struct limit *limit, uint32_t type, struct pool *view)
{
    const struct node *nodes = window->sched->cluster->nodes.items;
    uint32_t placed = 0, per_node = limit->kind->measure == MEASURE_PER_NODE ? (uint32_t)limit->most : 0;
    for (size_t node = 0; node < window->sched->cluster->nodes.count; node++) {
        uint64_t typed = view[node].gpus & node_gpus_of_type(&nodes[node], type);
        view[node].gpus ^= typed ^ lowest_of(typed, per_node);
    }
    VEC_EACH (part, &window->own->placement)
        placed += count_bits(part->pool.gpus & node_gpus_of_type(&nodes[part->node], type));
    uint32_t left = placed && limit->kind->measure != MEASURE_PER_NODE ? allowance(window, limit, placed) : 0;
    VEC_EACH (part, &window->own->placement) {
        uint64_t kept = lowest_of(part->pool.gpus & node_gpus_of_type(&nodes[part->node], type), left);
        view[part->node].gpus |= kept;
        left -= count_bits(kept);
    }
}

static void keep_to_counted_nodes(const struct window *window, const struct limit *limit, struct pool *view)
{
    size_t count = window->sched->cluster->nodes.count;
    struct level level = {window, &(struct limit_use){counter_of_limit(window->sched, limit), .limit = limit},
                          window->own->start, .nodes = xcalloc(count, sizeof(bool))};
    level_add_others(&level);
    for (size_t node = 0; node < count; node++)
        view[node] = level.nodes[node] ? view[node] : (struct pool){0};
    free(level.nodes);
}

/* Takes from the room what the limit counts, where the job might do without: one type of GPU, or further nodes. */
static bool make_detour(const struct window *window, const struct limit *limit, struct room *room)
{
    const struct sched *sched = window->sched;
    const char *name = limit ? text_after(limit->record->tres, "gres/gpu:") : NULL;
    int type = name ? cluster_find_gpu_type(sched->cluster, name) : -1;
    bool by_nodes = counts_nodes(limit) && limit->counter != NO_COUNTER;
    if (type <= 0 && !by_nodes)
        return false;
    if (room->pools != sched->spare_view)
        room->pools = memcpy(sched->spare_view, room->pools, sched->cluster->nodes.count * sizeof(struct pool));
    if (type > 0)
        ration_type(window, limit, (uint32_t)type, sched->spare_view);
    if (by_nodes)
        keep_to_counted_nodes(window, limit, sched->spare_view);
    return true;
}

bool limit_counters_place(const struct window *window, const struct demand *demand, struct room room,
                          struct breach *breach)
{
    const struct sched *sched = window->sched;
    struct demand modest = *demand;
    *breach = (struct breach){0};
    for (size_t turn = 0; turn < MAX_DETOURS && place_in(&modest, room, &window->own->placement); turn++) {
        limit_counters_list_uses(sched, window->own, NULL);
        struct breach found = check_alone(window);
        found = found.found ? found : limit_counters_check(window);
        if (!found.found)
            return true;
        *breach = breach->found ? *breach : found;
        if (modest.request.wants_many_nodes) {
            modest.request.wants_many_nodes = false;
            continue;
        }
        if (!make_detour(window, found.limit, &room))
            break;
    }
    placement_done(&window->own->placement);
    return false;
}

bool sched_overdraft(const struct sched *sched, const struct shape *shape, const struct limit *limit, int64_t now,
                     struct overdraft *overdraft)
{
    struct alloc own = alloc_for(shape, NULL, now, 0);
    own.placement = shape->smallest;
    /* Rounding up to whole cores, or a type of GPU that was not named, shows only in a placement. */
    bool as_placed = shape->limit == limit && shape->barred == REASON__None;
    double asked = wanted_alone(limit, shape->assoc_policy, &shape->asked, minutes_of(shape));
    *overdraft = (struct overdraft){limit, .wanted = asked};
    if (limit->counter != NO_COUNTER && amount_for(limit, shape->assoc_policy, &shape->asked) + as_placed > 0) {
        overdraft->counter_number = counter_of_limit(sched, limit);
        overdraft->counter = ledger_counter(&sched->held, overdraft->counter_number);
        overdraft->used = level_at(&(struct window){(struct sched *)sched, &own, now, true},
                                   &(struct limit_use){overdraft->counter_number, .limit = limit}, now, false);
    }
    bool over = breaks(limit, overdraft->used + asked) ||
                (overdraft->counter && limit->spent && overdraft->used >= limit->most);
    if (!over && as_placed)
        overdraft->wanted = MAX(1, wanted_as_placed(limit, &own, sched->cluster));
    overdraft->has_other_types = !over && text_after(limit->record->tres, "gres/gpu:");
    return as_placed || (over && (!counts_nodes(limit) || breaks(limit, asked)));
}

uint64_t sched_licenses_used(const struct sched *sched, size_t license)
{
    double used = 0;
    for (size_t i = 0; i <= sched->reserves.count; i++)
        used += ledger_counter(&sched->held, (uint32_t)(sched->cluster->licenses.count * i + license))->sum;
    return (uint64_t)used;
}

uint64_t sched_licenses_free(const struct sched *sched, const struct shape *shape, size_t license, int64_t now)
{
    struct alloc own = alloc_for(shape, NULL, now, 0);
    struct window window = {(struct sched *)sched, &own, now, true};
    struct limit_use limit_use = use_license(sched, &own, (struct license_want){license});
    own.reservation = NULL;
    double taken = level_at(&window, &limit_use, now, false);
    VEC_EACH (other, &ledger_counter(&sched->booked, limit_use.counter)->holders)
        if (window_meets(&window, *other))
            taken = MAX(taken, level_at(&window, &limit_use, (*other)->start, false));
    return (uint64_t)MAX(0, limit_use.most - taken);
}
