/* Putting a submission or a change before the site's job_submit.lua.
 *
 * The script runs in another process, and the controller does not wait for it. If it lets the request through, the
 * request goes through the gate again, as the script has changed it. A change to many jobs goes to it a page at a
 * time, and its filter's `page_from` keeps the place. A heterogeneous job goes a component at a time, and `screened`
 * does. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

/* A request as the script has left it. It borrows from the request and the answer. */
struct changed_request {
    Message message;
    Submit submit;
    JobSpec *components[MAX_COMPONENTS];
    ChangeJobs change;
};

/* Returns whether the request has gone to the script, and so must not be handled now. */
bool job_submit_ask(const struct call *call);
/* Passes on what the script has said to the user. True, with `changed`, if the request may go ahead; otherwise the
 * peer has been answered. A script that fails refuses the request. */
bool job_submit_take_answer(struct controller *controller, struct peer *peer, const Message *request,
                            const Message *answer, struct changed_request *changed);
/* Whether the script will have seen all of the request that it is looking at. */
bool job_submit_has_seen_all(const Message *request);
