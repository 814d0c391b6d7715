/* The modules that a job and its steps both call. All are borrowed, and outlive them. */
#pragma once

#include "daemon/supervisor/core/phase.h"
#include "daemon/supervisor/monitor/gpu_claims.h"
#include "daemon/supervisor/monitor/sampler.h"
#include "daemon/supervisor/procs/unkillable.h"
#include "daemon/supervisor/spawn/job_spawn.h"

struct services {
    const struct run *run;
    const struct phase_machine *phase;
    struct journal *journal;
    struct confine *confine;
    struct proc_tree *tree;
    struct unkillable *unkillable;
    struct job_spawner *spawner;
    struct gpu_claims *claims;
    struct memory_watch *memory;
    struct sampler *sampler;
    struct buf *notice;      /* what the owner has yet to be told; whoever prints it empties it */
    struct buf *step_excess; /* why the first step that was ended for its part of a GPU was; or empty */
};
