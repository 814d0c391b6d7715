/* Queues the jobs of stale cohorts afresh, in stints.
 *
 * No pass runs until that is done, so no job starts under rules that have been changed, or ahead of one that has yet to
 * be queued. All else is served meanwhile. */
#pragma once

#include "daemon/controller/auth/call.h"

struct reshaping *reshaping_new(void);
void reshaping_free(struct reshaping *reshaping);

/* Call after any change in place, once the cohorts that it bears on have been made stale. */
void reshape_stale_jobs(struct controller *controller);
bool reshape_is_under_way(const struct controller *controller);
/* For a scheduler that is being taken down, and has no jobs left. */
void reshape_give_up(struct controller *controller);

/* Sends the answer to a request that has made such a change, once every job is under the new rules. */
void call_answer_when_reshaped(const struct call *call, const Message *answer);
void call_done_when_reshaped(const struct call *call, const char *notes);
