/* Choosing what a reservation is to have, and checking that it can have it. */
#pragma once

#include "daemon/controller/reservations/draft.h"

/* Gives it its nodes, and checks that nothing else has them or its licences at that time. */
bool draft_place(struct draft *draft);
/* Adds a node that it does not have yet, with as much as `model` has of its own. False if none is free. */
bool draft_add_like(struct draft *draft, const NodeAlloc *model);
void reservation_add_whole_node(Reservation *reservation, const struct node *node);
