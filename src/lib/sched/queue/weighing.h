/* weighing: decides when the priorities of waiting jobs are worked out afresh.
 *
 * Ranking fair shares costs time for each association, and a new order of many different jobs means a new plan. With
 * few of either it is done before every pass, and with more at longer and longer intervals, up to PriorityCalcPeriod.
 *
 * Assumes: a priority changes only with a fair share, at the times that priority_next_change() gives, or when the
 * policy says that it has new points. Emptied by: a call with `regardless`. */
#pragma once

#include "lib/sched/queue/ticket_queue.h"

struct weighing;

/* `policy` may be NULL. */
struct weighing *weighing_new(const struct cluster *cluster, struct policy *policy, struct ticket_queue *queue);
void weighing_free(struct weighing *weighing);

/* Weighs if that is due or cheap, or `regardless`. Returns whether any waiting job's priority may have changed. */
bool weighing_run(struct weighing *weighing, double now, size_t shape_count, bool regardless);
/* When jobs will next have aged; NEVER if none waits. */
int64_t weighing_next_time(const struct weighing *weighing);
