/* What the controller tells a job's supervisors.
 *
 * Every order can be repeated. Nothing is sent to a node that has no agent: it gets all that it has missed when its
 * agent comes back. A launch whose payload must be read waits for that, and so do the later orders for the same run on
 * that node, but nothing else. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

struct orders *orders_new(void);
void orders_free(struct orders *orders);

void order_send(struct controller *controller, const struct job *job, size_t node_index, Order *order);
/* Both borrow from the job and the cluster. */
void allocation_fill(const struct controller *controller, const struct job *job, Allocation *allocation, Site *site);
/* What the job wants on its whole GPUs. Borrows its text. */
Tuning job_tuning(const struct cluster *cluster, const JobSpec *spec);
/* Tells one node to start the job. Its release must have what that needs. */
void order_launch(struct controller *controller, struct job *job, size_t node_index);
/* Tells all its nodes. A script waits for the job's other nodes, so that one which cannot start it costs nothing. */
void job_launch(struct controller *controller, struct job *job);
/* Tells one node how the job now stands. */
void order_control(struct controller *controller, const struct job *job, size_t node_index);
/* Tells all its nodes and the scheduler. Call it after changing when a running job is to end. */
void job_send_control(struct controller *controller, struct job *job);
