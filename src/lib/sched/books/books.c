#include "lib/sched/books/books.h"

#include <assert.h>

struct books {
    struct books_view view;
    /* For each node. The view has all but the last. */
    struct pool *whole, *serving, *free;
    bool *usable;
    enum node_sleep *sleep;
    bool *is_overdrawn; /* jobs hold what the node lacks, or one thing twice, so a release cannot simply be added */
    struct node_kinds *kinds;
    bool is_copy; /* which borrows the kinds, and the whole pools */
    struct change_log *changes;
    VEC(struct sched_reservation *) ended_reservations;
    uint64_t effort;
};

static bool has_unenforced_gpus(const struct cluster *cluster)
{
    VEC_EACH (node, &cluster->nodes)
        for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
            if (!gpu_is_enforced(cluster, &node->gpus[gpu]))
                return true;
    return false;
}

static void index_nodes(struct books *books)
{
    books->view.has_unenforced_gpus = has_unenforced_gpus(books->view.cluster);
    books->view.free_index = free_index_new(books->kinds, books->whole, books->view.cluster->nodes.count);
    books->view.summaries = free_index_summaries(books->view.free_index);
    for (uint32_t node = 0; node < books->view.cluster->nodes.count; node++)
        if (books->sleep[node] != NODE_AWAKE)
            free_index_set_sleep(books->view.free_index, node, books->sleep[node]);
    if (books->view.is_naive)
        free_index_be_naive(books->view.free_index);
}

static struct books *books_of(const struct cluster *cluster, struct node_kinds *kinds, struct pool *whole)
{
    size_t count = cluster->nodes.count;
    struct books *books = xcalloc(1, sizeof(*books));
    size_t size = count * sizeof(struct pool);
    books->whole = whole;
    books->serving = memcpy(xrealloc(NULL, size), whole, size);
    books->free = memcpy(xrealloc(NULL, size), whole, size);
    books->usable = xcalloc(count, sizeof(bool));
    books->sleep = xcalloc(count, sizeof(*books->sleep));
    books->is_overdrawn = xcalloc(count, sizeof(bool));
    books->kinds = kinds;
    books->changes = change_log_new(count);

    books->view = (struct books_view){
        .cluster = cluster,
        .whole = books->whole,
        .serving = books->serving,
        .free = books->free,
        .usable = books->usable,
        .sleep = books->sleep,
        .placed_nodes = node_kinds_nodes(kinds),
        .effort = &books->effort,
    };
    index_nodes(books);
    alloc_index_init(&books->view.held, count);
    alloc_index_init(&books->view.booked, count);
    return books;
}

struct books *books_new(const struct cluster *cluster)
{
    struct pool *whole = xcalloc(cluster->nodes.count, sizeof(struct pool));
    for (size_t i = 0; i < cluster->nodes.count; i++)
        pool_fill(&whole[i], &cluster->nodes.items[i]);
    return books_of(cluster, node_kinds_new(cluster), whole);
}

struct books *books_new_like(const struct books *original)
{
    struct books *books = books_of(original->view.cluster, original->kinds, original->whole);
    books->is_copy = true;
    for (uint32_t node = 0; node < books->view.cluster->nodes.count; node++) {
        books_set_usable(books, node, original->usable[node]);
        books_set_sleep(books, node, original->sleep[node]);
        books_set_gpus_out(books, node, ~original->serving[node].gpus);
    }
    books->view.reservation_numbers = original->view.reservation_numbers;
    VEC_EACH (reservation, &original->view.reservations) {
        struct sched_reservation *copy = memcpy(xrealloc(NULL, sizeof(*copy)), *reservation, sizeof(*copy));
        copy->name = xstrdup(copy->name);
        copy->alloc = alloc_copy(&copy->alloc);
        VEC_PUSH(&books->view.reservations, copy);
        books_add_booking(books, &copy->alloc);
    }
    return books;
}

static void reservation_free(struct sched_reservation *reservation)
{
    alloc_done(&reservation->alloc);
    free((char *)reservation->name);
    free(reservation);
}

