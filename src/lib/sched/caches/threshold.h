/* threshold: finds the smallest size that is still bound to fail, by trying a stand-in for a job at other sizes. */
#pragma once

#include "lib/sched/backfill/start_attempt.h"

/* Whether a job that is not queued would fail in some way. If so, any that is larger must too. */
typedef bool failure_test(void *context, struct start_attempt *sample);

struct threshold_search {
    const struct start_attempt *attempt; /* of the job that the samples are like */
    size_t rank;                         /* of the samples */
    struct shape_size least;             /* no smaller size is of interest */
    failure_test *fails;
    void *context;
};

/* Sets *size to one that fails, between the least and the job's own: the part of a GPU is lowered as far as it can be,
 * then the memory, and then the time. False if the job's own size does not fail. It makes one test if the least fails,
 * and otherwise a number that grows with the logarithm of the range. */
bool threshold_find(const struct threshold_search *search, struct shape_size *size);
