/* replay: stands in for the controller. It feeds the scheduler a trace's events in order of time, and acts on what that
 * decides. Jobs go through the same table of phases as the controller's. */
#pragma once

#include "cmd/sim/run.h"

/* Fills in the rest of the run. Fails only if no partition can be chosen. */
bool run_replay(struct sim_run *run, struct error *err);