void books_free(struct books *books)
{
    VEC_EACH (alloc, &books->view.held.all) {
        alloc_done(*alloc);
        free(*alloc);
    }
    VEC_EACH (reservation, &books->view.reservations)
        reservation_free(*reservation);
    books_forget_reservations(books);
    VEC_FREE(&books->view.reservations);
    allocs_done(&books->view.yielding);
    alloc_index_done(&books->view.held);
    alloc_index_done(&books->view.booked);
    free_index_free(books->view.free_index);
    change_log_free(books->changes);
    if (!books->is_copy) {
        node_kinds_free(books->kinds);
        free(books->whole);
    }
    free(books->serving);
    free(books->free);
    free(books->usable);
    free(books->sleep);
    free(books->is_overdrawn);
    free(books);
}

void books_be_naive(struct books *books)
{
    books->view.is_naive = true;
    books->view.placed_nodes = NULL;
    free_index_be_naive(books->view.free_index);
}

const struct books_view *books_view(const struct books *books)
{
    return &books->view;
}

struct change_log *books_changes(const struct books *books)
{
    return books->changes;
}

static bool is_idle(const struct books *books, uint32_t node)
{
    return !books->view.held.nodes[node].count && !books->view.booked.nodes[node].count &&
           books->serving[node].gpus == books->whole[node].gpus;
}

static void update_free_index(struct books *books, uint32_t node)
{
    free_index_update(books->view.free_index, node, &books->free[node], books->usable[node], is_idle(books, node));
}

/* Takes what the part withholds from `free`. Returns whether all of it was there. */
static bool take_part(const struct books *books, const struct alloc *alloc, const struct part *part, struct pool *free)
{
    const struct node *node = &books->view.cluster->nodes.items[part->node];
    struct pool wanted = alloc_withheld(alloc, part);
    struct pool there = wanted;
    pool_intersect_on(node, &there, free);
    pool_remove_on(node, free, &wanted);
    pool_recount_on(node, free);
    return pool_equals(&there, &wanted);
}

/* Works out what is free on the node from scratch. Returns whether the node is overdrawn. */
static bool count_free(const struct books *books, uint32_t node, struct pool *free)
{
    bool is_overdrawn = false;
    *free = books->serving[node];
    VEC_EACH (entry, &books->view.held.nodes[node])
        if (!take_part(books, entry->alloc, entry->part, free))
            is_overdrawn = true;
    return is_overdrawn;
}

static void recount_node(struct books *books, uint32_t node)
{
    books->is_overdrawn[node] = count_free(books, node, &books->free[node]);
    update_free_index(books, node);
}

void books_renew_nodes(struct books *books)
{
    const struct cluster *cluster = books->view.cluster;
    node_kinds_renew(books->kinds, cluster);
    for (size_t node = 0; node < cluster->nodes.count; node++) {
        uint64_t out = books->whole[node].gpus & ~books->serving[node].gpus;
        pool_fill(&books->whole[node], &cluster->nodes.items[node]);
        books->serving[node] = books->whole[node];
        books->serving[node].gpus &= ~out;
    }
    free_index_free(books->view.free_index);
    index_nodes(books);
    for (uint32_t node = 0; node < cluster->nodes.count; node++)
        recount_node(books, node);
    change_log_note_upheaval(books->changes);
}

void books_set_rules(struct books *books, struct alloc *alloc, const struct assoc_policy *assoc_policy,
                     const struct sched_reservation *reservation)
{
    alloc_index_remove(&books->view.held, alloc);
    alloc->assoc_policy = assoc_policy;
    alloc->reservation = reservation;
    limit_uses_list(books->view.cluster, alloc, NULL);
    alloc_index_add(&books->view.held, alloc);
    change_log_note_upheaval(books->changes);
}

/* Its jobs take licences from it, if it has any. */
static void move_jobs_of(struct books *books, const struct sched_reservation *reservation,
                         const struct sched_reservation *to)
{
    SCOPED(allocs, jobs);
    VEC_EACH (alloc, &books->view.held.all)
        if ((*alloc)->reservation == reservation)
            VEC_PUSH(&jobs, *alloc);
    VEC_EACH (alloc, &jobs)
        books_set_rules(books, *alloc, (*alloc)->assoc_policy, to);
    change_log_note_upheaval(books->changes);
}

static size_t find_free_number(const struct books *books)
{
    SCOPED(numbers, taken);
    size_t number = 0;
    VEC_EACH (reservation, &books->view.reservations)
        VEC_PUSH(&taken, (uint32_t)(*reservation)->number);
    numbers_sort_unique(&taken);
    while (number < taken.count && taken.items[number] == number)
        number++;
    return number;
}

