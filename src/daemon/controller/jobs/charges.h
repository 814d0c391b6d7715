/* What jobs count against: the use of their accounts and QOS while they run, and the limits on submitted jobs.
 *
 * job_apply() keeps both in step with a job's phase. They are taken back and made again when the scheduler is rebuilt.
 */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* How often running jobs are checked against limits on past use. */
enum { BUDGET_CHECK_S = 10 };

/* That of the partition in which it runs, or else of its first. */
const struct assoc_policy *job_assoc_policy(struct controller *controller, struct job *job);
/* Each does nothing if it has been done. */
void job_begin_charge(struct controller *controller, struct job *job, double when);
void job_end_charge(struct controller *controller, struct job *job, double when);
/* Has the job count against the limits on submissions, or not. */
void job_count_submitted(struct controller *controller, struct job *job, bool counts);
/* Whether charges_store() would add anything. */
bool charges_are_touched(const struct controller *controller);
/* Adds what has changed to the batch. */
void charges_store(struct controller *controller);
