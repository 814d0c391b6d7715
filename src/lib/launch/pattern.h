/* The % patterns of --output, --error and --input. */
#pragma once

#include "lib/model/job.h"

struct pattern_values {
    const Job *job;
    const JobSpec *spec;
    uint32_t step;    /* STEP_BATCH for the batch script */
    const char *node; /* NULL leaves %N as it is */
    uint32_t node_index, rank;
};

void pattern_expand(struct buf *out, const char *pattern, const struct pattern_values *values);

/* Whether the pattern uses one of `letters`. */
bool pattern_uses(const char *pattern, const char *letters);

/* A batch job's output pattern, with the default filled in. */
const char *pattern_of_batch_output(const Job *job, const JobSpec *spec);
