/* Changing a job's phase. lib/model/job_state.h has the table.
 *
 * job_apply() is the only code that does so. It also does all that must go with each change: it stores the job, charges
 * and counts it, tells the scheduler and its nodes, wakes whatever waits for it, and sends its mail. So a caller says
 * only what has happened. The other components of a heterogeneous job follow as het_fate.h says. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "lib/model/job_state.h"

struct job_change {
    enum job_event event;
    /* With JOB_END and JOB_REQUEUE. A job that has been stopped already keeps its outcome if this is NO_OUTCOME, and
     * always keeps its reason. Any other job must be given one. */
    JobState outcome;
    Reason reason;
    int64_t time; /* when a node says that the job ended; 0 for now */
    /* With JOB_FOUND_RUNNING and JOB_FOUND_SUSPENDED: a heap record, which takes the place of the job's. */
    Job *found;
};

/* The event must be one that can happen in the job's phase. The job's record may be replaced. */
void job_apply(struct controller *controller, struct job *job, const struct job_change *change);
