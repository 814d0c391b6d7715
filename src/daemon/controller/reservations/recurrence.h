/* When a reservation with HOURLY, DAILY, WEEKLY, WEEKDAY or WEEKEND comes again. All but the first go by the calendar,
 * and so keep their local times of day when the clocks change. */
#pragma once

#include "lib/base/util.h"
#include "lib/model/policy.pb-c.h"

/* Moves one that recurs to its next time. False for any other. */
bool reservation_repeat(Reservation *reservation);
/* Puts one with TIME_FLOAT where it is to stay for the minute that begins now. */
void reservation_float_from(Reservation *reservation, int64_t now);
