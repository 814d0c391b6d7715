/* scontrol_reserve: creates, updates and deletes reservations. Times are read here, in the caller's time zone. */
#pragma once

#include "cmd/control/scontrol_context.h"

int scontrol_delete_reservation(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_reserve(struct scontrol *scontrol, ChangeReservation__Verb verb, const char *const *words, size_t count);
