/* request: turns a job's spec into what it needs in one partition, with the site's defaults applied.
 *
 * Every way of spelling a request becomes the same struct request here, before the scheduler sees it. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/request_types.h"

#define MEM_PER_GPU_ADVICE "--mem-per-gpu is the host's memory, and --gpu-mem chooses a card by its own"

bool request_build(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec,
                   struct request *request, struct error *err);
bool request_add_licenses(const struct cluster *cluster, const char *text, struct request *request, struct error *err);

/* How long it holds out for better links or fewer switches than it could have; 0 if it does not, or does for ever. */
uint32_t request_patience_s(const struct request *request);
