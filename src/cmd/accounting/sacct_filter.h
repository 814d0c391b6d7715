/* The filters that only sacct has. They are applied to what the controller has sent. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/job.h"
#include "lib/wire/channel.h"

/* Each is NULL if it was not given. */
struct sacct_filter_options {
    const char *cpus, *nodes, *shortest, *longest, *reasons, *constraints, *associations, *flags;
};

struct span {
    uint64_t least, most;
};

struct sacct_filter {
    const struct sacct_filter_options *options;
    struct span cpus, nodes, minutes;
};

bool sacct_filter_build(const struct sacct_filter_options *options, struct sacct_filter *sacct_filter,
                        struct error *err);
bool sacct_filter_passes(const struct sacct_filter *sacct_filter, const Job *job, const JobSpec *spec);
/* Whether a step of a listed job ran in the span of time, and on one of the nodes, that were asked about. */
bool sacct_step_passes(const ListHistory *request, const Step *step);
