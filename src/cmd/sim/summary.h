/* summary: a replay's waits, in all, by size and by user. */
#pragma once

#include "cmd/sim/run.h"

struct waits {
    const char *name;
    size_t jobs, linkable, best_linked;
    double mean_s;
    int64_t median_s, p95_s, longest_s;
};

struct wait_groups {
    struct waits *items;
    size_t count, capacity;
};

struct summary {
    const struct sim_run *run;
    struct waits all;
    struct wait_groups by_size, by_user; /* the second has the most jobs first */
};

void summary_make(struct summary *summary, struct sim_run *run);
void summary_done(struct summary *summary);
/* A percentage, or a negative number if there is no whole. */
double percent_of(double part, double whole);
double run_capacity_s(const struct sim_run *run, uint64_t count);
