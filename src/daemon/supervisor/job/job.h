/* The job as a whole on this node: its start, the orders that it obeys and its end.
 *
 * This is the only module that moves the state machine of core/phase.h, and it does whatever goes with each move. It
 * guarantees that:
 *
 * - READY is in the journal before anything is made or started;
 * - the first outcome counts, except that a job which failed as its GPU did is the node's failure;
 * - the GPUs are given up only when no process or cgroup of the job is left, and the Epilog runs after that;
 * - JOB_ENDED is the last report. */
#pragma once

#include "daemon/supervisor/steps/steps.h"

struct job;

/* All three are borrowed. `phase` is that of the services, which only the job may move. */
struct job *job_new(const struct services *services, struct phase_machine *phase, struct steps *steps);
void job_free(struct job *job);

/* Takes it as far as it can go without waiting. */
void job_begin(struct job *job);

/* ---- From the controller ---- */

void job_control(struct job *job, const Control *control);
void job_signal(struct job *job, const Signal *signal);
/* Shows the line to the job's owner: in the script's output, or on the standard error of salloc or srun. */
void job_notify(struct job *job, const char *text);
/* Answers with a Processes. */
void job_list_processes(const struct job *job, struct channel *caller);
/* Answers with a RunState. */
void job_describe(const struct job *job, struct channel *agent);

/* ---- From its srun or salloc ---- */

void job_take_owner(struct job *job, struct channel *channel);
bool job_is_owner(const struct job *job, const struct channel *channel);
/* `status` is the exit status of the owner's command. Does nothing for any other caller. */
void job_release(struct job *job, const struct channel *channel, uint32_t status);
/* Call before any channel is closed. */
void job_drop_channel(struct job *job, const struct channel *channel);

/* ---- From the loop ---- */

/* The supervisor has been told to stop, as when the machine shuts down. The job should then run again. */
void job_evict(struct job *job);
void job_reap(struct job *job, const struct ended_child *child);
void job_watch(struct job *job, struct poller *poller);
/* Acts on deadlines, and on whatever has ended or been answered. It advances the steps too. */
void job_advance(struct job *job);
