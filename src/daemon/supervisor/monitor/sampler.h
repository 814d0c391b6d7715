/* When the job's processes are measured, and held to their memory.
 *
 * Samples come often just after something has started, so that a short step is measured too, and then slow down to
 * JobAcctGatherFrequency. The early ones take at most a hundredth of the supervisor's time, however many processes the
 * job has. */
#pragma once

#include "daemon/supervisor/monitor/memory_watch.h"

struct sampler;

struct sampler *sampler_new(const struct run *run, struct proc_tree *tree, struct memory_watch *memory);
void sampler_free(struct sampler *sampler);

/* Call when the job, its script or a step starts. Nothing is sampled before that. */
void sampler_restart(struct sampler *sampler);
void sampler_watch(const struct sampler *sampler, struct poller *poller);
void sampler_advance(struct sampler *sampler);
