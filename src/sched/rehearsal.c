#include "sched/rehearsal.h"

#include "sched/internal.h"

/* Of passes times nodes, for one forecast. */
enum { MOST_WORK = 400000, MOST_PASSES = 5000 };

struct stand_in {
    struct sched_job job;
    struct shape **shapes; /* none if it was running already */
    size_t shape_count;
    uint64_t key;
    const struct shape *judged; /* of the one that is watched */
};

struct rehearsal {
    struct arena arena;
    struct sched *sched;
    struct map copies; /* of shapes, by the original's address */
    VEC(struct shape *) shapes;
    VEC(struct stand_in *) jobs;
    struct stand_in *watched;
    struct pass *pass;
};

static bool is_left_out(const struct numbers *without, uint32_t id)
{
    return without->count && bsearch(&id, without->items, without->count, sizeof(id), compare_u32);
}

static struct stand_in *add_stand_in(struct rehearsal *rehearsal)
{
    struct stand_in *stand_in = ARENA_NEW(&rehearsal->arena, struct stand_in, 1);
    VEC_PUSH(&rehearsal->jobs, stand_in);
    return stand_in;
}

/* It borrows the demands, and has a user that never lets go. */
static struct shape *copy_shape(struct rehearsal *rehearsal, const struct shape *shape)
{
    uintptr_t address = (uintptr_t)shape;
    struct shape *copy = map_get(&rehearsal->copies, &address, sizeof(address));
    if (copy)
        return copy;
    copy = ARENA_NEW(&rehearsal->arena, struct shape, 1);
    *copy = (struct shape){shape->demand, shape->smallest, .users = 1, .eased = shape->eased,
                           .offered_since = shape->offered_since};
    map_put(&rehearsal->copies, &address, sizeof(address), copy);
    if (shape->barred == REASON__None)
        map_put(&rehearsal->sched->shapes, shape->key.data, shape->key.size, copy);
    VEC_PUSH(&rehearsal->shapes, copy);
    return copy;
}

static struct stand_in *enqueue(struct rehearsal *rehearsal, const struct sched_job *job, struct shape **shapes,
                                size_t count, uint64_t key)
{
    struct stand_in *stand_in = add_stand_in(rehearsal);
    for (size_t i = 0; i < count; i++)
        shapes[i] = copy_shape(rehearsal, shapes[i]);
    *stand_in = (struct stand_in){
        {.eligible_since = job->eligible_since, .holds_out_since = job->holds_out_since}, shapes, count, key};
    sched_enqueue(rehearsal->sched, &stand_in->job, shapes, count, ~(uint32_t)(key >> 32), (uint32_t)key);
    return stand_in;
}

static void copy_queue(struct rehearsal *rehearsal, const struct shape *shape, const struct numbers *without)
{
    VEC_EACH (item, &shape->tickets) {
        const struct ticket *ticket = CONTAINER_OF(*item, struct ticket, item);
        if (ticket != ticket->job->tickets || is_left_out(without, (uint32_t)ticket->item.key))
            continue;
        struct shape **shapes = ARENA_NEW(&rehearsal->arena, struct shape *, ticket->job->ticket_count);
        for (size_t i = 0; i < ticket->job->ticket_count; i++)
            shapes[i] = ticket[i].shape;
        enqueue(rehearsal, ticket->job, shapes, ticket->job->ticket_count, ticket->item.key);
    }
}

struct rehearsal *rehearsal_new(const struct sched *sched, const struct numbers *without)
{
    struct rehearsal *rehearsal = xcalloc(1, sizeof(*rehearsal));
    rehearsal->sched = sched_new(sched->cluster);
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++) {
        sched_set_usable(rehearsal->sched, node, sched->usable[node]);
        sched_set_gpus_out(rehearsal->sched, node, ~sched->serving[node].gpus);
    }
    VEC_EACH (holding, &sched->running) {
        struct holding copy = **holding;
        if (is_left_out(without, copy.job_id))
            continue;
        copy.placement = (struct placement){0};
        VEC_EACH (part, &(*holding)->placement)
            VEC_PUSH(&copy.placement, *part);
        sched_adopt(rehearsal->sched, &add_stand_in(rehearsal)->job, &copy);
    }
    VEC_EACH (tier, &sched->tiers)
        VEC_EACH (turn, &tier->shapes)
            copy_queue(rehearsal, CONTAINER_OF(*turn, struct shape, turn), without);
    return rehearsal;
}

