/* infeasible_gpus: the refusal of a request whose GPUs could not be had even on an empty cluster. */
#pragma once

#include "lib/sched/place/place.h"

/* Whether the demand would fit but for links, near cores, sockets or GPU memory. If so, `err` says which. */
bool explain_gpu_rules(const struct demand *demand, const struct pool *whole, const JobSpec *spec, struct error *err);
/* Its nodes have `most` GPUs each at most, and `all` together. Always returns false. */
bool explain_gpu_count(const struct demand *demand, const JobSpec *spec, uint32_t most, uint64_t all,
                       struct error *err);
