/* scontrol_jobs: scontrol hold, release, requeue, suspend and resume, and the sending of any change to jobs. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* Every word is read before any job is changed. */
int scontrol_act_on_jobs(struct scontrol *scontrol, ChangeJobs__Action action, const char *const *words, size_t count);

/* Reads a list of whole jobs. False, having said why, if any is malformed. */
bool scontrol_read_ids(struct scontrol *scontrol, const char *ids, JobFilter *filter);
/* Sends the request for the filter's jobs, and prints what failed. */
int scontrol_change_jobs(struct scontrol *scontrol, ChangeJobs *request, JobFilter *filter);
