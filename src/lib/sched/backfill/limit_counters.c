/* Licences and limits. */
#include <math.h>

#include "lib/sched/internal.h"

/* Usage factors and minutes are fractional, so their sums are not exact. */
#define SLACK 1e-6

enum { MOST_DETOURS = 4 };

static bool counts_nodes(const struct cap *cap)
{
    return cap && cap->kind->measure == MEASURE_AMOUNT && streq(cap->limit->tres, "node");
}

static double amount_for(const struct cap *cap, const struct standing *standing, const struct tres_list *tres)
{
    if (cap->kind->measure == MEASURE_SUBMITTED)
        return 0;
    if (!limit_names_tres(cap->limit->kind))
        return 1;
    /* Billing counts in whole units, as it is shown. */
    double amount = tres_get(tres, cap->limit->tres);
    return (streq(cap->limit->tres, "billing") ? (double)(uint64_t)amount : amount) *
           (cap->spent ? standing->qos->usage_factor : 1);
}

/* Each reservation has a gauge for each licence, after the cluster's own. The limits' gauges follow those. */
static uint32_t gauge_of_cap(const struct sched *sched, const struct cap *cap)
{
    return (uint32_t)(sched->cluster->licenses.count * (1 + sched->reserves.count)) + cap->gauge;
}

static struct draw draw_license(const struct sched *sched, const struct holding *holding, struct license_want want)
{
    const struct reserve *reserve = holding->tenure == TENURE_RESERVED ? NULL : holding->reserve;
    for (size_t i = 0; reserve && i < MOST_LICENSE_KINDS && reserve->holding.licenses[i].count; i++)
        if (reserve->holding.licenses[i].index == want.index)
            return (struct draw){(uint32_t)(sched->cluster->licenses.count * (1 + reserve->number) + want.index),
                                 (double)want.count, (double)reserve->holding.licenses[i].count};
    return (struct draw){(uint32_t)want.index, (double)want.count,
                         (double)sched->cluster->licenses.items[want.index].count};
}

void gauges_draw(const struct sched *sched, struct holding *holding, const struct tres_list *asked)
{
    SCOPED(tres_list, given);
    holding->draws.count = 0;
    for (size_t i = 0; i < MOST_LICENSE_KINDS && holding->licenses[i].count; i++)
        VEC_PUSH(&holding->draws, draw_license(sched, holding, holding->licenses[i]));
    if (!holding->standing || !holding->standing->caps.count)
        return;
    if (!asked)
        holding_list_tres(holding, sched->cluster, &given);
    VEC_EACH (cap, &holding->standing->caps) {
        double amount = amount_for(cap, holding->standing, asked ? asked : &given);
        if (cap->gauge != NO_GAUGE && amount > 0)
            VEC_PUSH(&holding->draws, (struct draw){gauge_of_cap(sched, cap), amount, cap->most, cap});
    }
}

/* What a limit sees of one job by itself. */
static double wanted_alone(const struct cap *cap, const struct standing *standing, const struct tres_list *tres,
                           double minutes)
{
    double amount = amount_for(cap, standing, tres);
    if (cap->spent && !standing->policy->cluster->settings.enforce.safe)
        return 0;
    if (cap->kind->measure == MEASURE_PER_NODE)
        return ceil(amount / MAX(1, tres_get(tres, "node")));
    bool timed = cap->kind->measure == MEASURE_WALL || cap->kind->measure >= MEASURE_MINUTES;
    return timed && amount > 0 ? amount * minutes : amount;
}

static bool breaks(const struct cap *cap, double wanted)
{
    return cap->kind->measure == MEASURE_LEAST ? wanted < cap->most : wanted > cap->most + SLACK;
}

static double minutes_of(const struct shape *shape)
{
    uint32_t limit = shape->demand.request.time_limit_min;
    return limit == UNLIMITED ? INFINITY : (double)limit;
}

const struct cap *gauges_find_bar(const struct shape *shape)
{
    if (!shape->standing)
        return NULL;
    VEC_EACH (cap, &shape->standing->caps)
        if (breaks(cap, wanted_alone(cap, shape->standing, &shape->asked, minutes_of(shape))))
            return cap;
    return NULL;
}

/* The most that the placement has of what the limit counts. */
static double wanted_as_placed(const struct cap *cap, const struct holding *holding, const struct cluster *cluster)
{
    bool by_node = cap->kind->measure == MEASURE_PER_NODE;
    double most = 0, minutes = holding->end == NEVER ? INFINITY : (double)(holding->end - holding->start) / 60;
    for (size_t i = 0; i < (by_node ? holding->placement.count : 1); i++) {
        SCOPED(tres_list, tres);
        struct holding piece = *holding;
        if (by_node)
            piece.placement = (struct placement){&holding->placement.items[i], 1};
        holding_list_tres(&piece, cluster, &tres);
        most = MAX(most, wanted_alone(cap, holding->standing, &tres, minutes));
    }
    return most;
}

