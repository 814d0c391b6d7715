#include "lib/base/error_code.h"

#include <assert.h>

#include "lib/base/util.h"

static const char *const words[] = {
    [ERR_OTHER] = "Unspecified error",
    [ERR_ACCESS_DENIED] = "Access/permission denied",
    [ERR_NO_CONTACT] = "Unable to contact slurm controller (connect failure)",
    [ERR_UNKNOWN_REQUEST] = "The controller does not know this request",
    [ERR_INCOMPLETE_REQUEST] = "The request is not complete",
    [ERR_NEWER_RELEASE_NEEDED] = "A part of the cluster runs a release that cannot do this",
    [ERR_KEY_REVOKED] = "this machine's key has been revoked",
    [ERR_NAME_SERVICE] = "The controller cannot look up users and groups",
    [ERR_NODE_UNREACHABLE] = "Communication connection failure",
    [ERR_TOO_LONG] = "Pathname of a file, directory or other parameter too long",
    [ERR_DISABLED] = "Requested operation is presently disabled",
    [ERR_STORE_DAMAGED] = "The stored state is damaged",
    [ERR_INVALID_JOB_ID] = "Invalid job id specified",
    [ERR_ALREADY_DONE] = "Job/step already completing or completed",
    [ERR_JOB_FINISHED] = "Job has already finished",
    [ERR_JOB_PENDING] = "Job is pending execution",
    [ERR_JOB_NOT_PENDING] = "Job is no longer pending execution",
    [ERR_INVALID_TIME_LIMIT] = "Requested time limit is invalid (missing or exceeds some limit)",
    [ERR_INVALID_ARRAY] = "Invalid job array specification",
    [ERR_ARRAY_TOO_LARGE] = "Invalid job array specification",
    [ERR_DEPENDENCY] = "Job dependency problem",
    [ERR_ACCOUNTING_POLICY] = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
    [ERR_SUBMIT_LIMIT] = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)",
    [ERR_INVALID_ACCOUNT] = "Invalid account or account/partition combination specified",
    [ERR_INVALID_QOS] = "Invalid qos specification",
    [ERR_INVALID_PARTITION] = "Invalid partition name specified",
    [ERR_INVALID_NODE_NAME] = "Invalid node name specified",
    [ERR_INVALID_NODE_COUNT] = "Node count specification invalid",
    [ERR_INVALID_FEATURE] = "Invalid feature specification",
    [ERR_INVALID_GRES] = "Invalid generic resource (gres) specification",
    [ERR_TOO_MANY_CPUS] = "More processors requested than permitted",
    [ERR_NODE_CONFIG_UNAVAILABLE] = "Requested node configuration is not available",
    [ERR_NODES_BUSY] = "Requested nodes are busy",
    [ERR_INVALID_RESERVATION] = "Requested reservation is invalid",
    [ERR_RESERVATION_OVERLAP] = "Requested reservation overlaps with another reservation",
    [ERR_NO_DEFAULT_PARTITION] = "No partition specified or system default partition not set",
    [ERR_JOB_NOT_RUNNING] = "Job is not running",
    [ERR_JOB_NOT_SUSPENDED] = "Job is not suspended",
    [ERR_INVALID_MEMORY] = "Memory specification can not be satisfied",
    [ERR_PARTITION_CONFIG_UNAVAILABLE] = "Requested partition configuration not available now",
    [ERR_KEY_UNKNOWN] = "this machine's key is not known to the cluster",
    [ERR_NODE_NOT_AVAILABLE] = "Required node not available (down, drained or reserved)",
    [ERR_NODE_TAKEN] = "another machine is that node",
    [ERR_NO_TRIGGER] = "No such process",
};

const char *error_code_words(enum error_code code)
{
    assert(code < COUNT(words) && words[code]);
    return words[code];
}

enum error_code error_code_from_wire(uint32_t number)
{
    return number < COUNT(words) ? (enum error_code)number : ERR_OTHER;
}
