#include "lib/sched/backfill/window.h"

#include "lib/sched/books/shared_cards.h"

static inline bool gives_way_to_reservation(const struct alloc *own, const struct sched_reservation *reservation)
{
    if (!own->reservation)
        return true;
    if (own->reservation == reservation)
        return false;
    if (reservation->maintenance && !own->reservation->maintenance)
        return true;
    return reservation_lets_roam(own->reservation);
}

static inline bool gives_way_to(const struct alloc *own, const struct alloc *other)
{
    if (other->kind == ALLOC_RESERVED)
        return gives_way_to_reservation(own, other->reservation);
    if (other->job == own->job)
        return other->kind == ALLOC_TRIED;
    /* A reservation ends its jobs, so those that are booked for afterwards are no reason to leave it idle. */
    if (own->reservation && !reservation_lets_roam(own->reservation) && other->kind == ALLOC_BOOKED &&
        other->reservation != own->reservation && other->start >= own->reservation->alloc.end)
        return false;
    bool is_ahead = other->rank < own->rank && other->is_entered;
    if (!is_ahead && other->kind != ALLOC_PREEMPTING)
        return false;
    /* A job need not keep clear of one that it could preempt. */
    const struct assoc_policy *rules = own->assoc_policy;
    return !(rules && rules->preempts_any && assoc_policy_preempts(rules, other->assoc_policy));
}

static inline bool heeds(const struct window *window, const struct alloc *other, int64_t time)
{
    if (other->kind == ALLOC_TRIED) /* it starts when the window does, wherever that has slid to */
        return time - window->own->start < other->end - other->start;
    if (other->kind != ALLOC_HELD)
        return other->start <= time && time < other->end && gives_way_to(window->own, other);
    if (window->is_at_once && time == window->own->start)
        return true;
    return alloc_end(other, window->now) > time;
}

bool window_gives_way_to(const struct window *window, const struct alloc *other)
{
    return gives_way_to(window->own, other);
}

bool window_heeds(const struct window *window, const struct alloc *other, int64_t time)
{
    return heeds(window, other, time);
}

bool window_runs_into(const struct window *window, const struct alloc *other)
{
    return other->start > window->own->start && other->start < window->own->end && gives_way_to(window->own, other);
}

bool window_meets(const struct window *window, const struct alloc *other)
{
    return window_heeds(window, other, window->now) || window_runs_into(window, other);
}

/* Most jobs do, and their pools then need not be copied. */
static inline bool keeps_all(const struct alloc *alloc)
{
    return !alloc->is_victim && !alloc->lends_cpus;
}

static struct pool kept_by(const struct window *window, const struct node_entry *entry)
{
    struct pool kept = alloc_withheld(entry->alloc, entry->part);
    if (entry->alloc->is_victim) {
        struct pool freed = alloc_freed_by_preemption(entry->alloc, entry->part, window->now);
        pool_remove(&kept, &freed);
    }
    return kept;
}

static void remove_held(const struct window *window, const struct node *node, const struct node_entry *entry,
                        struct pool *pool)
{
    if (keeps_all(entry->alloc)) {
        pool_remove_on(node, pool, &entry->part->pool);
        return;
    }

    struct pool kept = kept_by(window, entry);
    pool_remove_on(node, pool, &kept);
}

static void fill_pool_at(const struct window *window, uint32_t index, int64_t time, struct pool *pool)
{
    const struct books_view *books = window->books;
    const struct node *node = &books->cluster->nodes.items[index];
    *pool = books->serving[index];
    VEC_EACH (entry, &books->held.nodes[index])
        if (heeds(window, entry->alloc, time))
            remove_held(window, node, entry, pool);
    VEC_EACH (entry, &books->booked.nodes[index])
        if (heeds(window, entry->alloc, time))
            pool_remove_on(node, pool, &entry->part->pool);
}

/* A reservation of cores leaves the node's memory and other resources to whoever comes first. */
static void keep_inside_reservation(const struct window *window, uint32_t node, struct pool *pool)
{
    const struct sched_reservation *reservation = window->own->reservation;
    if (!reservation || reservation->flexible)
        return;
    VEC_EACH (entry, &window->books->booked.nodes[node])
        if (entry->alloc->kind == ALLOC_RESERVED && entry->alloc->reservation == reservation)
            pool_keep_to(pool, &entry->part->pool);
}

