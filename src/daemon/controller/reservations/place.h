/* Choosing what a reservation is to have, and checking that it can have it. */
#pragma once

#include "daemon/controller/reservations/draft.h"

/* Gives it its nodes, and checks that nothing else has them or its licences at that time. */
bool draft_place(struct draft *draft);
