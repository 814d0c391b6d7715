/* gpu_part: a step's part of one of its job's GPUs, by --gpu-mem or a fraction in --gpus.
 *
 * It comes out of what the job has of that GPU and is counted in the job's unit, so in a job of shards it is rounded up
 * to shards. A fraction is always of the card. */
#pragma once

#include "lib/base/error.h"
#include "lib/steps/layout.h"

/* Notes in the layout whether its spec asks for a part. Fails if it does so badly. */
bool step_part_read(struct step_layout *layout, const JobSpec *job_spec, struct error *err);
/* Those of the source's free GPUs that have room for it. */
uint64_t step_part_find_room(const struct step_source *source, const struct step_wants *wants);
/* The most billionths that are free on any of those. */
uint32_t step_part_most_room(const struct step_source *source);
/* From the fullest of those, or the emptiest if it is to be spread. False if there are none. */
bool step_part_pick(const struct step_source *source, const struct step_wants *wants, StepAlloc *part);
/* What the job has that a part could come from, for the hint of a refusal. */
void step_part_describe_job(const struct step_layout *layout, struct buf *out);
