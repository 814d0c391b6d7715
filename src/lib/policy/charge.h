/* charge: adds a running job's use to the meters of its association, of every account above that, and of its QOS.
 *
 * A meter holds a rate, so a job is charged twice in all: once when it starts and once when it stops. */
#pragma once

#include "lib/policy/assoc_policy.h"

/* A job begins to use these resources, or with a `sign` of -1 it stopped at `when`, which may have been passed. */
void policy_charge(struct policy *policy, const struct assoc_policy *assoc_policy, const struct tres_list *used,
                   int sign, double when);
