/* The reservations, and whom each is for. They are stored together, as one record. reservations/ changes them. */
#pragma once

#include "daemon/controller/core/context.h"

/* How often a job that is shut out of a reservation for groups is checked again. */
enum { GROUP_CHECK_S = 300 };

struct reservation_table *reservation_table_new(void);
void reservation_table_free(struct reservation_table *table);
/* Takes over the stored record. */
void reservations_load(struct controller *controller, Reservations *record);

/* Whoever changes it calls reservation_changed(). */
Reservations *reservations_all(const struct controller *controller);
/* NULL if there is none, as for an empty name. */
Reservation *reservation_find(const struct controller *controller, const char *name);
/* Whether its lists let in the spec's user, account, QOS and partitions. Its groups are not asked about. */
bool reservation_lists_job(const struct controller *controller, const Reservation *reservation, const JobSpec *spec);
/* Whether the job may name it. Those of root and of SlurmUser always may. */
bool reservation_admits(const struct controller *controller, const Reservation *reservation, const JobSpec *spec);
/* Whether it could take a job of the user's, with the right QOS and partition. */
bool reservation_is_for_user(const struct controller *controller, const Reservation *reservation, uid_t uid, gid_t gid,
                             const char *name);
/* Call when a job with that reservation, which may be "", has changed its phase. */
void reservation_note_use(struct controller *controller, const char *name);
