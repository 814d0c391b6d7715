/* Changing what a job holds while it runs: fewer nodes, other licences or another QOS.
 *
 * The scheduler lets go of the job and takes it up again from its record and spec, as it does after a restart. Its use
 * is charged at the old price until then, and at the new one afterwards. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Call these two around the change, for a job that is running or suspended. */
void holdings_let_go(struct controller *controller, struct job *job);
void holdings_take_back(struct controller *controller, struct job *job);

/* Whether the job could have the licences and the QOS of this spec in place of its own. */
bool holdings_can_follow(const struct controller *controller, const struct job *job, const JobSpec *spec,
                         struct error *err);

/* Gives back each of the job's nodes for which `kept` is false. The first must be kept. What the job has there is
 * killed, and the node takes no other job until that is done. */
void holdings_give_back_nodes(struct controller *controller, struct job *job, const bool *kept);
/* Only the record's part of that, for one that no run has yet. */
void holdings_record_given_back(Job *record, const bool *kept, int64_t time);
