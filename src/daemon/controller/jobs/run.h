/* Which nodes a job that has processes is on, and whether they are ready for it. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"

/* For a job whose record has its nodes. */
void run_begin(struct controller *controller, struct job *job);
/* Nothing of the job is left on that node, or nothing more will be heard of it. */
void run_leave_node(struct controller *controller, struct job *job, size_t node_index);
bool run_has_left_all_nodes(const struct job *job);
/* The job whose run this is, if it has not ended on the node; else NULL. */
struct job *run_find_on(const struct controller *controller, const struct live_node *node, const Attempt *attempt,
                        size_t *node_index);

/* Whether it runs, and all its supervisors take steps. */
bool job_is_ready(const struct job *job);
/* Whether it is worth waiting for that. After a restart, a node whose agent is away is not waited for. */
bool job_is_starting(const struct controller *controller, const struct job *job);
/* Whether it is ready, and so are the other components that run, if it is heterogeneous. */
bool job_is_wholly_ready(const struct job *job);
/* Call when a node is ready, or need no longer be waited for. Lets a script start that has waited for the job's other
 * nodes, once they are all ready, and wakes the requests that wait for that. */
void job_note_readiness(struct controller *controller, struct job *job);
/* Whether the job's supervisor there can follow a change, as far as is known. One whose agent is away is taken to. */
bool run_takes_changes_on(const struct controller *controller, const struct job *job, size_t node_index,
                          struct error *err);
