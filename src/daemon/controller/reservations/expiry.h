/* The end of a reservation, by its time or by its deletion, and what becomes of its jobs. */
#pragma once

#include "daemon/controller/core/context.h"

/* Takes it off the list, and frees it. */
void reservation_remove(struct controller *controller, Reservation *reservation);
/* Stores them, and has the scheduler take in the one that has been made, changed or removed. */
void reservation_changed(struct controller *controller, const char *name);
/* Ends those whose time is over. Returns when the next one's will be. */
int64_t reservations_advance(struct controller *controller);