/* As fill_pool_at(), for a node where it matters who the other jobs are. */
static void find_occupancy_at(const struct window *window, uint32_t index, int64_t time, struct occupancy *occupancy)
{
    const struct books_view *books = window->books;
    occupancy_begin(occupancy, books->cluster, index, &window->own->tenant, ALL_TENANCY_RULES, &books->serving[index]);
    occupancy->depth = window->depth;
    keep_inside_reservation(window, index, &occupancy->pool);

    VEC_EACH (entry, &books->held.nodes[index]) {
        bool leaves = entry->alloc->is_victim && !alloc_is_suspendable(entry->alloc, window->now);
        if (leaves || !heeds(window, entry->alloc, time))
            continue;
        if (keeps_all(entry->alloc)) {
            occupancy_add(occupancy, &entry->alloc->tenant, &entry->part->pool);
            continue;
        }
        struct pool kept = kept_by(window, entry);
        occupancy_add(occupancy, &entry->alloc->tenant, &kept);
    }
    VEC_EACH (entry, &books->booked.nodes[index]) {
        if (!heeds(window, entry->alloc, time))
            continue;
        if (entry->alloc->kind == ALLOC_RESERVED)
            pool_remove(&occupancy->pool, &entry->part->pool);
        else
            occupancy_add(occupancy, &entry->alloc->tenant, &entry->part->pool);
    }
}

static void fill_pool_by_terms(const struct window *window, uint32_t index, struct pool *pool)
{
    struct occupancy throughout;
    struct occupancy later;
    find_occupancy_at(window, index, window->own->start, &throughout);
    VEC_EACH (entry, &window->books->booked.nodes[index]) {
        if (!window_runs_into(window, entry->alloc))
            continue;
        find_occupancy_at(window, index, entry->alloc->start, &later);
        occupancy_intersect(&throughout, &later);
    }
    occupancy_fill_pool(&throughout, pool);
}

static bool has_room_by_terms_at(const struct window *window, const struct part *part, int64_t time)
{
    struct occupancy occupancy;
    find_occupancy_at(window, part->node, time, &occupancy);
    return pool_covers(&occupancy.pool, &part->pool, &window->books->cluster->nodes.items[part->node]) &&
           occupancy_has_cpus(&occupancy, &part->pool);
}

/* Under a cap, a pool has only some of the CPUs that would do. So the part is tried at each time by itself. */
static bool has_room_by_terms(const struct window *window, const struct part *part)
{
    VEC_EACH (entry, &window->books->booked.nodes[part->node])
        if (window_runs_into(window, entry->alloc) && !has_room_by_terms_at(window, part, entry->alloc->start))
            return false;
    return has_room_by_terms_at(window, part, window->own->start);
}

bool window_has_terms_on(const struct window *window, uint32_t node)
{
    const struct tenant *own = &window->own->tenant;
    return books_have_terms_for(window->books, own) && books_node_has_terms_for(window->books, own, node);
}

/* What is free can shrink only when something begins, so those are the only times to look at. */
void window_fill_pool(const struct window *window, uint32_t index, struct pool *pool)
{
    const struct node *node = &window->books->cluster->nodes.items[index];
    if (books_have_parts(window->books)) /* so a node may have far more jobs than EFFORT_OF_A_NODE allows for */
        *window->books->effort +=
            window->books->held.nodes[index].count * (1 + window->books->booked.nodes[index].count);
    if (window_has_terms_on(window, index)) {
        fill_pool_by_terms(window, index, pool);
        return;
    }

    fill_pool_at(window, index, window->own->start, pool);
    pool_recount_on(node, pool);
    VEC_EACH (entry, &window->books->booked.nodes[index]) {
        if (!pool->cpu_count)
            break;
        if (!window_runs_into(window, entry->alloc))
            continue;
        struct pool later;
        fill_pool_at(window, index, entry->alloc->start, &later);
        pool_intersect_on(node, pool, &later);
        pool_recount_on(node, pool);
    }
    keep_inside_reservation(window, index, pool);
}

bool window_has_room(const struct window *window)
{
    const struct books_view *books = window->books;
    VEC_EACH (part, &window->own->placement) {
        struct pool pool;
        if (!books->usable[part->node])
            return false;
        if (window_has_terms_on(window, part->node)) {
            if (!has_room_by_terms(window, part))
                return false;
            continue;
        }
        window_fill_pool(window, part->node, &pool);
        if (!pool_covers(&pool, &part->pool, &books->cluster->nodes.items[part->node]))
            return false;
    }
    return window->own->placement.count > 0;
}

