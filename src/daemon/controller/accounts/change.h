/* sacctmgr's changes to accounts, users and QOS. lib/policy/sacctmgr checks the caller's right to each one. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_change_accounts(const struct call *call);
