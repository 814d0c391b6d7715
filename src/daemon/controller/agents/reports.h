/* What an agent passes on from its supervisors. None of these is answered, except that the end of a run is confirmed
 * once it is stored. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_report(const struct call *call);
bool handle_report(const struct call *call);

bool handle_trial_passed(const struct call *call);

bool validate_run_state(const struct call *call);
bool handle_run_state(const struct call *call);
