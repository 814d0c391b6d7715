/* scontrol create, update and delete partition.
 *
 * An update is made in place. Making or deleting one moves the others, to which the scheduler points, so that is made
 * afresh, as for a new config. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_partition(const struct call *call);
bool handle_change_partition(const struct call *call);
