/* failure_cache: lets one job's failure in a pass stand for the later, larger jobs of its class.
 *
 * Such a job is not searched for. If it would not be booked either, the queue is told to skip it altogether. This is
 * what makes a pass cost by the number of classes, and not by the number of jobs.
 *
 * Assumes: as a pass goes on, less is free and more is booked; and a job that is longer or needs more memory has no
 * room where a smaller one had none. Neither holds for a job that may preempt. A limit speaks only for its own jobs. So
 * failures of those two kinds are not noted.
 * Emptied by: failure_cache_begin_pass(). */
#pragma once

#include "lib/sched/backfill/backfill.h"
#include "lib/sched/backfill/start_attempt.h"
#include "lib/sched/caches/fit_cache.h"
#include "lib/sched/queue/ticket_queue.h"

struct failure_cache;

struct failure_cache *failure_cache_new(struct ticket_queue *queue, const struct backfill *backfill,
                                        const struct fit_cache *fits);
void failure_cache_free(struct failure_cache *cache);

void failure_cache_begin_pass(struct failure_cache *cache);

/* Call these for the job whose turn it is, after any backfill_add() for it. */

/* The job has no room. Larger ones may still be booked. */
void failure_cache_note_no_room(struct failure_cache *cache, const struct start_attempt *attempt);
/* The job can neither start nor be booked, and nor can larger ones. */
void failure_cache_note_hopeless(struct failure_cache *cache, const struct start_attempt *attempt);
/* Running jobs hold the licences that the job needs. */
void failure_cache_note_no_licenses(struct failure_cache *cache, const struct start_attempt *attempt);
/* A job of the shape is to be booked. */
void failure_cache_note_booked(struct failure_cache *cache, const struct shape *shape);

/* Whether the attempt is bound to find no placement for that demand. */
bool failure_cache_rules_out(const struct failure_cache *cache, const struct start_attempt *attempt,
                             enum strictness strictness);