static struct breach check_alone(const struct window *window)
{
    const struct holding *own = window->own;
    for (size_t i = 0; own->standing && i < own->standing->caps.count; i++) {
        const struct cap *cap = &own->standing->caps.items[i];
        if (cap->gauge == NO_GAUGE && cap->kind->measure != MEASURE_LEAST &&
            breaks(cap, wanted_as_placed(cap, own, window->sched->cluster)))
            return (struct breach){true, cap};
    }
    return (struct breach){0};
}

/* One moment's sum on one gauge. */
struct level {
    const struct window *window;
    const struct draw *draw;
    int64_t time;
    double sum;
    bool *nodes; /* those that are counted already, where a limit counts nodes */
};

static void level_add(struct level *level, const struct holding *holding)
{
    const struct cap *cap = level->draw->cap;
    double amount = holding_drawn(holding, level->draw->gauge);
    if (!level->nodes) {
        bool timed = cap && (cap->spent || cap->kind->measure == MEASURE_MINUTES);
        int64_t end = holding->end == NEVER ? FAR : holding->end;
        level->sum += timed ? amount * (double)MAX(0, end - level->time) / 60 : amount;
        return;
    }
    VEC_EACH (part, &holding->placement) {
        level->sum += !level->nodes[part->node];
        level->nodes[part->node] = true;
    }
}

static void level_add_others(struct level *level)
{
    const struct ledger *ledgers[] = {&level->window->sched->held, &level->window->sched->booked};
    for (size_t i = 0; i < COUNT(ledgers); i++)
        VEC_EACH (other, &ledger_gauge(ledgers[i], level->draw->gauge)->holders)
            if (window_heeds(level->window, *other, level->time))
                level_add(level, *other);
}

static double level_at(const struct window *window, const struct draw *draw, int64_t time, bool with_own)
{
    const struct sched *sched = window->sched;
    struct level level = {window, draw, time};
    if (draw->cap && draw->cap->spent) {
        level.sum = tally_at(draw->cap->spent, (double)window->now) / 60;
        if (!sched->cluster->settings.enforce.safe)
            return level.sum + (with_own ? 2 * SLACK : 0); /* to have reached it is enough */
    }
    level.nodes = counts_nodes(draw->cap) ? xcalloc(sched->cluster->nodes.count, sizeof(bool)) : NULL;
    level_add_others(&level);
    if (with_own)
        level_add(&level, window->own);
    free(level.nodes);
    return level.sum;
}

static bool has_room(const struct window *window, const struct draw *draw)
{
    const struct gauge *held = ledger_gauge(&window->sched->held, draw->gauge),
                       *booked = ledger_gauge(&window->sched->booked, draw->gauge);
    bool plain = !draw->cap || (!draw->cap->spent && draw->cap->kind->measure != MEASURE_MINUTES);
    double most = draw->most + SLACK;
    if (isinf(most) || (plain && held->sum + booked->sum + draw->amount <= most))
        return true;
    if (plain && window->at_once && !counts_nodes(draw->cap) && held->sum + draw->amount > most)
        return false;
    VEC_EACH (other, &booked->holders)
        if (window_meets(window, *other) && level_at(window, draw, (*other)->start, true) > most)
            return false;
    return level_at(window, draw, window->own->start, true) <= most;
}

struct breach gauges_check(const struct window *window)
{
    /* A reservation gives no right to another's licences. Its own have their own gauges. */
    struct holding own = *window->own;
    struct window plain = {window->sched, &own, window->now, window->at_once};
    own.reserve = NULL;
    VEC_EACH (draw, &own.draws)
        if (!has_room(&plain, draw))
            return (struct breach){true, draw->cap};
    return (struct breach){0};
}

