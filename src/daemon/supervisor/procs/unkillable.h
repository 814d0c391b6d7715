/* Telling the agent of processes that have outlasted SIGKILL by UnkillableStepTimeout.
 *
 * The agent logs it, runs UnkillableStepProgram and tells the controller. Each later agent is told again, and the agent
 * is told when the last such process has gone. The job then ends, or goes on, as usual. */
#pragma once

#include "daemon/supervisor/core/journal.h"
#include "lib/base/vec.h"

struct unkillable;

struct unkillable *unkillable_new(const struct run *run, struct journal *journal);
void unkillable_free(struct unkillable *unkillable);

uint32_t unkillable_timeout_s(const struct run *run);

/* Each of these is called once for a step or for the job, and is undone by its partner below. They return the cause in
 * words, which lasts until the next call. `step_id` is the step to blame. */
const char *unkillable_add_step(struct unkillable *unkillable, uint32_t step_id, const struct numbers *pids);
const char *unkillable_add_job(struct unkillable *unkillable, uint32_t step_id, const struct numbers *pids);
void unkillable_remove_step(struct unkillable *unkillable);
void unkillable_remove_job(struct unkillable *unkillable);

/* For an agent that has just connected. */
void unkillable_tell_agent(struct unkillable *unkillable);
/* Tells any other caller, if it is the whole job that cannot end. */
void unkillable_tell_caller(const struct unkillable *unkillable, struct channel *caller);
