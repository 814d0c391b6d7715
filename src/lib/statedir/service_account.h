/* The users whose daemons and files other programs believe. */
#pragma once

#include <sys/types.h>

#include "lib/base/util.h"

/* Whether it is the system account "berth". Where that owns the state directory, root's controller runs as it. */
bool uid_is_service_account(uid_t uid);
/* Whether root's controller may be running as it: that account, or one of the controller's reserved ids. */
bool uid_is_service(uid_t uid);
/* Root, one of those, or this process's user. */
bool uid_is_trusted(uid_t uid);
