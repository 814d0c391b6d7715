/* excess: which jobs and steps have stayed over their part of a card.
 *
 * It takes two readings, about a second apart and with none between that says otherwise, since a driver's list is not
 * made in one instant. Memory that could not be read counts as none, so nothing is ever ended for want of a figure. */
#pragma once

#include "daemon/probe/tenants.h"

/* Sets or clears the `excess` of each tenant's record, and says there whether it `has_stayed_over`. */
void excess_judge(struct tenants *tenants);
