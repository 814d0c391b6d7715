#include "daemon/controller/reservations/recurrence.h"

#include "lib/base/dates.h"
#include "lib/model/record_flags.h"

/* `days` after `current`, at the local time of day of `first`. A change of the clocks may have moved `current` off it.
 */
static int64_t days_later(int64_t first, int64_t current, int days)
{
    enum { DAY_S = 86400 };
    int days_so_far = (int)((current - first + DAY_S / 2) / DAY_S);
    return date_add(first, days_so_far + days, DATE_DAY);
}

static void repeat_by_calendar(Reservation *reservation, int days)
{
    bool weekdays = reservation->flags & RESERVATION_WEEKDAY;
    bool weekends = reservation->flags & RESERVATION_WEEKEND;
    int64_t length = reservation->end_time - reservation->start_time;
    if (!reservation->first_start)
        reservation->first_start = reservation->start_time;
    if (!reservation->first_end)
        reservation->first_end = reservation->end_time;
    int64_t start = days_later(reservation->first_start, reservation->start_time, days);
    while (weekdays != weekends && date_is_weekend(start) != weekends)
        start = days_later(reservation->first_start, reservation->start_time, ++days);
    reservation->start_time = start;
    reservation->end_time = days_later(reservation->first_end, reservation->end_time, days);
    /* Its start lay in the hour that summer time leaves out, and has moved past its end. */
    if (reservation->end_time <= start)
        reservation->end_time = start + length;
}

bool reservation_repeat(Reservation *reservation)
{
    enum { HOUR_S = 3600 };
    if (reservation->flags & RESERVATION_HOURLY) {
        reservation->start_time += HOUR_S;
        reservation->end_time += HOUR_S;
        reservation->first_start = reservation->first_end = 0;
    } else if (reservation->flags & RESERVATION_WEEKLY) {
        repeat_by_calendar(reservation, 7);
    } else if (reservation->flags & (RESERVATION_DAILY | RESERVATION_WEEKDAY | RESERVATION_WEEKEND)) {
        repeat_by_calendar(reservation, 1);
    } else {
        return false;
    }
    return true;
}

void reservation_float_from(Reservation *reservation, int64_t now)
{
    enum { REST_OF_MINUTE_S = 59 };
    reservation->start_time = now + reservation->ahead_s + REST_OF_MINUTE_S;
    if (reservation->length_s)
        reservation->end_time = reservation->start_time + reservation->length_s;
}
