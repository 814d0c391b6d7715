#include "lib/sched/whatif.h"

#include "lib/sched/internal.h"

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
    const struct sched *original;
    const struct numbers *without; /* while it is being made */
    struct sched *sched;
    struct map copies; /* of shapes, by the original's address */
    VEC(struct shape *) shapes;
    VEC(struct stand_in *) jobs;
    struct stand_in *watched;
    struct pass *pass;
    size_t bookings_left_out;
};

static struct stand_in *add_stand_in(struct rehearsal *rehearsal)
{
    struct stand_in *stand_in = ARENA_NEW(&rehearsal->arena, struct stand_in, 1);
    VEC_PUSH(&rehearsal->jobs, stand_in);
    return stand_in;
}

static const struct reserve *own_reserve(const struct rehearsal *rehearsal, const struct reserve *reserve)
{
    return reserve ? rehearsal->sched->reserves.items[reserve->number] : NULL;
}

/* It borrows the demands, and has a user that never lets go. */
static struct shape *copy_shape(struct rehearsal *rehearsal, const struct shape *shape)
{
    uintptr_t address = (uintptr_t)shape;
    struct shape *copy = map_get(&rehearsal->copies, &address, sizeof(address));
    if (copy)
        return copy;
    copy = ARENA_NEW(&rehearsal->arena, struct shape, 1);
    *copy = (struct shape){shape->demand,
                           shape->smallest,
                           shape->asked,
                           shape->standing,
                           own_reserve(rehearsal, shape->reserve),
                           shape->merits,
                           .users = 1,
                           .eased = shape->eased,
                           .scope = shape->scope,
                           .offered_since = shape->offered_in == rehearsal->original->passes ? shape->offered_since : 0,
                           .offered_in = rehearsal->sched->passes};
    shape_take_form(rehearsal->sched, copy);
    map_put(&rehearsal->copies, &address, sizeof(address), copy);
    if (shape->barred == REASON__None && shape->key.size)
        map_put(&rehearsal->sched->shapes, shape->key.data, shape->key.size, copy);
    VEC_PUSH(&rehearsal->shapes, copy);
    return copy;
}

static void copy_booking(struct rehearsal *rehearsal, const struct ticket *original, struct ticket *ticket)
{
    const struct booking *from = original->booking;
    struct booking *booking = sched_add_booking(rehearsal->sched, ticket);
    *booking = *from;
    booking->ticket = ticket;
    booking->holding = holding_copy(&from->holding);
    booking->holding.job = ticket->job;
    booking->holding.shape = ticket->shape;
    booking->holding.reserve = ticket->shape->reserve;
    booking->wish.demand =
        from->wish.demand == &original->shape->eased ? &ticket->shape->eased : &ticket->shape->demand;
    booking->searched_at = from->searched_at == rehearsal->original->openings ? rehearsal->sched->openings : 0;
    booking->upheavals = booking->read = booking->seen_in = booking->holding.planned_in = 0;
    rehearsal->bookings_left_out -= from->holding.placement.count > 0;
    if (booking->holding.placement.count)
        sched_enter(rehearsal->sched, &rehearsal->sched->booked, &booking->holding);
}

static struct stand_in *enqueue(struct rehearsal *rehearsal, const struct sched_job *job, struct shape **shapes,
                                size_t count, uint64_t key)
{
    struct stand_in *stand_in = add_stand_in(rehearsal);
    *stand_in = (struct stand_in){
        {.eligible_since = job->eligible_since, .ages_since = job->ages_since, .holds_out_since = job->holds_out_since},
        ARENA_NEW(&rehearsal->arena, struct shape *, count),
        count,
        key};
    for (size_t i = 0; i < count; i++)
        stand_in->shapes[i] = copy_shape(rehearsal, shapes[i]);
    sched_enqueue(rehearsal->sched, &stand_in->job, stand_in->shapes, count, ~(uint32_t)(key >> 32), (uint32_t)key);
    for (size_t i = 0; i < job->ticket_count; i++)
        for (size_t j = 0; job->tickets[i].booking && j < count; j++)
            if (job->tickets[i].shape == shapes[j])
                copy_booking(rehearsal, &job->tickets[i], &stand_in->job.tickets[j]);
    return stand_in;
}

static void copy_queue(void *context, void *original)
{
    struct rehearsal *rehearsal = context;
    const struct shape *shape = original;
    VEC_EACH (item, &shape->tickets) {
        const struct ticket *ticket = CONTAINER_OF(*item, struct ticket, item);
        if (ticket != ticket->job->tickets || numbers_has(rehearsal->without, (uint32_t)ticket->item.key))
            continue;
        struct shape **shapes = ARENA_NEW(&rehearsal->arena, struct shape *, ticket->job->ticket_count);
        for (size_t i = 0; i < ticket->job->ticket_count; i++)
            shapes[i] = ticket[i].shape;
        enqueue(rehearsal, ticket->job, shapes, ticket->job->ticket_count, ticket->item.key);
    }
}

static bool is_copy_of(const struct ticket *ticket, const struct ticket *original)
{
    return (uint32_t)ticket->item.key == (uint32_t)original->item.key &&
           ticket->shape->demand.partition == original->shape->demand.partition;
}

/* Else they would seem to have overtaken each other. */
static void order_bookings(struct rehearsal *rehearsal)
{
    struct booking **copies = rehearsal->sched->bookings.items;
    size_t placed = 0;
    VEC_EACH (original, &rehearsal->original->bookings) {
        for (size_t i = placed; i < rehearsal->sched->bookings.count; i++) {
            struct booking *copy = copies[i];
            if (!is_copy_of(copy->ticket, (*original)->ticket))
                continue;
            copies[i] = copies[placed];
            copies[placed++] = copy;
            break;
        }
    }
}

