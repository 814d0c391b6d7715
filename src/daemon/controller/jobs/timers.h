/* What is done to a job with processes at set times. Its own time limit is not among them: its supervisors keep that.
 */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Does what is due, and sets the job's timer for what is next. */
void job_review_running(struct controller *controller, struct job *job);
