/* ownership: an srun's or an salloc's hold on its job, which ends when that is let go or lost.
 *
 * It is a line to the job's first supervisor, or one to that of each component of a heterogeneous job. */
#pragma once

#include "lib/wire/channel.h"

struct owned_job {
    uint32_t id;
    struct channel line;
};

/* Zeroed means none. The first component comes first. */
struct ownership {
    struct owned_job *jobs;
    size_t count;
};

void ownership_done(struct ownership *ownership);

bool ownership_take(struct ownership *ownership, const char *state, const Allocation *allocation, struct error *err);
/* Ends each job with a wait status, and waits until it has. */
void ownership_release(struct ownership *ownership, uint32_t status);
