#include "lib/sched/whatif.h"

#include "lib/sched/internal.h"

/* Of passes times nodes, for one forecast. */
enum { MAX_WORK = 400000, MAX_PASSES = 5000 };

struct stand_in {
    struct sched_job job;
    struct shape **shapes; /* none if it was running already */
    size_t shape_count;
    uint64_t key;
    const struct shape *judged; /* of the one that is watched */
};

struct whatif {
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

static struct stand_in *add_stand_in(struct whatif *whatif)
{
    struct stand_in *stand_in = ARENA_NEW(&whatif->arena, struct stand_in, 1);
    VEC_PUSH(&whatif->jobs, stand_in);
    return stand_in;
}

static const struct sched_reservation *own_reserve(const struct whatif *whatif, const struct sched_reservation *reserve)
{
    return reserve ? whatif->sched->reserves.items[reserve->number] : NULL;
}

/* It borrows the demands, and has a user that never lets go. */
static struct shape *copy_shape(struct whatif *whatif, const struct shape *shape)
{
    uintptr_t address = (uintptr_t)shape;
    struct shape *copy = map_get(&whatif->copies, &address, sizeof(address));
    if (copy)
        return copy;
    copy = ARENA_NEW(&whatif->arena, struct shape, 1);
    *copy = (struct shape){shape->demand,
                           shape->smallest,
                           shape->asked,
                           shape->assoc_policy,
                           own_reserve(whatif, shape->reservation),
                           shape->priority_factors,
                           .users = 1,
                           .eased = shape->eased,
                           .scope = shape->scope,
                           .offered_since = shape->offered_in == whatif->original->passes ? shape->offered_since : 0,
                           .offered_in = whatif->sched->passes};
    shape_take_form(whatif->sched, copy);
    map_put(&whatif->copies, &address, sizeof(address), copy);
    if (shape->barred == REASON__None && shape->key.size)
        map_put(&whatif->sched->shapes, shape->key.data, shape->key.size, copy);
    VEC_PUSH(&whatif->shapes, copy);
    return copy;
}

static void copy_booking(struct whatif *whatif, const struct ticket *original, struct ticket *ticket)
{
    const struct booking *from = original->booking;
    struct booking *booking = sched_add_booking(whatif->sched, ticket);
    *booking = *from;
    booking->ticket = ticket;
    booking->alloc = alloc_copy(&from->alloc);
    booking->alloc.job = ticket->job;
    booking->alloc.shape = ticket->shape;
    booking->alloc.reservation = ticket->shape->reservation;
    booking->wish.demand =
        from->wish.demand == &original->shape->eased ? &ticket->shape->eased : &ticket->shape->demand;
    booking->searched_at = from->searched_at == whatif->original->openings ? whatif->sched->openings : 0;
    booking->upheavals = booking->read = booking->seen_in = booking->alloc.planned_in = 0;
    whatif->bookings_left_out -= from->alloc.placement.count > 0;
    if (booking->alloc.placement.count)
        sched_enter(whatif->sched, &whatif->sched->booked, &booking->alloc);
}

static struct stand_in *enqueue(struct whatif *whatif, const struct sched_job *job, struct shape **shapes, size_t count,
                                uint64_t key)
{
    struct stand_in *stand_in = add_stand_in(whatif);
    *stand_in = (struct stand_in){
        {.eligible_since = job->eligible_since, .ages_since = job->ages_since, .holds_out_since = job->holds_out_since},
        ARENA_NEW(&whatif->arena, struct shape *, count),
        count,
        key};
    for (size_t i = 0; i < count; i++)
        stand_in->shapes[i] = copy_shape(whatif, shapes[i]);
    sched_enqueue(whatif->sched, &stand_in->job, stand_in->shapes, count, ~(uint32_t)(key >> 32), (uint32_t)key);
    for (size_t i = 0; i < job->ticket_count; i++)
        for (size_t j = 0; job->tickets[i].booking && j < count; j++)
            if (job->tickets[i].shape == shapes[j])
                copy_booking(whatif, &job->tickets[i], &stand_in->job.tickets[j]);
    return stand_in;
}

static void copy_queue(void *context, void *original)
{
    struct whatif *whatif = context;
    const struct shape *shape = original;
    VEC_EACH (item, &shape->tickets) {
        const struct ticket *ticket = CONTAINER_OF(*item, struct ticket, item);
        if (ticket != ticket->job->tickets || numbers_has(whatif->without, (uint32_t)ticket->item.key))
            continue;
        struct shape **shapes = ARENA_NEW(&whatif->arena, struct shape *, ticket->job->ticket_count);
        for (size_t i = 0; i < ticket->job->ticket_count; i++)
            shapes[i] = ticket[i].shape;
        enqueue(whatif, ticket->job, shapes, ticket->job->ticket_count, ticket->item.key);
    }
}

static bool is_copy_of(const struct ticket *ticket, const struct ticket *original)
{
    return (uint32_t)ticket->item.key == (uint32_t)original->item.key &&
           ticket->shape->demand.partition == original->shape->demand.partition;
}

/* Else they would seem to have overtaken each other. */
static void order_bookings(struct whatif *whatif)
{
    struct booking **copies = whatif->sched->bookings.items;
    size_t placed = 0;
    VEC_EACH (original, &whatif->original->bookings) {
        for (size_t i = placed; i < whatif->sched->bookings.count; i++) {
            struct booking *copy = copies[i];
            if (!is_copy_of(copy->ticket, (*original)->ticket))
                continue;
            copies[i] = copies[placed];
            copies[placed++] = copy;
            break;
        }
    }
}

struct whatif *whatif_new(const struct sched *sched, const struct numbers *without)
{
    struct whatif *whatif = xcalloc(1, sizeof(*whatif));
    whatif->original = sched;
    whatif->without = without;
    whatif->sched = sched_new(sched->cluster, sched->policy);
    whatif->sched->weighed_at = sched->weighed_at;
    VEC_EACH (reserve, &sched->reserves) {
        struct sched_reservation copy = **reserve;
        copy.alloc = alloc_copy(&copy.alloc);
        sched_add_reservation(whatif->sched, &copy);
    }
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++) {
        sched_set_usable(whatif->sched, node, sched->usable[node]);
        sched_set_gpus_out(whatif->sched, node, ~sched->serving[node].gpus);
    }
    VEC_EACH (alloc, &sched->held.all) {
        if (numbers_has(without, (*alloc)->job_id)) {
            whatif->sched->latest_released_end = MAX(whatif->sched->latest_released_end, (*alloc)->end);
            continue;
        }
        struct alloc copy = alloc_copy(*alloc);
        copy.reservation = own_reserve(whatif, copy.reservation);
        sched_adopt(whatif->sched, &add_stand_in(whatif)->job, &copy);
    }
    VEC_EACH (booking, &sched->bookings)
        whatif->bookings_left_out += (*booking)->alloc.placement.count > 0;
    map_visit(&sched->shapes, copy_queue, whatif);
    order_bookings(whatif);
    return whatif;
}

