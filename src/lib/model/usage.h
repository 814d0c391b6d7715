/* Sums of what jobs and steps have used. */
#pragma once

#include "lib/model/job.pb-c.h"

/* `part` may be NULL. The two are taken to have run side by side. */
void usage_add(Usage *total, const Usage *part);
void usage_add_gpu(Usage *total, const GpuUse *use);
/* Of the script and all the steps, with the GPU figures of the allocation as a whole. */
void usage_of_job(Usage *total, const JobInfo *info);

/* In percent, over the time that was measured, which must be some. */
uint32_t gpu_use_mean(const GpuUse *use);
