/* Tells the scheduler of a change to the accounts, a partition, a reservation or a node, without making it afresh.
 *
 * Each takes time for the nodes, the associations and the running jobs, and none for a waiting job whose shapes stay
 * right. The others are left to reshape.h. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* Takes over the accounts. The scheduler is made afresh only if they give the cluster other licences. */
void scheduler_take_accounts(struct controller *controller, Accounts *accounts);
/* Call these after the change. */
void scheduler_follow_partition(struct controller *controller, struct partition *partition,
                                const struct partition *before);
void scheduler_follow_nodes(struct controller *controller, bool features_have_changed);
/* For one that has been made, changed or removed. */
void scheduler_follow_reservation(struct controller *controller, const char *name);

/* Call one before a node's GPUs change, and the other after, with the jobs that the first has listed. */
void scheduler_let_go_of_node(struct controller *controller, const struct live_node *node, struct job_set *jobs);
void scheduler_take_node_back(struct controller *controller, struct live_node *node, const struct job_set *jobs);
