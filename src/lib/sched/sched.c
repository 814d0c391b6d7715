/* The scheduler's books of nodes and holdings. pass.c makes the decisions. */
#include <assert.h>

#include "lib/sched/internal.h"

static int by_tier(const void *a, const void *b)
{
    return COMPARE(((const struct tier *)b)->number, ((const struct tier *)a)->number);
}

struct sched *sched_new(const struct cluster *cluster, struct policy *policy)
{
    size_t count = cluster->nodes.count;
    struct sched *sched = xcalloc(1, sizeof(*sched));
    *sched = (struct sched){
        .cluster = cluster,
        .policy = policy,
        .view = xcalloc(count, sizeof(struct pool)),
        .spare_view = xcalloc(count, sizeof(struct pool)),
        .whole = xcalloc(count, sizeof(struct pool)),
        .serving = xcalloc(count, sizeof(struct pool)),
        .free = xcalloc(count, sizeof(struct pool)),
        .usable = xcalloc(count, sizeof(bool)),
        .overdrawn = xcalloc(count, sizeof(bool)),
        .closed_at = xcalloc(count, sizeof(uint64_t)),
        .openings = 1,
        .upheavals = 1,
        .releases = 1,
        .node_changes = 1,
        .wake_at = NEVER,
    };
    ledger_init(&sched->held, count);
    ledger_init(&sched->booked, count);
    for (size_t i = 0; i < count; i++) {
        pool_fill(&sched->whole[i], &cluster->nodes.items[i]);
        sched->free[i] = sched->serving[i] = sched->whole[i];
    }
    VEC_EACH (partition, &cluster->partitions)
        if (!sched_find_tier(sched, partition->tier))
            VEC_PUSH(&sched->tiers, (struct tier){.number = partition->tier});
    VEC_SORT(&sched->tiers, by_tier);
    stock_init(sched);
    return sched;
}

void sched_be_naive(struct sched *sched)
{
    sched->is_naive = true;
}

void sched_free(struct sched *sched)
{
    if (!sched)
        return;
    VEC_EACH (tier, &sched->tiers)
        heap_done(&tier->forms);
    VEC_FREE(&sched->tiers);
    VEC_EACH (reserve, &sched->reserves) {
        alloc_done(&(*reserve)->alloc);
        free((char *)(*reserve)->name);
        free(*reserve);
    }
    VEC_FREE(&sched->reserves);
    VEC_FREE(&sched->bookings);
    VEC_FREE(&sched->yielding);
    VEC_FREE(&sched->verdicts);
    ledger_done(&sched->held);
    ledger_done(&sched->booked);
    VEC_FREE(&sched->opened);
    VEC_FREE(&sched->fair_shares);
    map_done(&sched->shapes);
    map_done(&sched->forms);
    map_done(&sched->scopes);
    stock_done(&sched->stock);
    free(sched->closed_at);
    free(sched->whole);
    free(sched->serving);
    free(sched->free);
    free(sched->usable);
    free(sched->overdrawn);
    free(sched->view);
    free(sched->spare_view);
    free(sched);
}

void sched_add_reservation(struct sched *sched, const struct sched_reservation *reserve)
{
    struct sched_reservation *own = xcalloc(1, sizeof(*own));
    *own = *reserve;
    own->name = xstrdup(reserve->name);
    own->number = sched->reserves.count;
    own->alloc.reservation = own;
    own->alloc.kind = ALLOC_RESERVED;
    limit_counters_list_uses(sched, &own->alloc, NULL);
    VEC_PUSH(&sched->reserves, own);
    sched_enter(sched, &sched->booked, &own->alloc);
}

const struct sched_reservation *sched_find_reservation(const struct sched *sched, const char *name)
{
    VEC_EACH (reserve, &sched->reserves)
        if (streq((*reserve)->name, name))
            return *reserve;
    return NULL;
}

bool sched_has_news(const struct sched *sched, int64_t now)
{
    return sched->has_news || now >= sched->wake_at;
}

int64_t sched_wake_time(const struct sched *sched)
{
    return sched->wake_at;
}

const struct preempt_action *sched_preempt_actions(const struct sched *sched, size_t *count)
{
    *count = sched->verdicts.count;
    return sched->verdicts.items;
}

static void claim(struct sched *sched, const struct alloc *alloc, const struct part *part)
{
    struct pool wanted = alloc_withheld(alloc, part), there = wanted;
    const struct node *node = &sched->cluster->nodes.items[part->node];
    pool_intersect_on(node, &there, &sched->free[part->node]);
    sched->overdrawn[part->node] |= !pool_equals(&there, &wanted);
    pool_remove_on(node, &sched->free[part->node], &wanted);
    pool_recount_on(node, &sched->free[part->node]);
    stock_note(sched, part->node);
}

