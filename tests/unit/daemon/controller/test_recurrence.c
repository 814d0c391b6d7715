/* A recurring reservation keeps its local times of day when the clocks change. */
#include <time.h>

#include "daemon/controller/reservations/recurrence.h"
#include "lib/base/dates.h"
#include "lib/model/record_flags.h"
#include "support.h"

static int64_t moment(const char *text)
{
    int64_t date;
    assert_true(parse_date(text, 0, DATE_PAST, &date, &(size_t){0}));
    return date;
}

static void expect_date(int64_t date, const char *expected)
{
    SCOPED(buf, text);
    format_date_iso(&text, date);
    assert_string_equal(buf_text(&text), expected);
}

/* 28 March 2027 has no 02:30, and 31 October has two. */
TEST(later_occurrences_keep_the_times_of_the_first)
{
    static const struct {
        const char *flags, *start, *end;
        int repeats;
        const char *later_start, *later_end;
    } cases[] = {
        {"DAILY", "2027-03-27T02:30", "2027-03-27T05:00", 1, "2027-03-28T03:30:00", "2027-03-28T05:00:00"},
        {"DAILY", "2027-03-27T02:30", "2027-03-27T05:00", 2, "2027-03-29T02:30:00", "2027-03-29T05:00:00"},
        {"DAILY", "2027-03-27T02:30", "2027-03-27T03:00", 1, "2027-03-28T03:30:00", "2027-03-28T04:00:00"},
        {"DAILY", "2027-03-27T02:30", "2027-03-27T03:00", 220, "2027-11-02T02:30:00", "2027-11-02T03:00:00"},
        {"WEEKLY", "2027-03-27T08:00", "2027-03-28T08:00", 1, "2027-04-03T08:00:00", "2027-04-04T08:00:00"},
        {"WEEKLY", "2027-10-23T08:00", "2027-10-24T08:00", 1, "2027-10-30T08:00:00", "2027-10-31T08:00:00"},
        {"WEEKDAY", "2027-03-26T02:30", "2027-03-26T04:00", 1, "2027-03-29T02:30:00", "2027-03-29T04:00:00"},
        {"WEEKEND", "2027-03-27T02:30", "2027-03-27T04:00", 2, "2027-04-03T02:30:00", "2027-04-03T04:00:00"},
        {"HOURLY", "2027-03-28T01:15", "2027-03-28T01:45", 1, "2027-03-28T03:15:00", "2027-03-28T03:45:00"},
    };
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    for (size_t i = 0; i < COUNT(cases); i++) {
        Reservation reservation = RESERVATION__INIT;
        reservation.flags = flags_parse(&reservation_flag_words, cases[i].flags);
        reservation.start_time = moment(cases[i].start);
        reservation.end_time = moment(cases[i].end);
        for (int repeat = 0; repeat < cases[i].repeats; repeat++)
            assert_true(reservation_repeat(&reservation));
        expect_date(reservation.start_time, cases[i].later_start);
        expect_date(reservation.end_time, cases[i].later_end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(later_occurrences_keep_the_times_of_the_first)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
