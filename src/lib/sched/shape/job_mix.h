/* job_mix: learns each partition's appetite from the GPU jobs that have joined its queue so far.
 *
 * Recent jobs count for more. A partition that has had no GPU job, and may yet share nodes with one that has, takes the
 * whole cluster's appetite. Nothing is stored: after a restart the jobs that wait are counted again.
 *
 * An appetite only ranks nodes. It never decides whether a job fits, so no cache need hear of a change. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/sched/place/appetite.h"
#include "lib/sched/shape/footprint.h"

struct job_mix;

struct job_mix *job_mix_new(const struct cluster *cluster);
void job_mix_free(struct job_mix *mix);

/* It lasts as long as the mix, and stays up to date. */
const struct gpu_appetite *job_mix_appetite(const struct job_mix *mix, const struct partition *partition);
void job_mix_add(struct job_mix *mix, const struct partition *partition, const struct footprint *job);