void rehearsal_free(struct rehearsal *rehearsal)
{
    pass_free(rehearsal->pass);
    VEC_EACH (shape, &rehearsal->shapes)
        heap_done(&(*shape)->tickets);
    VEC_EACH (stand_in, &rehearsal->jobs) {
        free((*stand_in)->job.tickets);
        if ((*stand_in)->job.holding)
            placement_done(&(*stand_in)->job.holding->placement);
        free((*stand_in)->job.holding);
    }
    sched_free(rehearsal->sched);
    VEC_FREE(&rehearsal->jobs);
    VEC_FREE(&rehearsal->shapes);
    map_done(&rehearsal->copies);
    arena_done(&rehearsal->arena);
    free(rehearsal);
}

struct sched *rehearsal_sched(struct rehearsal *rehearsal)
{
    return rehearsal->sched;
}

void rehearsal_watch(struct rehearsal *rehearsal, const struct sched_job *job, struct shape *const *shapes,
                     size_t count, const struct shape *judged, uint32_t priority, uint32_t id)
{
    struct shape **open = ARENA_NEW(&rehearsal->arena, struct shape *, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shapes[i]->barred == REASON__None || shapes[i] == judged)
            open[kept++] = shapes[i];
    rehearsal->watched = enqueue(rehearsal, job, open, kept, ticket_key(priority, id));
    rehearsal->watched->judged = judged;
}

bool rehearsal_run(struct rehearsal *rehearsal, int64_t now)
{
    struct sched_starts starts = {0};
    do
        sched_run(rehearsal->sched, now, &starts);
    while (sched_has_news(rehearsal->sched, now));
    VEC_FREE(&starts);
    return rehearsal->watched && rehearsal->watched->job.holding;
}

static bool share_a_license(const struct request *a, const struct request *b)
{
    for (size_t i = 0; i < MOST_LICENSE_KINDS && a->licenses[i].count; i++)
        for (size_t j = 0; j < MOST_LICENSE_KINDS && b->licenses[j].count; j++)
            if (a->licenses[i].index == b->licenses[j].index)
                return true;
    return false;
}

static bool is_ahead(const struct shape *shape, uint64_t key, const struct stand_in *watched)
{
    const struct demand *theirs = &shape->demand, *own = &watched->judged->demand;
    if (theirs->partition->tier != own->partition->tier ? theirs->partition->tier < own->partition->tier
                                                        : key >= watched->key)
        return false;
    return partitions_share_a_node(theirs->partition, own->partition) ||
           share_a_license(&theirs->request, &own->request);
}

void rehearsal_list_ahead(const struct rehearsal *rehearsal, bool all, struct numbers *ids)
{
    VEC_EACH (entry, &rehearsal->jobs) {
        const struct stand_in *other = *entry;
        bool ahead = false;
        for (size_t i = 0; i < other->shape_count; i++) {
            Reason reason = other->shapes[i]->waiting_for;
            ahead |= (all || other->job.holding || (reason != REASON__Licenses && reason != REASON__ReqNodeNotAvail)) &&
                     is_ahead(other->shapes[i], other->key, rehearsal->watched);
        }
        if (ahead && other != rehearsal->watched)
            VEC_PUSH(ids, (uint32_t)other->key);
    }
}

int64_t rehearsal_foresee(struct rehearsal *rehearsal, int64_t now)
{
    struct sched *sched = rehearsal->sched;
    for (size_t passes = MIN(MOST_PASSES, MOST_WORK / (sched->cluster->nodes.count + rehearsal->shapes.count));
         passes--;) {
        if (rehearsal_run(rehearsal, now))
            return now;
        int64_t next = sched_wake_time(sched);
        VEC_EACH (holding, &sched->running)
            next = MIN(next, (*holding)->end);
        if (next == NEVER)
            return NEVER;
        now = MAX(now, next);
        for (size_t i = sched->running.count; i--;)
            if (sched->running.items[i]->end <= now)
                sched_release(sched, sched->running.items[i]->job);
    }
    return 0;
}

bool rehearsal_would_start(struct rehearsal *rehearsal, struct shape *shape, uint32_t priority, int64_t now)
{
    if (!rehearsal->pass) {
        rehearsal_run(rehearsal, now);
        rehearsal->pass = pass_keep(rehearsal->sched, now);
    }
    return pass_would_start(rehearsal->pass, shape, ticket_key(priority, UINT32_MAX));
}
