/* The life of a job, as a table of phase by event. The controller and `berth sim` change a job only by this table.
 *
 *                      SUSPENDED
 *              suspend   ^   |   resume
 *                        |   v
 *   PENDING --start--> RUNNING --end--> COMPLETING --gone--> FINISHED
 *    |   ^                |               ^   |                ^  |
 *    |   |             requeue        end |   | requeue        |  |
 *    |   |                |               |   v                |  |
 *    |   |                +-----------> REQUEUEING             |  |
 *    |   +-------------gone-----------------+                  |  |
 *    |   +-------------requeue---------------------------------|--+
 *    +-----------------end-------------------------------------+
 *
 * A suspended job ends or is requeued as a running one does. A phase is coarser than the state that users see: a job
 * that is COMPLETING or FINISHED has its outcome, such as TIMEOUT, in Job.state. */
#pragma once

#include "lib/base/util.h"
#include "lib/model/job.pb-c.h"

enum job_phase {
    JOB_NO_PHASE, /* the answer for an event that cannot happen */
    JOB_PENDING,
    JOB_RUNNING,
    JOB_SUSPENDED,
    JOB_COMPLETING, /* it has been stopped for good, and still has processes */
    JOB_REQUEUEING, /* it has been stopped, still has processes, and will wait again */
    JOB_FINISHED,
    JOB_PHASES
};

enum job_event {
    JOB_START,
    JOB_SUSPEND,
    JOB_RESUME,
    JOB_END,     /* it is not to run, or not to run any more */
    JOB_REQUEUE, /* it is to wait again */
    JOB_GONE,    /* its last process has gone from its last node */
    /* After a restore from a backup, its nodes are found to have it. */
    JOB_FOUND_RUNNING,
    JOB_FOUND_SUSPENDED,
    JOB_EVENTS
};

enum job_phase job_phase_after(enum job_phase phase, enum job_event event);

/* In place of an outcome, where there is none. It is zero, so an outcome that is left out is this. */
#define NO_OUTCOME JOB_STATE__PENDING

enum job_phase job_phase(const Job *job);
/* Sets the fields that job_phase() reads. `outcome` is the state that a job has once it has been stopped, and is not
 * used for the other phases. */
void job_set_phase(Job *job, enum job_phase phase, JobState outcome);
