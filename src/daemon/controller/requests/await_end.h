/* `sbatch --wait` and `berth wait`: the end of a job, or of every task of an array. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_await_end(const struct call *call);
bool handle_await_end(const struct call *call);
