/* Which jobs are to be looked at, and when.
 *
 * No event visits the whole queue. Whatever changes something about a job asks for its review, and a job that waits for
 * a time sets a timer. queue.c does the reviews. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

struct reviews *reviews_new(void);
void reviews_free(struct reviews *reviews);

void job_review_soon(struct controller *controller, struct job *job);
/* Has it reviewed at that time, or NEVER. A job has one timer. */
void job_set_timer(struct controller *controller, struct job *job, int64_t time);

/* NEVER if no timer is set. */
int64_t reviews_next_timer(const struct controller *controller);
void reviews_fire_timers(struct controller *controller);
bool reviews_are_due(const struct controller *controller);
/* The next job, in the order in which they were asked for, or NULL. */
struct job *reviews_take(struct controller *controller);