/* How many of the `placed` GPUs that broke the limit it would allow. */
static uint32_t allowance(const struct window *window, const struct cap *cap, uint32_t placed)
{
    uint32_t good = 0, bad = placed;
    if (cap->gauge == NO_GAUGE)
        return (uint32_t)(placed * (cap->most + SLACK) / wanted_as_placed(cap, window->own, window->sched->cluster));
    VEC_EACH (draw, &window->own->draws) {
        double each = draw->amount / placed;
        while (draw->cap == cap && bad - good > 1) {
            uint32_t probe = good + (bad - good) / 2;
            draw->amount = each * probe;
            *(has_room(window, draw) ? &good : &bad) = probe;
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
static void ration_type(const struct window *window, const struct cap *cap, uint32_t type, struct pool *view)
{
    const struct node *nodes = window->sched->cluster->nodes.items;
    uint32_t placed = 0, per_node = cap->kind->measure == MEASURE_PER_NODE ? (uint32_t)cap->most : 0;
    for (size_t node = 0; node < window->sched->cluster->nodes.count; node++) {
        uint64_t typed = view[node].gpus & node_gpus_of_type(&nodes[node], type);
        view[node].gpus ^= typed ^ lowest_of(typed, per_node);
    }
    VEC_EACH (part, &window->own->placement)
        placed += count_bits(part->pool.gpus & node_gpus_of_type(&nodes[part->node], type));
    uint32_t left = placed && cap->kind->measure != MEASURE_PER_NODE ? allowance(window, cap, placed) : 0;
    VEC_EACH (part, &window->own->placement) {
        uint64_t kept = lowest_of(part->pool.gpus & node_gpus_of_type(&nodes[part->node], type), left);
        view[part->node].gpus |= kept;
        left -= count_bits(kept);
    }
}

static void keep_to_counted_nodes(const struct window *window, const struct cap *cap, struct pool *view)
{
    size_t count = window->sched->cluster->nodes.count;
    struct level level = {window, &(struct draw){gauge_of_cap(window->sched, cap), .cap = cap}, window->own->start,
                          .nodes = xcalloc(count, sizeof(bool))};
    level_add_others(&level);
    for (size_t node = 0; node < count; node++)
        view[node] = level.nodes[node] ? view[node] : (struct pool){0};
    free(level.nodes);
}

/* Takes from the room what the limit counts, where the job might do without: one type of GPU, or further nodes. */
static bool make_detour(const struct window *window, const struct cap *cap, struct room *room)
{
    const struct sched *sched = window->sched;
    const char *name = cap ? text_after(cap->limit->tres, "gres/gpu:") : NULL;
    int type = name ? cluster_find_gpu_type(sched->cluster, name) : -1;
    bool by_nodes = counts_nodes(cap) && cap->gauge != NO_GAUGE;
    if (type <= 0 && !by_nodes)
        return false;
    if (room->pools != sched->spare_view)
        room->pools = memcpy(sched->spare_view, room->pools, sched->cluster->nodes.count * sizeof(struct pool));
    if (type > 0)
        ration_type(window, cap, (uint32_t)type, sched->spare_view);
    if (by_nodes)
        keep_to_counted_nodes(window, cap, sched->spare_view);
    return true;
}

bool gauges_place(const struct window *window, const struct demand *demand, struct room room, struct breach *breach)
{
    const struct sched *sched = window->sched;
    struct demand modest = *demand;
    *breach = (struct breach){0};
    for (size_t turn = 0; turn < MOST_DETOURS && place_in(&modest, room, &window->own->placement); turn++) {
        gauges_draw(sched, window->own, NULL);
        struct breach found = check_alone(window);
        found = found.found ? found : gauges_check(window);
        if (!found.found)
            return true;
        *breach = breach->found ? *breach : found;
        if (modest.request.most_nodes) {
            modest.request.most_nodes = false;
            continue;
        }
        if (!make_detour(window, found.cap, &room))
            break;
    }
    placement_done(&window->own->placement);
    return false;
}

bool sched_overdraft(const struct sched *sched, const struct shape *shape, const struct cap *cap, int64_t now,
                     struct overdraft *overdraft)
{
    struct holding own = holding_for(shape, NULL, now, 0);
    own.placement = shape->smallest;
    /* Rounding up to whole cores, or a type of GPU that was not named, shows only in a placement. */
    bool as_placed = shape->cap == cap && shape->barred == REASON__None;
    double asked = wanted_alone(cap, shape->standing, &shape->asked, minutes_of(shape));
    *overdraft = (struct overdraft){cap, .wanted = asked};
    if (cap->gauge != NO_GAUGE && amount_for(cap, shape->standing, &shape->asked) + as_placed > 0) {
        overdraft->gauge_number = gauge_of_cap(sched, cap);
        overdraft->gauge = ledger_gauge(&sched->held, overdraft->gauge_number);
        overdraft->used = level_at(&(struct window){(struct sched *)sched, &own, now, true},
                                   &(struct draw){overdraft->gauge_number, .cap = cap}, now, false);
    }
    bool over =
        breaks(cap, overdraft->used + asked) || (overdraft->gauge && cap->spent && overdraft->used >= cap->most);
    if (!over && as_placed)
        overdraft->wanted = MAX(1, wanted_as_placed(cap, &own, sched->cluster));
    overdraft->has_other_types = !over && text_after(cap->limit->tres, "gres/gpu:");
    return as_placed || (over && (!counts_nodes(cap) || breaks(cap, asked)));
}

uint64_t sched_licenses_used(const struct sched *sched, size_t license)
{
    double used = 0;
    for (size_t i = 0; i <= sched->reserves.count; i++)
        used += ledger_gauge(&sched->held, (uint32_t)(sched->cluster->licenses.count * i + license))->sum;
    return (uint64_t)used;
}

uint64_t sched_licenses_free(const struct sched *sched, const struct shape *shape, size_t license, int64_t now)
{
    struct holding own = holding_for(shape, NULL, now, 0);
    struct window window = {(struct sched *)sched, &own, now, true};
    struct draw draw = draw_license(sched, &own, (struct license_want){license});
    own.reserve = NULL;
    double taken = level_at(&window, &draw, now, false);
    VEC_EACH (other, &ledger_gauge(&sched->booked, draw.gauge)->holders)
        if (window_meets(&window, *other))
            taken = MAX(taken, level_at(&window, &draw, (*other)->start, false));
    return (uint64_t)MAX(0, draw.most - taken);
}
