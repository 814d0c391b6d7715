#include "lib/sched/queue/hold_outs.h"

struct standing_offer {
    int64_t since; /* or 0 */
    uint64_t pass; /* the last that made it */
};

struct hold_outs {
    uint64_t pass;
    struct side_table offers;         /* for each shape */
    const struct hold_outs *original; /* of a copy, which takes each offer from there when it first needs it */
};

struct hold_outs *hold_outs_new(void)
{
    struct hold_outs *hold_outs = xcalloc(1, sizeof(*hold_outs));
    hold_outs->offers = side_table_for(sizeof(struct standing_offer), NULL);
    return hold_outs;
}

struct hold_outs *hold_outs_copy(const struct hold_outs *original)
{
    struct hold_outs *hold_outs = hold_outs_new();
    hold_outs->pass = original->pass;
    hold_outs->original = original;
    return hold_outs;
}

void hold_outs_free(struct hold_outs *hold_outs)
{
    side_table_done(&hold_outs->offers);
    free(hold_outs);
}

void hold_outs_begin_pass(struct hold_outs *hold_outs)
{
    hold_outs->pass++;
}

/* NULL if none has been made. */
static struct standing_offer *find_offer(struct hold_outs *hold_outs, const struct shape *shape)
{
    struct standing_offer *offer = side_table_find(&hold_outs->offers, shape_slot(shape));
    if (offer || !hold_outs->original)
        return offer;
    const struct standing_offer *inherited = side_table_find(&hold_outs->original->offers, shape_slot(shape));
    return inherited ? memcpy(side_table_at(&hold_outs->offers, shape_slot(shape)), inherited, sizeof(*offer)) : NULL;
}

int64_t hold_outs_offer(struct hold_outs *hold_outs, const struct ticket *ticket, int64_t now)
{
    struct sched_job *job = ticket->job;
    struct standing_offer *offer = find_offer(hold_outs, ticket->shape);
    if (!offer)
        offer = side_table_at(&hold_outs->offers, shape_slot(ticket->shape));
    bool is_unbroken = offer->since && offer->pass + 1 >= hold_outs->pass;
    if (!is_unbroken)
        offer->since = now;
    offer->pass = hold_outs->pass;
    if (!job->holds_out_since)
        job->holds_out_since = MAX(offer->since, job->eligible_since);
    return hold_out_end(job, ticket->shape);
}

void hold_outs_withdraw_offer(struct hold_outs *hold_outs, const struct shape *shape)
{
    struct standing_offer *offer = find_offer(hold_outs, shape);
    if (offer)
        offer->since = 0;
}

int64_t hold_out_end(const struct sched_job *job, const struct shape *shape)
{
    if (!job->holds_out_since || !shape_patience_s(shape))
        return 0;
    /* A second is added, since the time of the offer was rounded down. */
    return job->holds_out_since + shape_patience_s(shape) + 1;
}
