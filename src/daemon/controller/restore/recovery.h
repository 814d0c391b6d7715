/* Going on from a backup, node by node.
 *
 * Until a node has accounted for its runs:
 *
 * - A run there that the controller does not know is newer than the backup: see newer_runs.h.
 * - A job that ran there in the backup, and is not there now, may have finished. It ends, and is not run again.
 *   But if its first node still has it, it has given this one back, and goes on.
 * - The jobs that waited in the backup are kept back for a while, since the node may be running them. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* For a job that the node should have, and has not. */
void recovery_lose_job(struct controller *controller, struct job *job, size_t node_index, bool rebooted);
/* For a job that its first node still has. */
void recovery_find_job(struct controller *controller, struct job *job);
/* Adopts what can be, and lets the jobs that wait go once it may. Returns when to call it again. */
int64_t recovery_advance(struct controller *controller);
