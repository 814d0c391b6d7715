/* The supervisor: the parent of everything that one job runs on one node. It outlives the daemons, enforces the time
 * limit, and keeps what happened in a journal until the controller has stored it.
 *
 * This module only puts the others together and turns the loop. In each turn every module says what it waits for, the
 * poller calls back those whose descriptors are ready, and then each acts on its deadlines and on what the others have
 * done. Steps are freed only in that last part, and a caller in its own callback, so no callback finds its context
 * gone. */
#pragma once

#include "daemon/supervisor/core/run.h"

struct supervisor;

/* The signals that must be blocked, and be readable from `signals` below. */
void supervisor_list_signals(sigset_t *signals);

/* Begins the job. The run and both descriptors are borrowed. `agent` brought the launch, and is taken over. */
struct supervisor *supervisor_new(const struct run *run, int listener, int signals, struct channel *agent);
/* Frees memory and descriptors, and leaves the job as it is. */
void supervisor_free(struct supervisor *supervisor);

/* Waits for something to happen, and acts on it. */
void supervisor_turn(struct supervisor *supervisor);
/* Whether the job's end is safe, and its callers have read their last messages or had long enough to. */
bool supervisor_is_done(const struct supervisor *supervisor);
/* For one that is done: the job's srun or salloc need not wait while this process is taken apart. */
void supervisor_dismiss_owner(struct supervisor *supervisor);
