/* What scancel and scontrol can do to one job, apart from updating it.
 *
 * The call is a ChangeJobs from someone who may change the job. A refusal goes in `err`, and is about that job only. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/jobs/respec.h"
#include "lib/model/job_state.h"

/* SIGKILL cancels the job, unless `ref`, which may be NULL, names one of its steps. */
bool action_signal(const struct call *call, struct job *job, const JobRef *ref, uint32_t number, struct error *err);
bool action_hold(const struct call *call, struct job *job, Reason hold, struct error *err);
/* An operator's release also ends a priority that has been set. */
bool action_release(const struct call *call, struct job *job, struct respec *respec, struct error *err);
bool action_requeue(const struct call *call, struct job *job, bool hold, struct error *err);
/* The event is JOB_SUSPEND or JOB_RESUME. */
bool action_suspend_or_resume(const struct call *call, struct job *job, enum job_event event, struct error *err);
bool action_notify(const struct call *call, struct job *job, struct error *err);
/* Sets the time limit of the step that `ref` names, or of all the job's if it names none. */
bool action_update_steps(const struct call *call, struct job *job, const JobRef *ref, struct error *err);
