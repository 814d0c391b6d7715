/* The accounts and their fair shares, for `sacctmgr show` and sshare. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_list_accounts(const struct call *call);
