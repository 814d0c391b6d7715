/* failure_cache: lets one job's failure in a pass stand for the later jobs of its class, or of its lane.
 *
 * It finds the smallest size that would fail in the same way, and has the walk skip every job that is no smaller,
 * unless such a job could still be booked. This is what makes a pass cost by the number of classes, and not by the
 * number of jobs. A failure that a limit had a part in speaks only for the lane.
 *
 * Assumes: as a pass goes on, less is free and more is booked; and a job that is longer or needs more memory, or more
 * of a GPU, has no room, finds no victims and breaks a limit wherever a smaller one does. Emptied by:
 * failure_cache_begin_pass(). */
#pragma once

#include "lib/sched/caches/fit_cache.h"
#include "lib/sched/caches/reach_cache.h"
#include "lib/sched/preempt/preempt.h"
#include "lib/sched/queue/walk.h"

struct failure_cache;

/* All of these are borrowed. */
struct failure_sources {
    struct ticket_queue *queue;
    struct walk *walk;
    const struct backfill *backfill;
    struct preempt *preempt;
    struct fit_cache *fits;
    struct reach_cache *reach;
};

struct failure_cache *failure_cache_new(const struct failure_sources *sources);
void failure_cache_free(struct failure_cache *cache);
void failure_cache_begin_pass(struct failure_cache *cache);

/* Call one of these for the job whose turn it is, after any backfill_add() for it. */

/* The job would break attempt->breach by what it asks for. */
void failure_cache_note_over_limit(struct failure_cache *cache, const struct start_attempt *attempt);
/* The nodes in service could never hold it. */
void failure_cache_note_unreachable(struct failure_cache *cache, const struct start_attempt *attempt);
/* It has neither room nor victims. */
void failure_cache_note_no_room(struct failure_cache *cache, const struct start_attempt *attempt, bool is_kept_out);

/* The next two are rules, which a naive scheduler keeps too. Without them a pass would have to place every job. */

/* It would break attempt->breach wherever it was placed, so the larger jobs of its lane wait for that limit too. */
void failure_cache_note_over_limit_as_placed(struct failure_cache *cache, const struct start_attempt *attempt);
/* It has turned a placement down. Only the first MAX_HOLDING_OUT shapes of a class are offered one, and the rest wait
 * behind them, unless they can start as they asked. */
void failure_cache_note_holding_out(struct failure_cache *cache, const struct start_attempt *attempt);
enum { MAX_HOLDING_OUT = 64 };

/* A heterogeneous job's failure speaks for no other. Instead there is one more rule: once so many shapes of a class
 * have failed in a pass, or of a lane for a limit, the rest wait behind them. */
enum { MAX_FAILED_HETS = 64 };

/* Whether the attempt is bound to find no placement for that demand. */
bool failure_cache_rules_out(const struct failure_cache *cache, const struct start_attempt *attempt,
                             enum strictness strictness);
/* Whether it is bound to find no victims. */
bool failure_cache_rules_out_victims(const struct failure_cache *cache, const struct start_attempt *attempt);
/* The limit that the latest pass took the shape to break as placed; or NULL. */
const struct limit *failure_cache_placed_limit(const struct failure_cache *cache, const struct shape *shape);
