/* parts: the modules that make up one scheduler, and which of them must hear of each event.
 *
 * The struct holds no state but the modules. Every event that a cache depends on goes through a function here, so this
 * file is the one place that says what empties what. */
#pragma once

#include "lib/sched/caches/failure_cache.h"
#include "lib/sched/caches/reach_cache.h"
#include "lib/sched/preempt/preempt.h"
#include "lib/sched/queue/findings.h"
#include "lib/sched/queue/hold_outs.h"
#include "lib/sched/queue/queue_loan.h"
#include "lib/sched/queue/weighing.h"

struct sched_parts {
    struct policy *policy; /* the caller's; or NULL */
    struct books *books;
    const struct books_view *view; /* of those */
    struct shape_table *shapes;

    struct ticket_queue *queue;
    struct queue_loan *loan; /* of a what-if, whose shapes, queue and scratch are borrowed; or NULL */
    struct walk *walk;
    struct weighing *weighing; /* NULL in a what-if */
    struct hold_outs *hold_outs;
    struct shape_findings *findings;

    struct timeline *timeline;
    struct bookings *bookings;
    struct backfill *backfill;
    struct preempt *preempt;

    struct fit_cache *fits;
    struct reach_cache *reach;
    struct failure_cache *failures;

    struct pool *scratch; /* a pool for each node, lent to one attempt at a time */
};

void sched_parts_init(struct sched_parts *parts, const struct cluster *cluster, struct policy *policy);
/* For `borrower`, a what-if. It has the original's nodes and reservations, and as yet none of its running jobs. */
void sched_parts_borrow(struct sched_parts *parts, const struct sched_parts *original, struct sched *borrower);
void sched_parts_done(struct sched_parts *parts);

void parts_begin_pass(const struct sched_parts *parts, int64_t now, bool is_thorough);
/* Takes the job out of the queue, and cancels its bookings. */
void parts_dequeue(const struct sched_parts *parts, struct sched_job *job);
void parts_put_shape(const struct sched_parts *parts, struct shape *shape);

/* Each of these is the books' function of the same name, with all that follows from it. */
void parts_hold(const struct sched_parts *parts, struct sched_job *job, const struct alloc *alloc);
void parts_release(const struct sched_parts *parts, struct sched_job *job);
void parts_set_lending(const struct sched_parts *parts, struct alloc *alloc, bool lends_cpus);
bool parts_set_usable(const struct sched_parts *parts, uint32_t node, bool is_usable);
bool parts_set_gpus_out(const struct sched_parts *parts, uint32_t node, uint64_t gpus);

/* Call after the books' nodes, reservations or rules for a job have been changed, or the policy has. */
void parts_note_change(const struct sched_parts *parts);
