/* Making the scheduler afresh, for a new config. Smaller changes are made in place (in_place.h).
 *
 * Between the two calls there is no scheduler, no job is charged or counted, and the cluster may be changed. Running
 * jobs keep what they have, since their records name it. The cost is in proportion to the jobs in memory. */
#pragma once

#include "daemon/controller/core/context.h"
#include "lib/sched/books/alloc.h"

void scheduler_take_down(struct controller *controller);
/* A reservation as the scheduler has it: its nodes, licences and times. */
void reservation_to_alloc(const struct cluster *cluster, const Reservation *reservation, struct alloc *alloc);
/* What such an alloc has, as lists show it. */
void reservation_format_tres(struct buf *out, const struct cluster *cluster, const struct alloc *alloc);
void scheduler_put_reservation(struct controller *controller, const Reservation *reservation);
void scheduler_set_up(struct controller *controller);
