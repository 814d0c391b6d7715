/* Gives a heterogeneous job to the scheduler as one.
 *
 * Each component is reviewed as any job is, and is `admitted` when nothing of its own keeps it back. The job is queued
 * while they all are. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* The shape of a job whose components have these specs, to be given to sched_put_shape(). NULL, with the refusal, if
 * one of them could never run, or they could not together. */
struct shape *het_get_shape(struct controller *controller, struct spec *const *specs, size_t count, struct error *err);
/* The same for the job that this is a component of. */
struct shape *het_get_shape_of(struct controller *controller, const struct job *job, struct error *err);
/* Where no factors are weighed: the lowest of its components'. */
uint32_t het_priority(const struct job *job);

/* Call after reviewing a component that waits. */
void het_queue_if_whole(struct controller *controller, struct job *job);
/* Takes the job out of the queue and lets go of its shape. Does nothing unless it is heterogeneous. */
void het_withdraw(struct controller *controller, struct job *job);
