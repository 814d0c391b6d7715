/* The ways in which the controller ends a job, and the rules for whether it then waits again. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/tables/job.h"

/* Ends it for good. Does nothing unless it is running or suspended. */
void job_stop(struct controller *controller, struct job *job, JobState outcome, Reason reason);
/* Ends a job in any phase. Does nothing if it has ended for good. */
void job_cancel(struct controller *controller, struct job *job, uid_t by);
/* Notes in the record of a job that has been preempted why it ends, and returns the change that its mode asks for. */
struct job_change job_preemption(const struct controller *controller, struct job *job);
/* Holds it in a way that its owner can release. A hold that it has already stays. */
void job_hold_for_site(Job *record);
/* Whether a job that has processes would wait again after a failure that is not its own. */
bool job_may_be_requeued(const struct controller *controller, const struct job *job);
/* Stops a job that is running or suspended for the failure of one of its nodes. */
void job_fail_for_node(struct controller *controller, struct job *job, size_t node_index, Reason reason,
                       const char *cause);
/* For a job that has been stopped, and is known never to have been launched on this node. If that proves that nothing
 * of it has run, and a node is to blame, it waits again, even with --no-requeue. */
void job_retry_if_not_begun(struct controller *controller, struct job *job, size_t node_index);
