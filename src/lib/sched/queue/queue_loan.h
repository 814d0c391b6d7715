/* queue_loan: lends the queue to a what-if, and puts every job back afterwards.
 *
 * The borrower changes no job of the owner's. It takes one out, or has a stand-in take its place, which it may then
 * book and start. Each costs logarithmic time, and nothing is done for the jobs that it never comes to. */
#pragma once

#include "lib/sched/queue/ticket_queue.h"
#include "lib/sched/sched_job.h"

struct queue_loan;

struct stand_in {
    struct sched_job job;
    struct sched_job *original; /* which still has its tickets */
};

struct stand_ins {
    struct stand_in **items;
    size_t count, capacity;
};

/* The borrower's own jobs are those that name `borrower` as their scheduler. It must remove any that it adds. */
struct queue_loan *queue_loan_new(struct ticket_queue *queue, struct sched *borrower);
/* Ends the loan, and frees the stand-ins. */
void queue_loan_free(struct queue_loan *loan);

/* Takes one of the owner's jobs out, unless that has been done. */
void queue_loan_omit(struct queue_loan *loan, struct sched_job *job);
/* The ticket must be in the queue. Returns the borrower's own, which has taken its place if need be. */
struct ticket *queue_loan_take(struct queue_loan *loan, struct ticket *ticket);

const struct stand_ins *queue_loan_stand_ins(const struct queue_loan *loan);