void whatif_free(struct whatif *whatif)
{
    pass_free(whatif->pass);
    while (whatif->sched->bookings.count)
        sched_drop_booking(whatif->sched, whatif->sched->bookings.items[0]->ticket);
    VEC_EACH (shape, &whatif->shapes) {
        heap_done(&(*shape)->tickets);
        shape_leave_form(*shape);
    }
    VEC_EACH (stand_in, &whatif->jobs) {
        free((*stand_in)->job.tickets);
        if ((*stand_in)->job.alloc)
            alloc_done((*stand_in)->job.alloc);
        free((*stand_in)->job.alloc);
    }
    sched_free(whatif->sched);
    VEC_FREE(&whatif->jobs);
    VEC_FREE(&whatif->shapes);
    map_done(&whatif->copies);
    arena_done(&whatif->arena);
    free(whatif);
}

struct sched *whatif_sched(struct whatif *whatif)
{
    return whatif->sched;
}

void whatif_watch(struct whatif *whatif, const struct sched_job *job, struct shape *const *shapes, size_t count,
                  const struct shape *judged, uint32_t priority, uint32_t id)
{
    struct shape **open = ARENA_NEW(&whatif->arena, struct shape *, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shapes[i]->barred == REASON__None || shapes[i] == judged)
            open[kept++] = shapes[i];
    whatif->watched = enqueue(whatif, job, open, kept, ticket_key(priority, id));
    whatif->watched->judged = judged;
    order_bookings(whatif);
}

