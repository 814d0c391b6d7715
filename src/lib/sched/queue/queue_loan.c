#include "lib/sched/queue/queue_loan.h"

#include "lib/base/arena.h"

struct queue_loan {
    struct ticket_queue *queue;
    struct sched *borrower;
    struct arena arena;
    struct stand_ins stand_ins;
    VEC(struct sched_job *) omitted;
};

struct queue_loan *queue_loan_new(struct ticket_queue *queue, struct sched *borrower)
{
    struct queue_loan *loan = xcalloc(1, sizeof(*loan));
    loan->queue = queue;
    loan->borrower = borrower;
    return loan;
}

void queue_loan_free(struct queue_loan *loan)
{
    VEC_EACH (stand_in, &loan->stand_ins)
        ticket_queue_put_back(loan->queue, (*stand_in)->original, &(*stand_in)->job);
    VEC_EACH (job, &loan->omitted)
        ticket_queue_put_back(loan->queue, *job, NULL);
    VEC_FREE(&loan->stand_ins);
    VEC_FREE(&loan->omitted);
    arena_done(&loan->arena);
    free(loan);
}

void queue_loan_omit(struct queue_loan *loan, struct sched_job *job)
{
    if (!job->tickets->item.place)
        return;
    ticket_queue_lift(loan->queue, job);
    VEC_PUSH(&loan->omitted, job);
}

struct ticket *queue_loan_take(struct queue_loan *loan, struct ticket *ticket)
{
    struct sched_job *job = ticket->job;
    if (job->sched == loan->borrower)
        return ticket;
    struct stand_in *stand_in = ARENA_NEW(&loan->arena, struct stand_in, 1);
    stand_in->original = job;
    stand_in->job = (struct sched_job){
        .eligible_since = job->eligible_since,
        .ages_since = job->ages_since,
        .holds_out_since = job->holds_out_since,
        .sched = loan->borrower,
    };
    size_t others = shape_count_components(ticket->shape) - 1;
    if (others)
        sched_job_join(&stand_in->job, ARENA_NEW(&loan->arena, struct sched_job, others), others);
    ticket_queue_substitute(loan->queue, job, &stand_in->job);
    VEC_PUSH(&loan->stand_ins, stand_in);
    return &stand_in->job.tickets[ticket - job->tickets];
}

const struct stand_ins *queue_loan_stand_ins(const struct queue_loan *loan)
{
    return &loan->stand_ins;
}
