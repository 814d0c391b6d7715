#include "lib/sched/backfill/backfill.h"

/* A plan costs by its nodes more than by its jobs. */
enum { MAX_PLANNED_NODES = 4096 };

struct blocked_job {
    struct ticket *ticket; /* NULL once the job has started in another partition */
    uint64_t turn;
    bool is_to_be_booked;
    struct booking_goal goal;
};

/* The blocked jobs of one partition, or of one reservation. */
struct partition_backlog {
    size_t jobs, nodes;   /* that are to be booked */
    size_t backfill_from; /* a rank; 0 while no job has found no room */
};

struct backfill {
    const struct books_view *books;
    struct bookings *bookings;
    VEC(struct blocked_job) blocked;
    size_t booked_count;                    /* of those, from the first */
    VEC(struct partition_backlog) backlogs; /* for each partition, and then for each reservation */
    bool is_crowded;
};

struct backfill *backfill_new(const struct books_view *books, struct bookings *bookings)
{
    struct backfill *backfill = xcalloc(1, sizeof(*backfill));
    backfill->books = books;
    backfill->bookings = bookings;
    return backfill;
}

void backfill_free(struct backfill *backfill)
{
    VEC_FREE(&backfill->blocked);
    VEC_FREE(&backfill->backlogs);
    free(backfill);
}

void backfill_begin_pass(struct backfill *backfill)
{
    size_t count = backfill->books->cluster->partitions.count + backfill->books->reservation_numbers;
    backfill->blocked.count = 0;
    backfill->booked_count = 0;
    backfill->is_crowded = false;
    backfill->backlogs.count = 0;
    while (backfill->backlogs.count < count)
        VEC_PUSH(&backfill->backlogs, (struct partition_backlog){0});
}

static struct partition_backlog *backlog_of(const struct backfill *backfill, const struct shape *shape)
{
    const struct cluster *cluster = backfill->books->cluster;
    const struct sched_reservation *reservation = shape_reservation(shape);
    if (reservation)
        return &backfill->backlogs.items[cluster->partitions.count + reservation->number];
    return &backfill->backlogs.items[shape_partition(shape) - cluster->partitions.items];
}

static bool is_full(const struct backfill *backfill, const struct partition_backlog *backlog)
{
    return backlog->jobs >= backfill->books->cluster->settings.plan_depth || backlog->nodes > MAX_PLANNED_NODES;
}

size_t backfill_next_rank(const struct backfill *backfill)
{
    return backfill->blocked.count;
}

size_t backfill_rank_of(const struct backfill *backfill, const struct shape *shape, uint64_t turn)
{
    uint32_t tier = shape_partition(shape)->tier;
    for (size_t rank = backfill->blocked.count; rank; rank--) {
        const struct blocked_job *before = &backfill->blocked.items[rank - 1];
        if (!before->ticket)
            continue;
        uint32_t its_tier = shape_partition(before->ticket->shape)->tier;
        if (its_tier > tier || (its_tier == tier && before->turn < turn))
            return rank;
    }
    return 0;
}

bool backfill_passes_over(const struct backfill *backfill, const struct shape *shape)
{
    EACH_MEMBER (member, shape)
        if (shape_assoc_policy(member) && !shape_assoc_policy(member)->reserves)
            return backfill->books->cluster->settings.backfill;
    return false;
}

bool backfill_add(struct backfill *backfill, struct ticket *ticket, uint64_t turn, struct booking_goal goal)
{
    if (backfill_passes_over(backfill, ticket->shape) || (backfill_is_full(backfill, ticket->shape) && !goal.is_first))
        return false;
    EACH_MEMBER (member, ticket->shape) {
        struct partition_backlog *backlog = backlog_of(backfill, member);
        backlog->jobs++;
        backlog->nodes += shape_smallest(member)->nodes;
    }
    booking_keep(ticket);
    VEC_PUSH(&backfill->blocked,
             (struct blocked_job){.ticket = ticket, .turn = turn, .is_to_be_booked = true, .goal = goal});
    return true;
}

void backfill_add_preemptor(struct backfill *backfill, struct ticket *ticket, uint64_t turn)
{
    VEC_PUSH(&backfill->blocked, (struct blocked_job){.ticket = ticket, .turn = turn});
}

bool backfill_forget_job(struct backfill *backfill, const struct sched_job *job)
{
    bool was_listed = false;
    if (job->ticket_count == 1)
        return false;
    VEC_EACH (blocked, &backfill->blocked) {
        if (blocked->ticket && blocked->ticket->job == job) {
            bookings_retire(backfill->bookings, blocked->ticket);
            blocked->ticket = NULL;
            was_listed = true;
        }
    }
    return was_listed;
}

void backfill_book_all(struct backfill *backfill)
{
    for (; backfill->booked_count < backfill->blocked.count; backfill->booked_count++) {
        const struct blocked_job *blocked = &backfill->blocked.items[backfill->booked_count];
        if (blocked->ticket && blocked->is_to_be_booked)
            bookings_enter(backfill->bookings, blocked->ticket, blocked->goal, backfill->booked_count);
    }
}

void backfill_book_for_rival(struct backfill *backfill)
{
    if (backfill->blocked.count)
        backfill->is_crowded = true;
    backfill_book_all(backfill);
}

bool backfill_is_crowded(const struct backfill *backfill)
{
    return backfill->is_crowded;
}

bool backfill_is_full(const struct backfill *backfill, const struct shape *shape)
{
    EACH_MEMBER (member, shape)
        if (!is_full(backfill, backlog_of(backfill, member)))
            return false;
    return true;
}

bool backfill_has_rivals(const struct backfill *backfill, const struct shape *shape)
{
    /* Partitions may share nodes, but only a reservation's own jobs want what it has. */
    EACH_MEMBER (member, shape)
        if (shape_reservation(member) ? backlog_of(backfill, member)->jobs : backfill->blocked.count)
            return true;
    return false;
}

void backfill_begin_at(struct backfill *backfill, const struct shape *shape, size_t rank)
{
    if (backfill_passes_over(backfill, shape))
        return;
    EACH_MEMBER (member, shape)
        backlog_of(backfill, member)->backfill_from = rank;
}

bool backfill_is_behind(const struct backfill *backfill, const struct shape *shape, size_t rank)
{
    EACH_MEMBER (member, shape) {
        size_t from = backlog_of(backfill, member)->backfill_from;
        if (from && rank >= from)
            return true;
    }
    return false;
}
