/* Asking a running job's supervisors what it has used so far. */
#pragma once

#include "lib/client/client.h"

enum { MEASURE_PATIENT_MS = 60000 };

/* For a job from the queue, fills in the usage of the script, the running steps and the GPUs. Only the owner and root
 * may. */
bool job_measure(struct client *client, const JobInfo *info, struct error *err);
/* The same for a job from the history. Each node has `wait_ms` to answer. */
bool job_measure_from_history(struct client *client, const JobInfo *info, int wait_ms, struct error *err);
