/* The look at every node that finds what is due: to switch it off or on, to reboot it, to give it up, or to resume it.
 *
 * It is made at most once a second unless a person has asked for something, and only while some node may need it. All
 * that it goes by is stored with the nodes, but for how long each has been idle. */
#pragma once

#include "daemon/controller/core/context.h"

/* Returns when to look again. */
int64_t power_survey(struct controller *controller);
