/* The checks on a heterogeneous job as a whole. Each component must also pass those of any job. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/specs.h"
#include "lib/wire/message.pb-c.h"

/* 1 for a job that is not heterogeneous. */
size_t submit_count_specs(const Submit *submit);
JobSpec *submit_spec(const Submit *submit, size_t index);

/* For specs that have been admitted. The job's shape, to be given to sched_put_shape(); or NULL, with the refusal. */
struct shape *het_admit(struct controller *controller, struct spec *const *specs, size_t count, struct error *err);
/* Whether components with these specs fit the empty cluster together, and keep their limits there. */
bool het_could_run(struct controller *controller, struct spec *const *specs, size_t count, struct error *err);
/* Whether the limits on submissions have a place for the job, or for each of its components, that has finished. */
bool het_may_revive(struct controller *controller, const struct job *job, struct error *err);
/* For a later component that asks for licences. Returns false. */
bool het_refuse_licenses(size_t offset, struct error *err);
