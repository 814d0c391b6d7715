/* scontrol update job.
 *
 * lib/model/job_fields.h says who may change each field, and until when. A job that is changed gets a new spec, which
 * passes the same checks as that of a submission. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

/* One request, which may name many jobs. */
struct job_update;

/* What does not depend on the jobs. */
bool job_update_validate(const ChangeJobs *request, struct error *err);
/* The call's request must have passed that. */
struct job_update *job_update_new(const struct call *call);
/* Takes NULL too. */
void job_update_free(struct job_update *update);
/* The functions below may be called only between these two. */
void job_update_begin_stint(struct job_update *update, const struct call *call);
void job_update_end_stint(struct job_update *update);
bool job_update_needs_groups(const struct job_update *update);
/* Asks the user cache all that applying it to the job could. */
void job_update_ask_groups(const struct job_update *update, const struct job *job);
/* Changes a job that the caller may change, or leaves it as it was. `named` is how many jobs its id names. */
bool job_update_apply(struct job_update *update, struct job *job, size_t named, struct error *err);
