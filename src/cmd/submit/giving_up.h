/* giving_up: what srun and salloc do about a signal while their job waits: they say so, and exit with 1.
 *
 * The controller cancels the job when their connection closes. */
#pragma once

#include "lib/model/job.pb-c.h"

/* A signal that is being ignored stays so, as under nohup. */
void giving_up_allow(uint32_t job_id, JobKind kind);
/* Gives those signals their default actions again. */
void giving_up_forbid(void);
