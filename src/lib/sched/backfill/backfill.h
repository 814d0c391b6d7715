/* backfill: the jobs that a pass has found blocked, which later jobs may not delay.
 *
 * A blocked job's rank is its place in this list. The first few of each partition, and of each reservation, are booked;
 * a later job starts only if it ends before those bookings begin or keeps off them.
 *
 * Booking is put off until a later job could get in a blocked job's way. On a full cluster most passes book nothing. */
#pragma once

#include "lib/sched/backfill/bookings.h"

struct backfill;

struct backfill *backfill_new(const struct books_view *books, struct bookings *bookings);
void backfill_free(struct backfill *backfill);

/* Empties the list. */
void backfill_begin_pass(struct backfill *backfill);
/* The rank that the next blocked job would have. */
size_t backfill_next_rank(const struct backfill *backfill);
/* The rank that a job of the shape would have had in the latest pass, with this turn. No job may have left the queue
 * since. */
size_t backfill_rank_of(const struct backfill *backfill, const struct shape *shape, uint64_t turn);

/* Whether the shape's jobs hold nobody up, because their QOS has NoReserve. That has no effect without backfill. */
bool backfill_passes_over(const struct backfill *backfill, const struct shape *shape);
/* Lists the job to be booked. False if it is passed over, or its partition's plan is full. */
bool backfill_add(struct backfill *backfill, struct ticket *ticket, uint64_t turn, struct booking_goal goal);
/* Lists a job that has a booking already, as it waits for its victims. */
void backfill_add_preemptor(struct backfill *backfill, struct ticket *ticket, uint64_t turn);
/* The job is starting. Returns whether it was listed as blocked in another of its partitions, and retires its bookings
 * there. */
bool backfill_forget_job(struct backfill *backfill, const struct sched_job *job);
/* Enters the bookings of all jobs listed so far. */
void backfill_book_all(struct backfill *backfill);
/* The same, for a job that would fit the free nodes or looks for victims. From then on the pass is crowded, if any job
 * is listed. */
void backfill_book_for_rival(struct backfill *backfill);
/* Whether some job has had room but for blocked jobs, so that the plan is worth completing. */
bool backfill_is_crowded(const struct backfill *backfill);

/* These are about the shape's reservation if it has one, and otherwise about its partition. A heterogeneous job is
 * booked if the plan of any of its partitions has room, and is behind if it is in any. */

/* Whether no further job is booked. */
bool backfill_is_full(const struct backfill *backfill, const struct shape *shape);
/* Whether any listed job could have been promised what the shape's jobs want. */
bool backfill_has_rivals(const struct backfill *backfill, const struct shape *shape);
/* Jobs of this rank or later are behind one that has found no room, so they can start only as backfill. Does
 * nothing for one that is passed over. */
void backfill_begin_at(struct backfill *backfill, const struct shape *shape, size_t rank);
bool backfill_is_behind(const struct backfill *backfill, const struct shape *shape, size_t rank);