void books_put_reservation(struct books *books, const struct sched_reservation *reservation)
{
    struct sched_reservation *own = (struct sched_reservation *)books_find_reservation(&books->view, reservation->name);
    if (own) {
        books_remove_booking(books, &own->alloc);
        alloc_done(&own->alloc);
    } else {
        own = xcalloc(1, sizeof(*own));
        own->name = xstrdup(reservation->name);
        own->number = find_free_number(books);
        books->view.reservation_numbers = MAX(books->view.reservation_numbers, own->number + 1);
        VEC_PUSH(&books->view.reservations, own);
    }
    own->maintenance = reservation->maintenance;
    own->flexible = reservation->flexible;
    own->magnetic = reservation->magnetic;
    own->floats = reservation->floats;
    own->alloc = reservation->alloc;
    own->alloc.reservation = own;
    own->alloc.kind = ALLOC_RESERVED;
    limit_uses_list(books->view.cluster, &own->alloc, NULL);
    books_add_booking(books, &own->alloc);
    move_jobs_of(books, own, own);
}

void books_end_reservation(struct books *books, const char *name)
{
    struct sched_reservation **all = books->view.reservations.items;
    size_t at = 0;
    while (!streq(all[at]->name, name))
        at++;
    struct sched_reservation *own = all[at];
    memmove(&all[at], &all[at + 1], (--books->view.reservations.count - at) * sizeof(*all));
    books_remove_booking(books, &own->alloc);
    move_jobs_of(books, own, NULL);
    VEC_PUSH(&books->ended_reservations, own);
}

void books_forget_reservations(struct books *books)
{
    VEC_EACH (reservation, &books->ended_reservations)
        reservation_free(*reservation);
    VEC_FREE(&books->ended_reservations);
}

const struct sched_reservation *books_find_reservation(const struct books_view *books, const char *name)
{
    VEC_EACH (reservation, &books->reservations)
        if (streq((*reservation)->name, name))
            return *reservation;
    return NULL;
}

bool books_set_usable(struct books *books, uint32_t node, bool is_usable)
{
    if (books->usable[node] == is_usable)
        return false;
    books->usable[node] = is_usable;
    update_free_index(books, node);
    change_log_note_upheaval(books->changes);
    return true;
}

bool books_set_sleep(struct books *books, uint32_t node, enum node_sleep sleep)
{
    if (books->sleep[node] == sleep)
        return false;
    books->sleep[node] = sleep;
    free_index_set_sleep(books->view.free_index, node, sleep);
    change_log_note_upheaval(books->changes);
    return true;
}

bool books_set_gpus_out(struct books *books, uint32_t node, uint64_t gpus)
{
    uint64_t serving = books->whole[node].gpus & ~gpus;
    if (books->serving[node].gpus == serving)
        return false;
    books->serving[node].gpus = serving;
    recount_node(books, node);
    change_log_note_upheaval(books->changes);
    return true;
}

void books_hold(struct books *books, struct sched_job *job, const struct alloc *alloc)
{
    assert(!job->alloc);
    struct alloc *own = job->alloc = xcalloc(1, sizeof(*own));
    *own = *alloc;
    own->job = job;
    own->kind = ALLOC_HELD;
    limit_uses_list(books->view.cluster, own, NULL);
    alloc_index_add(&books->view.held, own);
    VEC_EACH (part, &own->placement) {
        if (!take_part(books, own, part, &books->free[part->node]))
            books->is_overdrawn[part->node] = true;
        update_free_index(books, part->node);
    }
    if (own->yields_cpus)
        VEC_PUSH(&books->view.yielding, own);
    change_log_note_closing(books->changes, own);
}

void books_release(struct books *books, struct sched_job *job)
{
    struct alloc *alloc = job->alloc;
    books_set_yielding(books, alloc, false);
    alloc_index_remove(&books->view.held, alloc);
    VEC_EACH (part, &alloc->placement) {
        if (books->is_overdrawn[part->node]) {
            recount_node(books, part->node);
            continue;
        }
        struct pool returned = alloc_withheld(alloc, part);
        pool_add(&books->free[part->node], &returned);
        update_free_index(books, part->node);
    }
    change_log_note_release(books->changes, alloc);
    alloc_done(alloc);
    free(alloc);
    job->alloc = NULL;
}

