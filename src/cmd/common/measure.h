/* Asking a running job's supervisors what it has used so far. */
#pragma once

#include "lib/client/client.h"

/* Fills in the usage of the script, the running steps and the GPUs. Only the owner and root may. */
bool job_measure(struct client *client, const JobInfo *info, struct error *err);
/* The same, for a caller that can do without, and gives each node only so long. */
bool job_measure_within(struct client *client, const JobInfo *info, int wait_ms, struct error *err);
