/* What a supervisor's report about a job means for that job, and for its node.
 *
 * A report may come twice, or late. Any report may end the job's run and replace its record. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"

/* The job must not have ended on that node. A kind of report that this release does not know is passed over. */
void job_take_report(struct controller *controller, struct job *job, size_t node_index, const Report *report);
/* For a report of a Prolog or Epilog that has failed, whether or not a job still has the run. */
void report_drain_for_hook(struct controller *controller, struct live_node *node, const Report *report);