static void recount_node(struct sched *sched, uint32_t node)
{
    sched->free[node] = sched->serving[node];
    sched->overdrawn[node] = false;
    VEC_EACH (tenant, &sched->held.nodes[node])
        claim(sched, tenant->alloc, tenant->part);
    stock_note(sched, node);
}

static void note_release(struct sched *sched)
{
    sched->releases++;
    sched->has_news = true;
}

static void note_upheaval(struct sched *sched)
{
    sched->openings++;
    sched->upheavals++;
    note_release(sched);
}

void sched_adopt(struct sched *sched, struct sched_job *job, const struct alloc *alloc)
{
    struct alloc *own = job->alloc = xcalloc(1, sizeof(*alloc));
    *own = *alloc;
    sched->adoptions++;
    own->job = job;
    own->kind = ALLOC_HELD;
    limit_counters_list_uses(sched, own, NULL);
    sched_enter(sched, &sched->held, own);
    VEC_EACH (part, &own->placement)
        claim(sched, own, part);
    if (own->yields_cpus)
        VEC_PUSH(&sched->yielding, own);
    sched->has_news |= own->yields_cpus;
}

void sched_release(struct sched *sched, struct sched_job *job)
{
    struct alloc *alloc = job->alloc;
    if (!alloc)
        return;
    ledger_remove(&sched->held, alloc);
    VEC_DROP(&sched->yielding, alloc);
    VEC_EACH (part, &alloc->placement) {
        struct pool returned = alloc_withheld(alloc, part);
        if (sched->overdrawn[part->node])
            recount_node(sched, part->node);
        else
            pool_add(&sched->free[part->node], &returned);
        stock_note(sched, part->node);
    }
    plan_note_opening(sched, alloc);
    sched->latest_released_end = MAX(sched->latest_released_end, alloc->end);
    alloc_done(alloc);
    free(alloc);
    job->alloc = NULL;
    note_release(sched);
}

void sched_set_end(struct sched *sched, struct sched_job *job, int64_t end)
{
    struct alloc *alloc = job->alloc;
    if (end == alloc->end)
        return;
    (end < alloc->end ? plan_note_opening : plan_note_closing)(sched, alloc);
    sched->openings += end < alloc->end;
    sched->has_news = true;
    ledger_set_end(&sched->held, alloc, end);
}

void sched_lend_cpus(struct sched *sched, struct sched_job *job, bool lend)
{
    job->alloc->lends_cpus = lend;
    job->alloc->yields_cpus = false;
    VEC_DROP(&sched->yielding, job->alloc);
    VEC_EACH (part, &job->alloc->placement)
        recount_node(sched, part->node);
    note_upheaval(sched);
}

void sched_set_usable(struct sched *sched, uint32_t node, bool usable)
{
    if (sched->usable[node] == usable)
        return;
    sched->usable[node] = usable;
    stock_note(sched, node);
    sched->node_changes++;
    note_upheaval(sched);
}

void sched_set_gpus_out(struct sched *sched, uint32_t node, uint64_t gpus)
{
    uint64_t serving = sched->whole[node].gpus & ~gpus;
    if (sched->serving[node].gpus == serving)
        return;
    sched->serving[node].gpus = serving;
    recount_node(sched, node);
    sched->node_changes++;
    note_upheaval(sched);
}

const struct pool *sched_free_on(const struct sched *sched, uint32_t node)
{
    return &sched->free[node];
}

const struct pool *sched_serving_on(const struct sched *sched, uint32_t node)
{
    return &sched->serving[node];
}

bool sched_is_usable(const struct sched *sched, uint32_t node)
{
    return sched->usable[node];
}

const struct alloc *const *sched_allocs(const struct sched *sched, size_t *count)
{
    *count = sched->held.all.count;
    return (const struct alloc *const *)sched->held.all.items;
}

void sched_explain_infeasible_with(struct sched *sched, infeasible_explainer *explainer)
{
    sched->explain_infeasible = explainer;
}

bool sched_is_queued(const struct sched_job *job)
{
    return job->ticket_count > 0;
}

void sched_check(const struct sched *sched)
{
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++) {
        struct pool left = sched->serving[node];
        VEC_EACH (tenant, &sched->held.nodes[node]) {
            struct pool withheld = alloc_withheld(tenant->alloc, tenant->part);
            pool_remove(&left, &withheld);
        }
        assert(pool_equals(&left, &sched->free[node]));
    }
}
