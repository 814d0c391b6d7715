/* The start of a reservation, its end by its time, by idleness or by deletion, and what becomes of its jobs. */
#pragma once

#include "daemon/controller/core/context.h"

/* Takes it off the list, and frees it. */
void reservation_remove(struct controller *controller, Reservation *reservation);
/* Stores them, and has the scheduler take in the one that has been made, changed or removed. */
void reservation_changed(struct controller *controller, const char *name);
/* Moves one that recurs to its next time, and fails for any other. */
bool reservation_skip(struct controller *controller, Reservation *reservation, struct error *err);
/* Begins and ends those whose time has come, and moves those that float. Returns when that is next due. */
int64_t reservations_advance(struct controller *controller);
/* Any job that waits for it or runs in it, having asked for it; or NULL. */
const Job *reservation_live_job(const struct controller *controller, const Reservation *reservation);
