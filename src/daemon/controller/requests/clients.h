/* The srun or salloc that waits for its job to start.
 *
 * Such a job lasts only as long as its client, until the supervisors take over the watch. A client waits for one job.
 */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"
#include "daemon/controller/tables/job.h"

/* `job` is NULL for one that is yet to be made. */
bool client_may_attach(const struct call *call, const struct job *job);
void client_attach(struct controller *controller, struct peer *peer, struct job *job);
/* For any peer that has gone: its job is cancelled. */
void client_gone(struct controller *controller, struct peer *peer);
/* For one that is still there, but has been cut off: its job is kept for a while. */
void client_cut_off(struct controller *controller, struct peer *peer);
/* Answers the call with the job's allocation once all its nodes are ready. */
bool client_await_start(const struct call *call, struct job *job);

bool authorize_await_start(const struct call *call);
bool handle_await_start(const struct call *call);
/* The supervisors now watch the client, so the controller need not. */
bool handle_detach(const struct call *call);
