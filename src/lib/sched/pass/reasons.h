/* reasons: why a job waits.
 *
 * A pass leaves a finding for each shape that it tries. For a shape that it skipped, the cause is worked out here when
 * someone first asks, and is kept as that shape's finding until the next pass. */
#pragma once

#include "lib/sched/parts.h"

/* The latest pass, as the reasons see it. */
struct last_pass {
    const struct sched_parts *parts;
    int64_t time;
    bool is_stale; /* another pass is due, so nothing is worked out, and the last known causes are given */
};

/* For the first job of the shape. */
struct pending_cause reasons_for_shape(struct last_pass last, struct shape *shape);
/* For a queued job: the cause in the first partition where it waits for resources, or else in its last. */
struct pending_cause reasons_for_job(struct last_pass last, const struct sched_job *job);
