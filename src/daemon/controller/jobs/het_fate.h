/* What becomes of the other components of a heterogeneous job when one ends or is requeued.
 *
 * All are requeued if any is, even those that had ended, so that each attempt has them all. All end with the first,
 * which has the script or the client, and with any that fails through no fault of its own. A later one may be cancelled
 * or run out of time alone, unless the job is waiting. job_apply() keeps these rules for every caller. */
#pragma once

#include "daemon/controller/tables/job.h"
#include "lib/model/job_state.h"

/* What has just happened to a component. */
struct het_fate {
    const struct job *cause;
    enum job_event event;
    JobState outcome; /* for the components that still run */
    Reason reason;
};

/* Call once the event has been applied to the component. False if the others go on as they were. */
bool het_fate_of(const struct job *job, enum job_event event, struct het_fate *fate);
/* Whether the other component is to have the event too. If so, notes why in its record, and sets its outcome. */
bool het_fate_befalls(const struct het_fate *fate, struct job *other, JobState *outcome);
/* Whether the job waits to start, or will once its processes have gone. */
bool het_is_waiting(const struct job *job);
