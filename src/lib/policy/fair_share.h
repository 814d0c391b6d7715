/* fair_share: each association's fair-share factor, from its shares and its decayed use.
 *
 * By default this is Fair Tree: users are ranked in the order in which they are found by a walk that always takes the
 * most under-served branch first. With NO_FAIR_TREE it is the classic formula. */
#pragma once

#include "lib/policy/policy.h"

bool priority_uses_tree(const struct priority_rules *rules);

/* Sets the shares, use and factor of every member, as they are at that time. It visits the whole tree. */
void policy_rank(struct policy *policy, double now);
/* Has priorities go by those factors from now on. Returns whether any owner's points may have changed since last time.
 */
bool policy_adopt_ranks(struct policy *policy);
