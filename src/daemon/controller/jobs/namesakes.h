/* The unfinished jobs that have one owner and one name, for --dependency=singleton.
 *
 * Of such jobs, those that have processes come first, and then the others by id. A singleton may start when it is the
 * first, and is reviewed when it comes to be. The index is made, in stints, when the first singleton asks. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

struct namesakes *namesakes_new(void);
void namesakes_free(struct namesakes *namesakes);

/* Call when its phase has changed, and before any job that came after it is reviewed. It may be called again. */
void namesakes_place(struct controller *controller, struct job *job);
/* Call before its name is changed. */
void namesakes_leave(struct controller *controller, struct job *job);

/* For an array that has its ids and is not in the table yet. Make the second call when it has been given up, or
 * after asking for its tasks' reviews. */
void namesakes_expect(struct controller *controller, uint32_t id, const JobSpec *spec);
void namesakes_stop_expecting(struct controller *controller, uint32_t id);

bool namesakes_are_indexed(const struct controller *controller);
/* False too if that cannot be told yet. The job is then reviewed when it can. */
bool namesakes_is_first(struct controller *controller, const struct job *job);
/* Appends the ids of those that come before it, in order of id. */
void namesakes_list_ahead(const struct controller *controller, const struct job *job, struct numbers *ids);