struct rehearsal *rehearsal_new(const struct sched *sched, const struct numbers *without)
{
    struct rehearsal *rehearsal = xcalloc(1, sizeof(*rehearsal));
    rehearsal->original = sched;
    rehearsal->without = without;
    rehearsal->sched = sched_new(sched->cluster, sched->policy);
    rehearsal->sched->weighed_at = sched->weighed_at;
    VEC_EACH (reserve, &sched->reserves) {
        struct reserve copy = **reserve;
        copy.holding = holding_copy(&copy.holding);
        sched_add_reserve(rehearsal->sched, &copy);
    }
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++) {
        sched_set_usable(rehearsal->sched, node, sched->usable[node]);
        sched_set_gpus_out(rehearsal->sched, node, ~sched->serving[node].gpus);
    }
    VEC_EACH (holding, &sched->held.all) {
        if (numbers_has(without, (*holding)->job_id)) {
            rehearsal->sched->latest_released_end = MAX(rehearsal->sched->latest_released_end, (*holding)->end);
            continue;
        }
        struct holding copy = holding_copy(*holding);
        copy.reserve = own_reserve(rehearsal, copy.reserve);
        sched_adopt(rehearsal->sched, &add_stand_in(rehearsal)->job, &copy);
    }
    VEC_EACH (booking, &sched->bookings)
        rehearsal->bookings_left_out += (*booking)->holding.placement.count > 0;
    map_visit(&sched->shapes, copy_queue, rehearsal);
    order_bookings(rehearsal);
    return rehearsal;
}

void rehearsal_free(struct rehearsal *rehearsal)
{
    pass_free(rehearsal->pass);
    while (rehearsal->sched->bookings.count)
        sched_drop_booking(rehearsal->sched, rehearsal->sched->bookings.items[0]->ticket);
    VEC_EACH (shape, &rehearsal->shapes) {
        heap_done(&(*shape)->tickets);
        shape_leave_form(*shape);
    }
    VEC_EACH (stand_in, &rehearsal->jobs) {
        free((*stand_in)->job.tickets);
        if ((*stand_in)->job.holding)
            holding_done((*stand_in)->job.holding);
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
    order_bookings(rehearsal);
}

bool rehearsal_run(struct rehearsal *rehearsal, int64_t now)
{
    struct sched_starts starts = {0};
    rehearsal->sched->openings += rehearsal->bookings_left_out > 0;
    rehearsal->bookings_left_out = 0;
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

static uint64_t turn_of(const struct rehearsal *rehearsal, const struct stand_in *stand_in, const struct shape *shape)
{
    return ticket_key(sched_priority(rehearsal->sched, shape, &stand_in->job, ~(uint32_t)(stand_in->key >> 32)),
                      (uint32_t)stand_in->key);
}

static bool is_ahead(const struct rehearsal *rehearsal, const struct stand_in *other, const struct shape *shape)
{
    const struct stand_in *watched = rehearsal->watched;
    uint64_t key = turn_of(rehearsal, other, shape);
    const struct demand *theirs = &shape->demand, *own = &watched->judged->demand;
    if (theirs->partition->tier != own->partition->tier ? theirs->partition->tier < own->partition->tier
                                                        : key >= turn_of(rehearsal, watched, watched->judged))
        return false;
    return partitions_share_a_node(theirs->partition, own->partition) ||
           share_a_license(&theirs->request, &own->request);
}

static bool waits_for_more(struct shape *shape)
{
    Reason reason = shape_why(shape);
    return reason == REASON__Licenses || reason == REASON__OverLimit ||
           (reason == REASON__ReqNodeNotAvail && !shape->kept_out_by);
}

void rehearsal_list_ahead(const struct rehearsal *rehearsal, bool all, struct numbers *ids)
{
    VEC_EACH (entry, &rehearsal->jobs) {
        const struct stand_in *other = *entry;
        bool ahead = false;
        for (size_t i = 0; i < other->shape_count; i++) {
            ahead |= (all || other->job.holding || !waits_for_more(other->shapes[i])) &&
                     is_ahead(rehearsal, other, other->shapes[i]);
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
        VEC_EACH (holding, &sched->held.all)
            next = MIN(next, (*holding)->end);
        if (next == NEVER)
            return NEVER;
        now = MAX(now, next);
        for (size_t i = sched->held.all.count; i--;)
            if (sched->held.all.items[i]->end <= now)
                sched_release(sched, sched->held.all.items[i]->job);
    }
    return 0;
}

bool rehearsal_would_start(struct rehearsal *rehearsal, struct shape *shape, uint32_t priority, int64_t now)
{
    if (!rehearsal->pass) {
        rehearsal_run(rehearsal, now);
        rehearsal->pass = pass_keep(rehearsal->sched, now);
    }
    return pass_would_start(
        rehearsal->pass, shape,
        ticket_key(sched_priority(rehearsal->sched, shape, &(struct sched_job){0}, priority), UINT32_MAX));
}

const struct holding *rehearsal_holding(const struct rehearsal *rehearsal)
{
    return rehearsal->watched->job.holding;
}

const struct reserve *rehearsal_find_reserve(const struct rehearsal *rehearsal, int64_t now)
{
    const struct shape *shape = rehearsal->watched->judged;
    SCOPED(holding, own);
    own = holding_for(shape, NULL, now, 0);
    own.reserve = own_reserve(rehearsal, shape->reserve);
    return window_find_reserve(&(struct window){rehearsal->sched, &own, now, true}, &shape->demand,
                               rehearsal->sched->free);
}
