/* bookings: the CPUs and GPUs that are kept for blocked jobs, from the time when each can start.
 *
 * The rule is that each pass enters the blocked jobs in order, and each gets the earliest time that keeps clear of
 * those before it. Searching for that costs far more than the rest of a pass, and usually gives the same answer as last
 * time. So a booking stays in the books from pass to pass, which also keeps a job's expected start from jumping about.
 * It is tested again only if something has closed on its nodes, and searched for again only if something has opened on
 * a node that could bring it forward.
 *
 * Assumes: the change log has heard of everything that could do either.
 * Emptied by: for one booking, a new goal, or a pass that does not keep it; for all, an upheaval in the change log. */
#pragma once

#include "lib/sched/backfill/timeline.h"
#include "lib/sched/queue/ticket.h"

/* What a blocked job is to be booked for. */
struct booking_goal {
    enum strictness strictness;
    int64_t relaxes_at; /* when the job will settle for its relaxed demand; or 0 */
    bool is_first;      /* in its partition, so it is booked even behind jobs with no time limit */
};

struct bookings;

struct bookings *bookings_new(struct books *books, struct timeline *timeline);
/* Frees the bookings that are left too, without taking them out of the books. */
void bookings_free(struct bookings *bookings);

/* From now on no job keeps clear of a booking until it is entered again. A pass that is not thorough moves only a few
 * bookings forward, since each move makes room for another. */
void bookings_begin_pass(struct bookings *bookings, int64_t now, bool is_thorough);
/* The ticket's booking, if it has one, is to outlast this pass even if it is not entered. */
void booking_keep(struct ticket *ticket);
/* Gives the ticket a booking, or brings the one that it has up to date, and keeps it. `rank` must rise from one call to
 * the next. */
void bookings_enter(struct bookings *bookings, struct ticket *ticket, struct booking_goal goal, size_t rank);
/* In place of any booking, keeps the placement from all other jobs until the job's victims have gone, which should be
 * by `clear_at`. Takes over the memory of the allocs, one for each component, and leaves them zeroed. */
void bookings_enter_preemptor(struct bookings *bookings, struct ticket *ticket, struct alloc *allocs, int64_t clear_at);
/* `kept_clear` says that all that this pass started or booked has kept clear of the bookings before it. */
void bookings_end_pass(struct bookings *bookings, bool kept_clear);

/* Does nothing if the ticket has no booking. */
void bookings_cancel(struct bookings *bookings, struct ticket *ticket);
/* The job is starting, but maybe not there. What was booked for it stays closed until the pass ends, so that the next
 * pass offers it to the jobs in their order. */
void bookings_retire(struct bookings *bookings, struct ticket *ticket);
/* The job is starting on just what was booked for it, so nothing opens for the bookings behind, unless it has no time
 * limit. */
void bookings_fulfil(struct bookings *bookings, struct ticket *ticket);

size_t bookings_count(const struct bookings *bookings);
struct ticket *bookings_ticket(const struct bookings *bookings, size_t index);
/* The ticket of the booking with that index, if this pass has neither kept nor entered the booking; or NULL. */
struct ticket *bookings_find_stale(const struct bookings *bookings, size_t index);
/* Whether the ticket's job is waiting for its victims to go. */
bool ticket_is_preempting(const struct ticket *ticket);
/* NULL if the ticket has no booking, or no time was found for it. Otherwise sets *start, to NEVER if that depends on a
 * job with no time limit. The allocs of a heterogeneous job's other components follow it. */
const struct alloc *booking_alloc(const struct ticket *ticket, int64_t *start);
/* What was booked for the ticket, if its time has come, it is for this demand, and nothing has opened since that the
 * job might prefer; or NULL. */
const struct placement *bookings_find_due(const struct bookings *bookings, const struct ticket *ticket,
                                          enum strictness strictness);
/* The same for a heterogeneous job, whatever has opened: an alloc for each component. */
const struct alloc *bookings_find_due_het(const struct bookings *bookings, const struct ticket *ticket,
                                          enum strictness strictness);

/* Gives `ticket` a copy of the booking of `original`, which is one of `from`. Copies keep their originals' order. */
void bookings_copy(struct bookings *bookings, struct ticket *ticket, const struct bookings *from,
                   const struct ticket *original);

/* Asserts that the bookings, their tickets and the books agree. */
void bookings_check(const struct bookings *bookings);
