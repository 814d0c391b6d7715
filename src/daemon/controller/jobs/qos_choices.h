/* A job that lists several QOS, and starts under the first that lets it.
 *
 * Its spec has the list in `qos_choices`, and a shape for each QOS in each partition. The spec's `qos` is always one
 * name, so nothing that deals with a running or a past job need know of lists: a job that starts under another is given
 * a spec of its own that says so. */
#pragma once

#include "daemon/controller/tables/job.h"

/* For a new or changed spec: if its `qos` is a list, makes that its choices. */
bool qos_choices_read(const struct controller *controller, JobSpec *spec, struct error *err);
/* Appends each QOS that the spec may run under, from the highest priority. With no list, that is just its `qos`. */
void qos_choices_list(const struct controller *controller, const JobSpec *spec, struct arena *arena,
                      struct words *names);
/* A copy that names just that QOS, and borrows all else. */
JobSpec spec_under_qos(const JobSpec *spec, const char *qos);

/* As policy_admits(). The user must have the right to every QOS of a list, and the partition must take one of them. */
bool qos_choices_are_admitted(const struct controller *controller, const JobSpec *spec,
                              const struct partition *partition, struct error *err);

/* Call as the job starts, once its alloc's shape is no longer needed. */
void job_settle_qos(struct controller *controller, struct job *job);
