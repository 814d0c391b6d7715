/* What the agent does for a job whose supervisor has been killed, or whose processes cannot be. All that it needs is in
 * the supervisor's READY report. */
#pragma once

#include "lib/net/helpers.h"

/* Kills the job's processes and removes its cgroups, but for the one that the probe removes. False while any process is
 * left. */
bool aftercare_kill(const Report *ready);
/* Says which processes are left. False if none can be found. */
bool aftercare_describe_survivors(const Report *ready, struct buf *cause);
/* Logs it, and starts UnkillableStepProgram. */
void aftercare_raise_alarm(struct helpers *helpers, const Stuck *stuck, const Aftercare *aftercare);
/* For a Tidy, which is also the request that `done` gets. */
void aftercare_start_tidying(struct helpers *helpers, const Tidy *tidy, helper_answer *done, void *context);
/* The request that `done` gets is a SiteProgram whose `waiting` is the attempt. */
void aftercare_start_epilog(struct helpers *helpers, const Attempt *attempt, const Aftercare *aftercare,
                            helper_answer *done, void *context);
