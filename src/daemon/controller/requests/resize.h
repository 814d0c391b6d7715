/* What a change of size means for one job: a total of CPUs for one that waits, and the nodes that one which runs keeps.
 */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Changes a heap spec so that the job gets at least `cpus` in all. Its tasks keep what they need, so it may get more.
 * `least_before` is the spec's min_cpus from before the request. */
bool resize_spec_to_cpus(const struct cluster *cluster, JobSpec *spec, uint32_t cpus, uint32_t least_before,
                         struct error *err);

/* These two set `kept` for each node of a job that is running or suspended. By count, those that the job has lost go
 * first, and then the last. */
bool resize_keep_count(const struct job *job, uint32_t count, bool *kept, struct error *err);
bool resize_keep_named(const struct job *job, const char *list, bool *kept, struct error *err);
/* Whether the job can give back the others now. */
bool resize_is_possible(const struct controller *controller, const struct job *job, const bool *kept,
                        struct error *err);

/* For TimeLimit+= and -=. The result is at least a minute, and never UNLIMITED. */
uint32_t time_limit_moved(uint32_t minutes, int32_t change);
/* False if more would be taken from the limit than it has. */
bool time_limit_can_move(uint32_t minutes, int32_t change, struct error *err);
