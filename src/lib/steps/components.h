/* components: a step that srun's ":" divides inside one job. Each part has nodes to itself, and options of its own.
 *
 * The parts are stored as one step, whose ranks run on from part to part. A node is sent that step with the options of
 * its own part, so a supervisor need not know of parts. */
#pragma once

#include "lib/steps/steps.h"

/* As step_lay_out(), for each of `count` requests. If they fit, `parts` is filled with new heap records. */
enum step_verdict step_lay_out_apart(const Job *job, const JobSpec *job_spec, Step *const *running,
                                     size_t running_count, const struct step_request *requests, size_t count,
                                     Step **parts, struct error *err);
/* Takes over the parts, and returns a heap record. */
Step *step_join(Step **parts, size_t count);
/* For the step and each of its parts. */
void step_change_time_limit(Step *step, uint32_t minutes);
/* What to send to the node that is step->node_allocs[step_node]. It borrows from the step. */
const Step *step_seen_from(struct arena *arena, const Step *step, size_t step_node);
