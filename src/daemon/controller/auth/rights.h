/* What a caller may see and change. docs/messages.md has the table.
 *
 * Several of these look up the caller's name. If that fails they answer as for a user with no rights, and
 * call_names_are_known() is then false. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

/* Valid until the next look-up of a name. */
const char *caller_name(const struct call *call);
Person__Level caller_level(const struct call *call);
/* True for an administrator too. */
bool caller_is_operator(const struct call *call);
bool caller_coordinates(const struct call *call, const char *account);

/* For a caller on another machine: whether that is, or was, one of the job's nodes. */
bool caller_is_on_node_of(const struct call *call, const struct job *job);
bool caller_owns(const struct call *call, const struct job *job);
/* Whether it has an operator's rights over the job. Root on a node has, while the job runs there. */
bool caller_oversees(const struct call *call, const struct job *job);
bool caller_may_change(const struct call *call, const struct job *job);
bool caller_may_see(const struct call *call, const struct job *job);
/* Says whose the job is, if the caller may know. Always returns false. */
bool caller_refuse_job(const struct call *call, const struct job *job, struct error *err);

/* Whether slurm.conf's PrivateData hides this kind of thing from the caller. */
bool caller_is_kept_from(const struct call *call, enum private_data kind);
/* The same for the history and the accounts, which slurmdbd.conf's PrivateData covers too. */
bool caller_is_kept_from_records(const struct call *call, enum private_data kind);
/* For a caller that is kept from jobs. Refuses a question whose empty answer would pass for "there are none". The
 * filter may be NULL. */
bool caller_may_ask_about_jobs(const struct call *call, const JobFilter *filter);
/* The same for any caller, about the jobs in memory. */
bool caller_may_list_jobs(const struct call *call, const JobFilter *filter);
