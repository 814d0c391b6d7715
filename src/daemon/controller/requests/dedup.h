/* Submissions that come twice, because their connection broke.
 *
 * Each submission has a random token, and a copy is answered with the job that the other made. The first copy may even
 * be the last to arrive, if its connection only seemed to be dead. The call of each function here is a Submit. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

struct dedup *dedup_new(void);
void dedup_free(struct dedup *dedup);

/* Call when it has made a job. */
void dedup_note(const struct call *call);
/* Whether a later copy has made a job already. */
bool dedup_was_overtaken(const struct call *call);
/* The job that another copy has made, while that is in memory; or NULL. */
struct job *dedup_find_job(const struct call *call);
