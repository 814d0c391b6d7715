/* Waiting for a job to end, and exiting as it did. */
#pragma once

#include "lib/client/client.h"

/* What a command that has waited for a job exits with. */
int exit_status_of(JobState state, uint32_t status);
/* Waits for a job, or a whole array, and returns that. */
int await_end(struct client *client, uint32_t job_id);