void books_set_end(struct books *books, struct alloc *alloc, int64_t end)
{
    if (end == alloc->end)
        return;
    if (end < alloc->end)
        change_log_note_opening(books->changes, alloc);
    else
        change_log_note_closing(books->changes, alloc);
    alloc_index_set_end(&books->view.held, alloc, end);
}

void books_set_lending(struct books *books, struct alloc *alloc, bool lends_cpus)
{
    books_set_yielding(books, alloc, false);
    alloc->lends_cpus = lends_cpus;
    VEC_EACH (part, &alloc->placement)
        recount_node(books, part->node);
    change_log_note_upheaval(books->changes);
}

void books_set_yielding(struct books *books, struct alloc *alloc, bool yields_cpus)
{
    if (alloc->yields_cpus == yields_cpus)
        return;
    alloc->yields_cpus = yields_cpus;
    if (yields_cpus)
        VEC_PUSH(&books->view.yielding, alloc);
    else
        VEC_DROP(&books->view.yielding, alloc);
}

void books_add_booking(struct books *books, struct alloc *alloc)
{
    assert(alloc->kind != ALLOC_HELD);
    alloc_index_add(&books->view.booked, alloc);
    VEC_EACH (part, &alloc->placement)
        if (books->view.summaries[part->node].is_idle)
            update_free_index(books, part->node);
    change_log_note_closing(books->changes, alloc);
}

void books_remove_booking(struct books *books, struct alloc *alloc)
{
    alloc_index_remove(&books->view.booked, alloc);
    VEC_EACH (part, &alloc->placement)
        if (is_idle(books, part->node))
            update_free_index(books, part->node);
}

static bool any_binds(const struct node_entries *entries, const struct tenant *tenant)
{
    VEC_EACH (entry, entries)
        if (entry->binds_others || company_between(tenant, entry->uid, entry->gpu_company) > GPU_COMPANY__ANY_USER)
            return true;
    return false;
}

bool books_node_has_terms_for(const struct books_view *books, const struct tenant *tenant, uint32_t node)
{
    if (tenant_has_terms(tenant))
        return books->held.nodes[node].count || books->booked.nodes[node].count;
    return books_have_terms_for(books, tenant) &&
           (any_binds(&books->held.nodes[node], tenant) || any_binds(&books->booked.nodes[node], tenant));
}

void books_add_held(const struct books_view *books, uint32_t node, const struct numbers *without,
                    struct occupancy *occupancy)
{
    VEC_EACH (entry, &books->held.nodes[node]) {
        if (without && numbers_has(without, entry->alloc->job_id))
            continue;
        struct pool held = alloc_withheld(entry->alloc, entry->part);
        occupancy_add(occupancy, &entry->alloc->tenant, &held);
    }
}

void books_take_held(const struct books_view *books, const struct tenant *tenant, unsigned rules, uint32_t node,
                     const struct numbers *without, struct pool *pool)
{
    struct occupancy occupancy;
    occupancy_begin(&occupancy, books->cluster, node, tenant, rules, pool);
    books_add_held(books, node, without, &occupancy);
    occupancy_fill_pool(&occupancy, pool);
}

void books_fill_open(const struct books_view *books, const struct tenant *tenant, uint32_t node, struct pool *pool)
{
    uint64_t closed = 0;
    VEC_EACH (entry, &books->held.nodes[node])
        if (entry->shared_gpus & ~closed)
            closed |= gpus_closed_by(books->cluster, &books->cluster->nodes.items[node],
                                     company_between(tenant, entry->uid, entry->gpu_company), entry->shared_gpus);
    *pool = books->free[node];
    EACH_BIT (gpu, closed)
        pool->slices[gpu] = 0;
}

