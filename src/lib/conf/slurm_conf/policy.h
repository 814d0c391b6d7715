/* policy: the keys for priorities, preemption and accounts, from which lib/policy takes its rules. */
#pragma once

#include "lib/conf/loader.h"

/* Derives those settings, and warns of each word in them that Berth does not act on. */
void policy_settle(struct loader *loader);

/* For keys that a partition has too. `entry` may be NULL. */
struct weights weights_read(struct loader *loader, const struct origin *entry);
void preempt_mode_check(struct loader *loader, const struct origin *entry);
