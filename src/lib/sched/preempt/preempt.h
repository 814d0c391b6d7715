/* preempt: makes room for a job by force, and gives it back.
 *
 * Victims that are to be cancelled or requeued are told so, and have their grace time. Meanwhile their place is booked
 * for the preemptor against all other jobs. Victims that are to be suspended are left running until the others have
 * gone, and the preemptor then starts at once. They resume when no job uses their CPUs. */
#pragma once

#include "lib/sched/backfill/backfill.h"
#include "lib/sched/backfill/start_attempt.h"
#include "lib/sched/decisions.h"

struct preempt;

struct preempt *preempt_new(struct books *books, struct bookings *bookings, struct backfill *backfill);
void preempt_free(struct preempt *preempt);

/* More may be free than before: a job has ended or lent its CPUs, or a node has changed. */
void preempt_note_gain(struct preempt *preempt);
/* Empties the list of actions. */
void preempt_begin_pass(struct preempt *preempt);
/* Only now do a limit's other jobs gain the minutes that its victims have lost, so that the next pass offers those in
 * order. */
void preempt_end_pass(struct preempt *preempt);
const struct preempt_action *preempt_actions(const struct preempt *preempt, size_t *count);

/* During a pass: whether any running job could be made to go for one of the shape's. If none, lowers *exempt_until to
 * when one could. */
bool preempt_has_candidates(struct preempt *preempt, const struct shape *shape, int64_t now, int64_t *exempt_until);

enum preempt_result {
    NO_VICTIMS,
    VICTIMS_LEAVING, /* the ticket has a booking for their place */
    VICTIMS_CLEARED, /* the attempt has its placement, and the job can start */
};

/* For a queued job that may preempt and has no room. */
enum preempt_result preempt_make_room(struct preempt *preempt, struct start_attempt *attempt);
/* Cancels the booking of a job that was waiting for its victims. Its shape looks for none until the next gain. */
void preempt_give_up(struct preempt *preempt, struct ticket *ticket);
/* Resumes the jobs that were suspended for a preemptor and no longer need be. */
void preempt_resume_jobs(struct preempt *preempt);
