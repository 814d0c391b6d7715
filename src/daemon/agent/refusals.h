/* What an agent does when the controller, or a relay on the way, sends it a Failure.
 *
 * It exits only if it may not be this node's agent. Any other refusal may be a passing fault, or come from a controller
 * of another release that does not know some message, and a node must not lose its agent to either. */
#pragma once

#include "lib/wire/channel.h"

enum refusal_response {
    REFUSAL_CARRY_ON,
    REFUSAL_ENROL_AGAIN, /* on a new connection, after a pause */
    REFUSAL_EXIT,        /* the jobs go on */
    REFUSAL_STOP_JOBS_AND_EXIT,
};

/* `is_enrolled` says whether the controller has welcomed the agent on this connection. */
enum refusal_response refusal_response(const Failure *failure, bool is_enrolled);
