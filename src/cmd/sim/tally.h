/* tally: what is busy, idle and waiting during a replay, summed over time into the run's totals and samples. */
#pragma once

#include "cmd/sim/run.h"
#include "lib/sched/sched.h"

struct run_tally;

/* Counts the usable nodes of the partitions that the trace uses. */
struct run_tally *tally_new(struct sim_run *run, const struct sched *sched);
void tally_free(struct run_tally *tally);

/* Things have stood as they are until this time on the trace's clock. The first call starts the clock. */
void tally_pass_time(struct run_tally *tally, int64_t now_s);
/* For both, `change` is 1 or -1. Call the second after the scheduler's books have changed. */
void tally_waiting(struct run_tally *tally, const struct shape *shape, int change);
void tally_running(struct run_tally *tally, const struct placement *placement, int change);
