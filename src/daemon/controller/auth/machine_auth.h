/* Whom a machine may speak for. docs/trust.md has the rules.
 *
 * A relay says which user each of its callers is, and root on its machine can make it say anything. So its word counts
 * only as far as the role that the machine joined with. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"

/* What a request needs of the machine that passes it on. */
enum trust_needed {
    TRUST_NONE,    /* a user for whom it cannot speak is answered as an anonymous caller */
    TRUST_JOB,     /* that it speaks for the user, or for the jobs that run on it */
    TRUST_USER,    /* that it speaks for the user */
    TRUST_NODE,    /* that it is an administrative one, or that the request is its own root's about its own node */
    TRUST_MACHINE, /* that the request is its own root's */
};

/* `job_id` is 0 for any. One component of a heterogeneous job counts for all. */
bool machine_runs_job_of(const struct controller *controller, const char *name, const Role *role, uid_t uid,
                         uint32_t job_id);
bool machine_speaks_for(const struct controller *controller, const char *name, const Role *role, uid_t uid);
/* Says why the machine does not speak for the user. Always returns false. */
bool machine_refuse_user(const struct call *call, const char *name, const Role *role, uid_t uid);

/* For a caller that comes through a relay: narrows `identity`, which starts as what the relay claims, to what the
 * machine can vouch for. False if that is too little for the request. The call has no `caller` yet. */
bool machine_vouch(const struct call *call, enum trust_needed trust, struct identity *identity);
/* A job runs with its caller's group, which a machine could make up even for a user whom it speaks for. */
bool machine_may_claim_group(const struct call *call);
/* A node that has joined is run only from its own machine, and any other only from a controller's. */
bool machine_may_run_node(const struct call *call, const char *name);
