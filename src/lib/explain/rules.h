/* rules: the limits and reservations that keep a job waiting. */
#pragma once

#include "lib/explain/inquiry.h"

/* Adds a blocker for each limit that the job would break, and the jobs that use those up to `named`. False if the job
 * would still be over one with all of them gone. */
bool explain_limits(const struct inquiry *inquiry, const struct shape *shape, struct numbers *named,
                    Explanation *explanation);
/* The same for a heterogeneous job, whose components would start under these shapes. */
bool explain_het_limits(const struct inquiry *inquiry, const struct shape *const *shapes, size_t count,
                        struct numbers *named, Explanation *explanation);
void explain_kept_out(const struct inquiry *inquiry, const struct sched_reservation *reservation,
                      Explanation *explanation);
