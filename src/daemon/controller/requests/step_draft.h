/* From srun's request to a step that can be started: what an ordinary step and each part of a heterogeneous one share.
 */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"
#include "lib/steps/request.h"

bool step_draft_check_form(const struct call *call, const StepCreate *create);
/* False unless the job is running or suspended. */
bool step_draft_check_job(const struct job *job, struct error *err);
/* The request may be a repeat. NULL if it has made no step that still runs. */
Step *step_draft_find_made(const StepCreate *create, const struct job *job);

/* Its `unfit` is NULL, and the call's error is set, if the constraint cannot be read. */
struct step_request step_draft_describe(const struct call *call, const StepCreate *create, const struct job *job,
                                        struct arena *arena);
/* For a step that has been laid out. */
bool step_draft_check_limits(const struct call *call, const struct job *job, const Step *step);
/* Parks the request until there is news of the job that has no room for one of its parts. */
void step_draft_wait(const struct call *call, StepCreate *const *parts, size_t count, const struct job *awaited);
/* For --immediate. Returns false. */
bool step_draft_refuse_busy(struct error *err);

uint32_t step_draft_next_id(const StepCreate *create, const struct job *job);
/* Uses up the id, and fills in all that the layout has not. */
void step_draft_complete(struct controller *controller, const StepCreate *create, struct job *job, uint32_t id,
                         Step *step);
