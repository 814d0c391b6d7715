/* The users whose daemons other daemons believe. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

/* Whether it is the system account "berth". Where that owns the state directory, root's controller runs as it. */
bool uid_is_service(uid_t uid);
/* Root, that account, or this process's user. */
bool uid_is_trusted(uid_t uid);
