/* claims: which job and which steps have each GPU.
 *
 * A supervisor claims GPUs for its job, and for each step that has settings of its own. A claim lasts until the
 * supervisor ends it or dies, and on a shared card until its processes and limits have gone too. Beginning or ending
 * one retunes its cards. A claim that is begun twice counts once, so a supervisor can repeat its claims to a new probe.
 */
#pragma once

#include <sys/types.h>

#include "daemon/probe/survey.h"

/* Begins, limits, reads or ends the claim of the supervisor `pid`. Fills in the answer, from the arena. */
void claim_handle(struct survey *survey, struct ledger *ledger, pid_t pid, const Claim *claim, struct arena *arena,
                  ClaimAnswer *answer);
/* Ends the claims of supervisors that have gone, and those of `pid` if that is not 0. */
void claims_sweep(struct survey *survey, struct ledger *ledger, pid_t pid);
