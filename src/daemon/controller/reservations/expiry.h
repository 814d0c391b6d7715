/* The end of a reservation, by its time or by its deletion, and what becomes of its jobs. */
#pragma once

#include "daemon/controller/core/context.h"

/* Takes it off the list, and frees it. */
void reservation_remove(struct controller *controller, Reservation *reservation);
/* Stores them, and has the scheduler take them in. */
void reservations_changed(struct controller *controller);
/* Ends those whose time is over. Returns when the next one's will be. */
int64_t reservations_advance(struct controller *controller);