/* This is the innermost loop of planning. Its tests follow no pattern, so it combines them without branching. */
uint32_t window_count_gpus(const struct window *window, uint32_t node)
{
    const struct books_view *books = window->books;
    const struct alloc *own = window->own;
    uint64_t gpus = window->is_at_once ? books->free[node].gpus : books->serving[node].gpus;
    if (!window->is_at_once) {
        VEC_EACH (entry, &books->held.nodes[node]) {
            uint64_t all_if_running = -(uint64_t)(entry->end > own->start);
            gpus &= ~(entry->gpus & all_if_running);
        }
    }
    VEC_EACH (entry, &books->booked.nodes[node]) {
        bool collides = ((gpus & entry->gpus) != 0) & (entry->start < own->end) & (own->start < entry->end);
        if (collides && gives_way_to(own, entry->alloc))
            gpus &= ~entry->gpus;
    }
    return count_bits(gpus);
}

/* Whether some one job leaves too few. */
static bool lacks_cpus(const struct window *window, uint32_t node, struct node_need need)
{
    const struct books_view *books = window->books;
    const struct alloc *own = window->own;
    uint32_t all = books->summaries[node].all_cpus;
    uint32_t unneeded = need.all_cpus ? 0 : all - MIN(all, need.cpus);
    VEC_EACH (entry, &books->held.nodes[node])
        if (entry->cpus > unneeded && entry->end > own->start && !entry->alloc->lends_cpus)
            return true;
    VEC_EACH (entry, &books->booked.nodes[node])
        if (entry->cpus > unneeded && entry->start < own->end && own->start < entry->end &&
            gives_way_to(own, entry->alloc))
            return true;
    return false;
}

static bool cards_might_serve(const struct window *window, uint32_t node, struct node_need need)
{
    const struct alloc *own = window->own;
    struct shared_cards cards;
    shared_cards_begin(&cards, window->books, node, &own->tenant, need, own->start);
    VEC_EACH (entry, &window->books->booked.nodes[node]) {
        if (entry->start >= own->end || entry->end <= own->start || !gives_way_to(own, entry->alloc))
            continue;
        if (entry->start <= own->start)
            shared_cards_take(&cards, entry);
        else
            shared_cards_take_later(&cards, entry);
    }
    return shared_cards_might_serve(&cards);
}

bool window_might_serve(const struct window *window, uint32_t node, struct node_need need)
{
    if (window->books->is_naive)
        return true;
    if (need.gpus && books_have_parts(window->books))
        return cards_might_serve(window, node, need);
    if (need.gpus)
        return window_count_gpus(window, node) >= need.gpus;
    return !lacks_cpus(window, node, need);
}

struct candidates window_list_candidates(const struct window *window, const struct demand *demand, struct pool *scratch)
{
    const struct books_view *books = window->books;
    struct numbers *nodes = free_index_list_free(books->free_index, demand);
    *books->effort += nodes->count * EFFORT_OF_A_NODE;
    if (!books->booked.all.count && !books_have_terms_for(books, &window->own->tenant))
        return (struct candidates){.pools = books->free, .among = nodes};
    struct node_need need = node_need_of(&demand->request);
    size_t kept = 0;
    VEC_EACH (node, nodes)
        if (!books->booked.nodes[*node].count || window_might_serve(window, *node, need))
            nodes->items[kept++] = *node;
    nodes->count = kept < demand->request.min_nodes ? 0 : kept;
    VEC_EACH (node, nodes) {
        bool has_terms = window_has_terms_on(window, *node);
        if (books->booked.nodes[*node].count || (has_terms && !books_bind_by_gpus_alone(books, &window->own->tenant)))
            window_fill_pool(window, *node, &scratch[*node]);
        else if (has_terms)
            books_fill_open(books, &window->own->tenant, *node, &scratch[*node]);
        else
            scratch[*node] = books->free[*node];
    }
    return (struct candidates){.pools = scratch, .among = nodes};
}

const struct sched_reservation *window_find_reservation(const struct window *window, const struct demand *demand,
                                                        const struct pool *pools, struct pool *scratch)
{
    const struct books_view *books = window->books;
    if (!books->reservations.count || !place(demand, pools, books->usable, NULL))
        return NULL;
    memcpy(scratch, pools, books->cluster->nodes.count * sizeof(*scratch));
    VEC_EACH (reservation, &books->reservations) {
        const struct alloc *alloc = &(*reservation)->alloc;
        if (!window_meets(window, alloc))
            continue;
        VEC_EACH (part, &alloc->placement)
            pool_remove(&scratch[part->node], &part->pool);
        if (!place(demand, scratch, books->usable, NULL))
            return *reservation;
    }
    return NULL;
}
