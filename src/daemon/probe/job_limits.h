/* job_limits: limits a job's cgroup to its part of each card, and lifts the limits again.
 *
 * A limit that is still set when its group is removed stays reserved in the groups above, for good. So each is saved in
 * the ledger before it is set, and only the probe removes a limited group. Whoever is killed, the job's claim stays
 * until that has been done. */
#pragma once

#include "daemon/probe/survey.h"

/* Setting them again is harmless. A card on which that fails offers no such limit until it has been tried again. */
bool job_limits_set(struct survey *survey, struct ledger *ledger, ClaimRecord *record, struct error *err);
/* Also removes the group. False while it has a process, or a driver may yet answer. */
bool job_limits_lift(struct survey *survey, ClaimRecord *record);
