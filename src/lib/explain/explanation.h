/* explanation: the heap record that `berth why` shows, and the ways to add to it.
 *
 * A blocker is something that keeps a job waiting, under a name that scripts may rely on. A detail is any other line.
 */
#pragma once

#include "lib/model/explanation.pb-c.h"
#include "lib/model/job.h"

/* With the job's names and state. */
Explanation *explanation_new(const Job *job, const JobSpec *spec);
void explain_detail(Explanation *explanation, const char *format, ...) PRINTF(2, 3);
/* `held_by` may be NULL. */
void explain_blocker(Explanation *explanation, const char *resource, const struct numbers *held_by, const char *format,
                     ...) PRINTF(4, 5);
/* Adds the blockers and details of `part`, which is about one component of a heterogeneous job, under its name. */
void explain_component(Explanation *explanation, const Explanation *part);

/* Sets the summary from the first blocker. */
void explain_sum_up(Explanation *explanation);
