/* The scheduler's books: queues and holdings. pass.c makes the decisions. */
#include "sched/internal.h"

static int by_tier(const void *a, const void *b)
{
    return COMPARE(((const struct tier *)b)->number, ((const struct tier *)a)->number);
}

static struct tier *find_tier(struct sched *sched, uint32_t number)
{
    VEC_EACH (tier, &sched->tiers)
        if (tier->number == number)
            return tier;
    return NULL;
}

struct sched *sched_new(const struct cluster *cluster)
{
    size_t count = cluster->nodes.count;
    struct sched *sched = xcalloc(1, sizeof(*sched));
    *sched = (struct sched){
        .cluster = cluster,
        .whole = xcalloc(count, sizeof(struct pool)),
        .serving = xcalloc(count, sizeof(struct pool)),
        .free = xcalloc(count, sizeof(struct pool)),
        .usable = xcalloc(count, sizeof(bool)),
        .overdrawn = xcalloc(count, sizeof(bool)),
        .licenses_used = xcalloc(cluster->licenses.count, sizeof(uint64_t)),
        .releases = 1,
        .node_changes = 1,
        .wake_at = NEVER,
    };
    for (size_t i = 0; i < count; i++) {
        pool_fill(&sched->whole[i], &cluster->nodes.items[i]);
        sched->free[i] = sched->serving[i] = sched->whole[i];
    }
    VEC_EACH (partition, &cluster->partitions)
        if (!find_tier(sched, partition->tier))
            VEC_PUSH(&sched->tiers, (struct tier){.number = partition->tier});
    VEC_SORT(&sched->tiers, by_tier);
    return sched;
}

void sched_free(struct sched *sched)
{
    if (!sched)
        return;
    VEC_EACH (tier, &sched->tiers)
        heap_done(&tier->shapes);
    VEC_FREE(&sched->tiers);
    VEC_FREE(&sched->running);
    map_done(&sched->shapes);
    free(sched->whole);
    free(sched->serving);
    free(sched->free);
    free(sched->usable);
    free(sched->overdrawn);
    free(sched->licenses_used);
    free(sched);
}

void sched_requeue_shape(struct sched *sched, struct shape *shape)
{
    struct heap *shapes = &find_tier(sched, shape->demand.partition->tier)->shapes;
    const struct heap_item *first = heap_first(&shape->tickets);
    if (first)
        heap_put(shapes, &shape->turn, first->key);
    else
        heap_remove(shapes, &shape->turn);
    shape->offered_since = first ? shape->offered_since : 0;
}

void sched_enqueue(struct sched *sched, struct sched_job *job, struct shape *const *shapes, size_t count,
                   uint32_t priority, uint32_t id)
{
    sched_dequeue(sched, job);
    job->tickets = xcalloc(count, sizeof(struct ticket));
    for (size_t i = 0; i < count; i++) {
        if (shapes[i]->barred != REASON__None)
            continue;
        struct ticket *ticket = &job->tickets[job->ticket_count++];
        *ticket = (struct ticket){.shape = shapes[i], .job = job};
        heap_put(&shapes[i]->tickets, &ticket->item, ticket_key(priority, id));
        /* A job behind an identical one that is blocked changes nothing. */
        if (heap_first(&shapes[i]->tickets) == &ticket->item) {
            sched_requeue_shape(sched, shapes[i]);
            sched->has_news = true;
        }
    }
}

void sched_dequeue(struct sched *sched, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++) {
        struct ticket *ticket = &job->tickets[i];
        sched->has_news |= heap_first(&ticket->shape->tickets) == &ticket->item;
        heap_remove(&ticket->shape->tickets, &ticket->item);
        sched_requeue_shape(sched, ticket->shape);
    }
    free(job->tickets);
    job->tickets = NULL;
    job->ticket_count = 0;
}

bool sched_has_news(const struct sched *sched, int64_t now)
{
    return sched->has_news || now >= sched->wake_at;
}

int64_t sched_wake_time(const struct sched *sched)
{
    return sched->wake_at;
}

struct pool holding_withheld(const struct holding *holding, const struct part *part)
{
    struct pool pool = part->pool;
    if (holding->lends_cpus)
        memset(pool.cpus, 0, sizeof(pool.cpus));
    return pool;
}

