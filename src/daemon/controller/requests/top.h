/* scontrol top: puts jobs ahead of their peers, which are the waiting jobs of the same user, partition, account and
 * QOS.
 *
 * The peers keep the priorities that they had between them, and the highest go to the named jobs. That is done by each
 * job's nice, so priorities go on changing with age and use. Where priorities are equal, an operator's jobs go up by
 * one, and for anyone else the others go down by one. The peers are found and changed in stints. */
#pragma once

#include "daemon/controller/auth/call.h"

/* SchedulerParameters=enable_user_top */
bool top_is_for_everyone(const struct controller *controller);
/* For a ChangeJobs whose action is TOP. It is refused whole if any of the jobs cannot be moved. */
bool handle_top(const struct call *call);
