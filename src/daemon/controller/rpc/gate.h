/* The one way in for a request, whether it is new, was parked, or is back from job_submit.lua.
 *
 * The gate works out who is calling, and checks that against the route's role. It then has the request validated,
 * authorised and handled, in that order, and sends the error if any of those fails. What it does not know, it refuses.
 * A request that needs a name is paused until the name service has answered. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

/* A new request, which is in an arena. */
void gate_receive(struct controller *controller, struct peer *peer, Message *request);
/* Takes up again the parked requests whose news has come. */
void gate_retry_parked(struct controller *controller);
/* job_submit.lua has answered about the peer's request. */
void gate_take_job_submit_answer(struct controller *controller, struct peer *peer, const Message *answer);