static void claim(struct sched *sched, const struct holding *holding, const struct part *part)
{
    struct pool wanted = holding_withheld(holding, part), there = wanted;
    pool_intersect(&there, &sched->free[part->node]);
    sched->overdrawn[part->node] |= memcmp(&there, &wanted, offsetof(struct pool, cpu_count)) != 0;
    pool_remove(&sched->free[part->node], &wanted);
}

static void recount_node(struct sched *sched, uint32_t node)
{
    sched->free[node] = sched->serving[node];
    sched->overdrawn[node] = false;
    VEC_EACH (holding, &sched->running)
        VEC_EACH (part, &(*holding)->placement)
            if (part->node == node)
                claim(sched, *holding, part);
}

static void note_release(struct sched *sched)
{
    sched->releases++;
    sched->has_news = true;
}

void sched_adopt(struct sched *sched, struct sched_job *job, const struct holding *holding)
{
    job->holding = xcalloc(1, sizeof(*holding));
    *job->holding = *holding;
    job->holding->job = job;
    job->holding->index = sched->running.count;
    VEC_PUSH(&sched->running, job->holding);
    VEC_EACH (part, &holding->placement)
        claim(sched, holding, part);
    for (size_t i = 0; i < MOST_LICENSE_KINDS && holding->licenses[i].count; i++)
        sched->licenses_used[holding->licenses[i].index] += holding->licenses[i].count;
}

void sched_release(struct sched *sched, struct sched_job *job)
{
    struct holding *holding = job->holding;
    if (!holding)
        return;
    sched->running.items[sched->running.count - 1]->index = holding->index;
    VEC_SWAP_OUT(&sched->running, holding->index);
    VEC_EACH (part, &holding->placement) {
        struct pool returned = holding_withheld(holding, part);
        if (sched->overdrawn[part->node])
            recount_node(sched, part->node);
        else
            pool_add(&sched->free[part->node], &returned);
    }
    for (size_t i = 0; i < MOST_LICENSE_KINDS && holding->licenses[i].count; i++)
        sched->licenses_used[holding->licenses[i].index] -= holding->licenses[i].count;
    placement_done(&holding->placement);
    free(holding);
    job->holding = NULL;
    note_release(sched);
}

void sched_set_end(struct sched *sched, struct sched_job *job, int64_t end)
{
    job->holding->end = end;
    sched->has_news = true;
}

void sched_lend_cpus(struct sched *sched, struct sched_job *job, bool lend)
{
    job->holding->lends_cpus = lend;
    VEC_EACH (part, &job->holding->placement)
        recount_node(sched, part->node);
    note_release(sched);
}

void sched_set_usable(struct sched *sched, uint32_t node, bool usable)
{
    if (sched->usable[node] == usable)
        return;
    sched->usable[node] = usable;
    sched->node_changes++;
    note_release(sched);
}

void sched_set_gpus_out(struct sched *sched, uint32_t node, uint64_t gpus)
{
    uint64_t serving = sched->whole[node].gpus & ~gpus;
    if (sched->serving[node].gpus == serving)
        return;
    sched->serving[node].gpus = serving;
    recount_node(sched, node);
    sched->node_changes++;
    note_release(sched);
}

Reason sched_why(const struct sched_job *job)
{
    Reason reason = REASON__None;
    for (size_t i = 0; i < job->ticket_count && reason != REASON__Resources; i++) {
        const struct ticket *ticket = &job->tickets[i];
        reason = ticket->shape->waiting_for;
        if (reason == REASON__Resources && heap_first(&ticket->shape->tickets) != &ticket->item)
            reason = REASON__Priority;
    }
    return reason;
}

bool sched_is_first(const struct sched_job *job)
{
    return job->ticket_count && heap_first(&job->tickets->shape->tickets) == &job->tickets->item;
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

const struct holding *const *sched_holdings(const struct sched *sched, size_t *count)
{
    *count = sched->running.count;
    return (const struct holding *const *)sched->running.items;
}

uint64_t sched_licenses_used(const struct sched *sched, size_t license)
{
    return sched->licenses_used[license];
}
