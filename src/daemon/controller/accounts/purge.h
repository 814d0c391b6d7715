/* Deleting from the store: old history, and the scripts and environments of jobs that have left memory.
 *
 * Both go a piece to a commit. Deleted pages are overwritten, so a commit needs as much free disk as it frees. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"

struct purging *purging_new(void);
void purging_free(struct purging *purging);

/* Has the next piece of a purge read, or adds it to the batch; and adds some spent payloads. Call only just before a
 * commit begins. Returns whether it has more to do that waits for no read. */
bool purge_advance(struct controller *controller);
/* Begins the purge that the config asks for, if any. Returns when to do so again. */
int64_t purge_by_age(struct controller *controller);

bool authorize_purge(const struct call *call);
bool handle_purge(const struct call *call);
