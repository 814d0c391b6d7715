/* job_lookup: finds one job, past or present, with its explanation and its log.
 *
 * The commands that take a single job use this, so that they agree on which job is meant. A log is read with the
 * caller's own rights, and never in a way that a hung file system could block for long. */
#pragma once

#include "lib/client/client.h"

/* A NULL `text` gives NULL, for the caller's latest job. */
bool job_lookup_read_ref(struct arena *arena, const char *text, const JobRef **ref, struct error *err);
/* With its steps. Of an array, the first task that failed, or else the first. */
const JobInfo *job_lookup_find(struct client *client, const JobRef *ref, struct error *err);
/* The caller's own, with the steps that are running. */
const JobInfo *job_lookup_find_own_running(struct client *client, const JobRef *ref, struct error *err);
const Step *job_lookup_running_step(const JobInfo *info, uint32_t id);
/* Returns a heap record. A brief one has no start time, suggestions or log. */
Explanation *job_lookup_explain(struct client *client, const JobRef *ref, bool brief, struct error *err);
/* NULL if it has none. */
const char *job_lookup_log_file(struct arena *arena, const JobInfo *info, bool errors);
/* The last lines of its errors, or else of its output, if the caller can read them. False if the file does not answer.
 */
bool job_lookup_add_log(Explanation *explanation, const JobInfo *info, size_t lines);

/* Opens only a plain file, so that it cannot block. -1 with errno set. */
int log_open(const char *path);
