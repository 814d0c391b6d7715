/* Decides which waiting jobs go to the scheduler, and starts those that it picks.
 *
 * A job that is held, throttled or waiting for another job or a time is kept back, with its reason. So the scheduler
 * sees only jobs that could start. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Reviews the jobs that are due, for one stint, and then starts what fits unless that must wait (see reviews.h). Does
 * nothing while the controller rests, since what it did could not be stored. */
void queue_advance(struct controller *controller);
/* For a job that cannot wait for its turn to be reviewed. */
void job_review_now(struct controller *controller, struct job *job);
/* Whether the scheduler has yet to decide on what has happened. A question about its decisions then waits for
 * NEWS_OF_PASS. */
bool queue_awaits_pass(const struct controller *controller);
/* Whether queue_advance() has anything to do. */
bool queue_has_work(const struct controller *controller);
