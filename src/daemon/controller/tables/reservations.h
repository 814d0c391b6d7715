/* The reservations, and whom each is for. They are stored together, as one record. reservations/ changes them. */
#pragma once

#include "daemon/controller/core/context.h"

struct reservation_table *reservation_table_new(void);
void reservation_table_free(struct reservation_table *table);
/* Takes over the stored record. */
void reservations_load(struct controller *controller, Reservations *record);

/* Whoever changes it calls reservation_changed(). */
Reservations *reservations_all(const struct controller *controller);
/* NULL if there is none, as for an empty name. */
Reservation *reservation_find(const struct controller *controller, const char *name);
/* Whether the spec's user, group, account and QOS may use it. */
bool reservation_admits(const struct controller *controller, const Reservation *reservation, const JobSpec *spec);
