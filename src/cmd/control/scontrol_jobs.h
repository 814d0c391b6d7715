/* scontrol_jobs: scontrol hold, release, requeue, suspend, resume, top and notify, and the sending of any change to
 * jobs. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* Every word is read before any job is changed. */
int scontrol_act_on_jobs(struct scontrol *scontrol, ChangeJobs__Action action, const char *const *words, size_t count);
int scontrol_top(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_notify(struct scontrol *scontrol, const char *const *words, size_t count);

/* Reads a list of whole jobs. False, having said why, if any is malformed. */
bool scontrol_read_ids(struct scontrol *scontrol, const char *ids, JobFilter *filter);
/* Sends the request for the filter's jobs, and prints what failed. */
int scontrol_change_jobs(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter);
/* Its two halves. The second returns the exit status. */
const Done *scontrol_send_change(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter, struct error *err);
int scontrol_tell_failures(const Done *done);
/* For a command that tells of only one failure, which may be that of any job. */
bool scontrol_change_one(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter, struct error *err);