static bool fit_free(const struct books_view *books, const struct demand *demand, uint32_t uid, unsigned rules)
{
    struct tenant tenant = {.partition = demand->partition, .uid = uid, .terms = demand->request.tenancy};
    struct candidates candidates = {.pools = books->free, .among = free_index_list_free(books->free_index, demand)};
    *books->effort += EFFORT_OF_A_NODE + candidates.among->count * EFFORT_OF_AN_END;
    bool by_gpus_alone = books_bind_by_gpus_alone(books, &tenant);
    if (!books_have_terms_for(books, &tenant) || !candidates.among->count ||
        (by_gpus_alone && !(rules & RULE_GPU_COMPANY)))
        return place_on_candidates(demand, candidates, NULL);

    /* Placement reads only the pools of the nodes that are listed. */
    struct pool *pools = xrealloc(NULL, books->cluster->nodes.count * sizeof(*pools));
    VEC_EACH (node, candidates.among) {
        if (by_gpus_alone) {
            books_fill_open(books, &tenant, *node, &pools[*node]);
            continue;
        }
        bool has_terms = books_node_has_terms_for(books, &tenant, *node);
        pools[*node] = has_terms ? books->serving[*node] : books->free[*node];
        if (has_terms)
            books_take_held(books, &tenant, rules, *node, NULL, &pools[*node]);
    }
    *books->effort += candidates.among->count * EFFORT_OF_A_NODE;
    candidates.pools = pools;
    bool fits = place_on_candidates(demand, candidates, NULL);
    free(pools);
    return fits;
}

bool books_fit_free(const struct books_view *books, const struct demand *demand)
{
    return fit_free(books, demand, 0, ALL_TENANCY_RULES & ~RULES_OF_USERS);
}

bool books_fit_free_for(const struct books_view *books, const struct demand *demand, uint32_t uid)
{
    return fit_free(books, demand, uid, ALL_TENANCY_RULES);
}

void books_list_users_with_room(const struct books_view *books, const struct demand *demand, struct numbers *uids)
{
    struct demand smallest = *demand;
    smallest.request.mem_basis = MEMORY_BASIS__UNSET;
    smallest.request.slices.billionths = 0;
    smallest.request.gpu_mem_mb = 0;
    const struct numbers *nodes = free_index_list_free(books->free_index, &smallest);
    *books->effort += nodes->count * EFFORT_OF_AN_END;

    /* A node that has jobs of two users is open to all, or to none. Each of its GPUs may be another user's. */
    bool by_gpu = books_may_close_gpus_to(books, &demand->request.tenancy);
    VEC_EACH (node, nodes)
        VEC_EACH (entry, &books->held.nodes[*node])
            if (entry == books->held.nodes[*node].items || (by_gpu && entry->alloc->tenant.terms.gpu_company))
                VEC_PUSH(uids, entry->alloc->tenant.uid);
    numbers_sort_unique(uids);
}

bool books_place_on_whole(const struct books_view *books, const struct demand *demand, struct placement *placement)
{
    struct candidates candidates = {.pools = books->whole, .among = free_index_list_whole(books->free_index, demand)};
    struct demand timeless = *demand;
    timeless.appetite = NULL;
    return place_on_candidates(&timeless, candidates, placement);
}

static void check_node(const struct books *books, uint32_t node)
{
    struct pool free;
    bool is_overdrawn = count_free(books, node, &free);
    assert(pool_equals(&free, &books->free[node]));
    assert(free.cpu_count == books->free[node].cpu_count);
    assert(is_overdrawn == books->is_overdrawn[node]);
    assert(!(books->serving[node].gpus & ~books->whole[node].gpus));
    free_index_check(books->view.free_index, node, &free, books->usable[node], is_idle(books, node));
}

void books_check(const struct books *books)
{
    const struct books_view *view = &books->view;
    size_t yielding = 0;
    node_kinds_check(books->kinds, view->cluster);
    alloc_index_check(&view->held);
    alloc_index_check(&view->booked);
    for (uint32_t node = 0; node < view->cluster->nodes.count; node++)
        check_node(books, node);
    VEC_EACH (alloc, &view->held.all) {
        assert((*alloc)->kind == ALLOC_HELD);
        assert((*alloc)->job->alloc == *alloc);
        assert(!(*alloc)->is_victim);
        yielding += (*alloc)->yields_cpus;
    }
    assert(yielding == view->yielding.count);
    VEC_EACH (alloc, &view->yielding)
        assert(alloc_index_has(&view->held, *alloc) && (*alloc)->yields_cpus);
    VEC_EACH (reservation, &view->reservations)
        assert(alloc_index_has(&view->booked, &(*reservation)->alloc));
}
