#include "daemon/agent/refusals.h"

enum refusal_response refusal_response(const Failure *failure, bool is_enrolled)
{
    if (failure->away)
        return REFUSAL_ENROL_AGAIN;
    switch (error_code_from_wire(failure->code)) {
    case ERR_KEY_REVOKED:
        return REFUSAL_STOP_JOBS_AND_EXIT;
    case ERR_KEY_UNKNOWN:
    case ERR_INVALID_NODE_NAME:
    case ERR_NODE_TAKEN:
        return REFUSAL_EXIT;
    case ERR_ACCESS_DENIED: /* once enrolled, this says that another connection has taken its place */
        return is_enrolled ? REFUSAL_ENROL_AGAIN : REFUSAL_EXIT;
    default:
        return is_enrolled ? REFUSAL_CARRY_ON : REFUSAL_ENROL_AGAIN;
    }
}
