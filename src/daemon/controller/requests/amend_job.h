/* sacctmgr modify job: the few texts that can be changed even after a job has ended and left memory. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_amend_job(const struct call *call);
bool authorize_amend_job(const struct call *call);
bool handle_amend_job(const struct call *call);