bool whatif_run(struct whatif *whatif, int64_t now)
{
    struct sched_starts starts = {0};
    whatif->sched->openings += whatif->bookings_left_out > 0;
    whatif->bookings_left_out = 0;
    do
        sched_run(whatif->sched, now, &starts);
    while (sched_has_news(whatif->sched, now));
    VEC_FREE(&starts);
    return whatif->watched && whatif->watched->job.alloc;
}

static bool share_a_license(const struct request *a, const struct request *b)
{
    for (size_t i = 0; i < MAX_LICENSE_KINDS && a->licenses[i].count; i++)
        for (size_t j = 0; j < MAX_LICENSE_KINDS && b->licenses[j].count; j++)
            if (a->licenses[i].index == b->licenses[j].index)
                return true;
    return false;
}

static uint64_t turn_of(const struct whatif *whatif, const struct stand_in *stand_in, const struct shape *shape)
{
    return ticket_key(sched_priority(whatif->sched, shape, &stand_in->job, ~(uint32_t)(stand_in->key >> 32)),
                      (uint32_t)stand_in->key);
}

static bool is_ahead(const struct whatif *whatif, const struct stand_in *other, const struct shape *shape)
{
    const struct stand_in *watched = whatif->watched;
    uint64_t key = turn_of(whatif, other, shape);
    const struct demand *theirs = &shape->demand, *own = &watched->judged->demand;
    if (theirs->partition->tier != own->partition->tier ? theirs->partition->tier < own->partition->tier
                                                        : key >= turn_of(whatif, watched, watched->judged))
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

void whatif_list_ahead(const struct whatif *whatif, bool all, struct numbers *ids)
{
    VEC_EACH (entry, &whatif->jobs) {
        const struct stand_in *other = *entry;
        bool ahead = false;
        for (size_t i = 0; i < other->shape_count; i++) {
            ahead |= (all || other->job.alloc || !waits_for_more(other->shapes[i])) &&
                     is_ahead(whatif, other, other->shapes[i]);
        }
        if (ahead && other != whatif->watched)
            VEC_PUSH(ids, (uint32_t)other->key);
    }
}

int64_t whatif_foresee(struct whatif *whatif, int64_t now)
{
    struct sched *sched = whatif->sched;
    for (size_t passes = MIN(MAX_PASSES, MAX_WORK / (sched->cluster->nodes.count + whatif->shapes.count)); passes--;) {
        if (whatif_run(whatif, now))
            return now;
        int64_t next = sched_wake_time(sched);
        VEC_EACH (alloc, &sched->held.all)
            next = MIN(next, (*alloc)->end);
        if (next == NEVER)
            return NEVER;
        now = MAX(now, next);
        for (size_t i = sched->held.all.count; i--;)
            if (sched->held.all.items[i]->end <= now)
                sched_release(sched, sched->held.all.items[i]->job);
    }
    return 0;
}

bool whatif_would_start(struct whatif *whatif, struct shape *shape, uint32_t priority, int64_t now)
{
    if (!whatif->pass) {
        whatif_run(whatif, now);
        whatif->pass = pass_keep(whatif->sched, now);
    }
    return pass_would_start(
        whatif->pass, shape,
        ticket_key(sched_priority(whatif->sched, shape, &(struct sched_job){0}, priority), UINT32_MAX));
}

const struct alloc *whatif_alloc(const struct whatif *whatif)
{
    return whatif->watched->job.alloc;
}

const struct sched_reservation *whatif_find_reserve(const struct whatif *whatif, int64_t now)
{
    const struct shape *shape = whatif->watched->judged;
    SCOPED(alloc, own);
    own = alloc_for(shape, NULL, now, 0);
    own.reservation = own_reserve(whatif, shape->reservation);
    return window_find_reserve(&(struct window){whatif->sched, &own, now, true}, &shape->demand, whatif->sched->free);
}
