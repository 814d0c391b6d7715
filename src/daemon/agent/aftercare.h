/* What the agent does for a job whose supervisor has been killed, or whose processes cannot be. All that it needs is in
 * the supervisor's READY report. */
#pragma once

#include "daemon/agent/agent.h"
#include "lib/net/helpers.h"

/* Kills the job's processes and removes its cgroups. False while any process is left. */
bool aftercare_kill(const Report *ready);

/* These three are as in `struct agent_io`. */
void aftercare_check_survivors(struct tenant *tenant, const Report *ready);
void aftercare_raise_alarm(struct helpers *helpers, const Stuck *stuck, const Aftercare *aftercare);
void aftercare_start_epilog(struct helpers *helpers, const struct tenant *tenant, const Aftercare *aftercare);
