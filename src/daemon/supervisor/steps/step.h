/* One step on this node, from the controller's leave to start it until its end is reported.
 *
 *   AWAITING_SRUN ──launch──▶ CLAIMING ──clocks set──▶ RUNNING ──processes gone──▶ RELEASING ──▶ reported
 *
 * A step that is stopped before it runs goes straight to RELEASING. The probe is waited for only in CLAIMING and
 * RELEASING, and a step with nothing to ask it passes through them at once. */
#pragma once

#include "daemon/supervisor/steps/services.h"

struct step;

/* Whether the record's counts agree, and this node's part is inside the node allocation. Only such a step can be made.
 */
bool step_fits(const struct run *run, const Step *record, size_t step_node);
/* `step_node` is this node's index in the record, which is copied. */
struct step *step_new(const struct services *services, const Step *record, size_t step_node);
void step_free(struct step *step);

const Step *step_record(const struct step *step);

/* ---- Its callers ---- */

/* Takes over the launch, which is on the heap. False, and nothing is taken, if the step has had an srun or was stopped.
 */
bool step_launch(struct step *step, struct channel *srun, StepLaunch *launch);
/* False unless its srun has come and it has not ended. */
bool step_attach(struct step *step, struct channel *sattach);
bool step_has_caller(const struct step *step, const struct channel *channel);
/* Whether that is its srun, whose messages must wait because the tasks have yet to start. */
bool step_holds_back(const struct step *step, const struct channel *channel);
/* From its srun or an sattach. */
void step_take_message(struct step *step, struct channel *from, const Message *message);
/* Call before any channel is closed. Without its srun, a step is killed. */
void step_drop_channel(struct step *step, const struct channel *channel);

/* ---- The job's orders ---- */

/* Any signal but SIGKILL is held back while the job is suspended or the tasks have yet to start. */
void step_signal(struct step *step, int number);
/* For a signal that goes to a list of processes, in which a step that waits for its GPUs has none yet. */
void step_signal_if_unstarted(struct step *step, int number);
/* Appends the processes that the signal is for. */
void step_list_recipients(const struct step *step, int number, struct numbers *pids);
/* Tells its srun, and kills it. */
void step_cancel(struct step *step);
/* The job has begun to stop, and signals the processes itself. Unless `cause` is PENDING, srun is told of it, with
 * `detail` if that is not "". */
void step_note_job_stop(struct step *step, JobState cause, const char *detail);
/* Tells its srun to wait no longer for processes that cannot be killed. */
void step_give_up(struct step *step, const char *cause);
/* It counts from when the tasks started. 0 and UNLIMITED are no limit. */
void step_set_time_limit(struct step *step, uint32_t minutes);
/* On its srun's standard error. False if it has no srun. */
bool step_print(struct step *step, const char *text);
/* Moves its time limit on, and sends the signals that were held back. */
void step_resume(struct step *step, int64_t paused_ms);

/* ---- The loop ---- */

/* False if the child was neither one of its tasks nor a TaskEpilog. */
bool step_reap(struct step *step, const struct ended_child *child);
void step_watch(struct step *step, struct poller *poller);
/* True once its end has been reported. It must then be freed. */
bool step_advance(struct step *step);
