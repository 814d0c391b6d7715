/* The job's steps on this node.
 *
 * The controller says what a step may use, and its srun says what to run. Either may come first, and the step starts
 * when both have and the job is running. An id is used once: an order that is repeated after its step has ended starts
 * nothing. */
#pragma once

#include "daemon/supervisor/steps/step.h"

struct steps;

struct steps *steps_new(const struct services *services);
void steps_free(struct steps *steps);

/* ---- From the controller ---- */

/* For a step that it has already, only the time limit is taken. */
void steps_allow(struct steps *steps, const Step *record);
/* The step's order could not be obeyed. It is reported as failed, and its srun is told why. */
void steps_refuse(struct steps *steps, uint32_t step_id, const struct error *why);
/* For the targets STEPS and ONE_STEP. */
void steps_signal(struct steps *steps, const Signal *signal);
/* As step_signal_if_unstarted(), for each. */
void steps_signal_unstarted(struct steps *steps, int number);
/* On the standard error of one step's srun. False if no step has one. */
bool steps_print(struct steps *steps, const char *text);
/* NULL if no such step is here. */
const Step *steps_find_record(const struct steps *steps, uint32_t step_id);
/* Sets `steps` and `next_step`. */
void steps_describe(const struct steps *steps, struct arena *arena, RunState *state);

/* ---- From the job's owner ---- */

/* The srun is answered when the step has started, or by STEP_DONE or a Failure if it never will. */
void steps_launch(struct steps *steps, struct channel *srun, const StepLaunch *launch);
/* The bytes of a launch that still waits for its step, or 0. */
size_t steps_waiting_bytes(const struct steps *steps, const struct channel *srun);
/* Whether the messages that follow a launch must wait for the step's tasks. */
bool steps_holds_back(const struct steps *steps, const struct channel *srun);
/* Answered by STEP_DONE unless the step is running. */
void steps_attach(struct steps *steps, struct channel *sattach, uint32_t step_id);
/* The step whose srun or sattach that is, or NULL. It lasts until steps_advance(). */
struct step *steps_find_by_caller(const struct steps *steps, const struct channel *channel);
/* Call before any channel is closed. */
void steps_drop_channel(struct steps *steps, const struct channel *channel);

/* ---- From the job ---- */

/* Time limits do not run between these two. They start paused. */
void steps_pause(struct steps *steps);
void steps_resume(struct steps *steps);
/* As step_note_job_stop() and step_give_up(), for each. */
void steps_note_job_stop(struct steps *steps, JobState cause, const char *detail);
void steps_give_up(struct steps *steps, const char *cause);
size_t steps_count(const struct steps *steps);
/* That of any one step, or STEP_BATCH if there is none. */
uint32_t steps_any_id(const struct steps *steps);

/* False if the child was no step's task or TaskEpilog. */
bool steps_reap(struct steps *steps, const struct ended_child *child);
void steps_watch(struct steps *steps, struct poller *poller);
/* Steps are reported and freed only here, which must not be before READY. */
void steps_advance(struct steps *steps);
