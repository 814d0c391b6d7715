/* The filters that only sacct has. They are applied to what the controller has sent. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/job.h"

/* Each is NULL if it was not given. */
struct sieve_options {
    const char *cpus, *nodes, *shortest, *longest, *reasons, *constraints, *associations, *flags;
};

struct span {
    uint64_t least, most;
};

struct sieve {
    const struct sieve_options *options;
    struct span cpus, nodes, minutes;
};

bool sieve_build(const struct sieve_options *options, struct sieve *sieve, struct error *err);
bool sieve_passes(const struct sieve *sieve, const Job *job, const JobSpec *spec);
