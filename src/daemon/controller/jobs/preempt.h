/* Carrying out what the scheduler has decided to do to a running job for another's sake. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "lib/sched/decisions.h"

/* Ends a job that has been preempted, as its mode says. */
void job_make_way(struct controller *controller, struct job *job);
void job_take_preempt_action(struct controller *controller, const struct preempt_action *action);
