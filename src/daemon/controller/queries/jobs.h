/* The jobs in memory, for squeue and `scontrol show job`. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_list_jobs(const struct call *call);
bool validate_list_jobs(const struct call *call);
bool handle_list_jobs(const struct call *call);

/* scontrol write batch_script */
bool authorize_get_script(const struct call *call);
bool handle_get_script(const struct call *call);
