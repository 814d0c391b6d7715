/* Dates at the ends of months and years, on leap days and when the clocks change. */
#include <time.h>

#include "lib/base/dates.h"
#include "support.h"

#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"

/* Of a text such as "2027-01-31T12:00:00+0100", read without the code under test. */
static int64_t moment(const char *text)
{
    struct tm parts = {0};
    assert_non_null(strptime(text, "%Y-%m-%dT%H:%M:%S%z", &parts));
    long offset = parts.tm_gmtoff;
    return timegm(&parts) - offset;
}

static void use_zone(const char *zone)
{
    setenv("TZ", zone, true);
    tzset();
}

TEST(days_and_years_that_are_left_out_are_filled_in)
{
    static const struct {
        const char *now, *text;
        enum date_lean lean;
        const char *expected;
    } cases[] = {
        {"2027-01-31T12:00:00+0100", "tomorrow", DATE_FUTURE, "2027-02-01T00:00:00+0100"},
        {"2026-12-31T12:00:00+0100", "tomorrow-09:30", DATE_FUTURE, "2027-01-01T09:30:00+0100"},
        {"2026-12-31T12:00:00+0100", "tomorrow", DATE_PAST, "2027-01-01T00:00:00+0100"},
        {"2027-02-28T12:00:00+0100", "tomorrow", DATE_FUTURE, "2027-03-01T00:00:00+0100"},
        {"2028-02-28T12:00:00+0100", "tomorrow", DATE_FUTURE, "2028-02-29T00:00:00+0100"},
        {"2028-02-29T12:00:00+0100", "tomorrow", DATE_FUTURE, "2028-03-01T00:00:00+0100"},
        {"2026-12-31T12:00:00+0100", "08:00", DATE_FUTURE, "2027-01-01T08:00:00+0100"},
        {"2026-12-31T12:00:00+0100", "01/02", DATE_FUTURE, "2027-01-02T00:00:00+0100"},
        {"2027-03-10T12:00:00+0100", "03/09-23:00", DATE_FUTURE, "2028-03-09T23:00:00+0100"},
        {"2027-03-01T12:00:00+0100", "02/28", DATE_FUTURE, "2028-02-28T00:00:00+0100"},
        {"2027-06-01T12:00:00+0200", "02/29", DATE_FUTURE, "2028-02-29T00:00:00+0100"},
        {"2027-01-01T12:00:00+0100", "01/31", DATE_PAST, "2027-01-31T00:00:00+0100"},
        {"2027-01-01T12:00:00+0100", "0103", DATE_PAST, "2027-01-03T00:00:00+0100"},
        {"2027-01-31T12:00:00+0100", "02/01", DATE_PAST, "2026-02-01T00:00:00+0100"},
        {"2027-01-01T12:00:00+0100", "12.31", DATE_PAST, "2026-12-31T00:00:00+0100"},
        {"2029-01-10T12:00:00+0100", "02/29", DATE_PAST, "2028-02-29T00:00:00+0100"},
        {"2027-05-10T12:00:00+0200", "04/31", DATE_PAST, "2027-05-01T00:00:00+0200"},
        /* 31 October 2027 has 25 hours, and 02:30 twice. 28 March has 23, and no 02:30. */
        {"2027-10-31T23:30:00+0100", "10/31", DATE_FUTURE, "2027-10-31T00:00:00+0200"},
        {"2027-10-31T01:00:00+0200", "02:30", DATE_FUTURE, "2027-10-31T02:30:00+0200"},
        {"2027-10-31T02:45:00+0200", "02:30", DATE_FUTURE, "2027-10-31T02:30:00+0100"},
        {"2027-12-01T12:00:00+0100", "2027-10-31T02:30", DATE_PAST, "2027-10-31T02:30:00+0200"},
        {"2027-03-27T12:00:00+0100", "02:30", DATE_FUTURE, "2027-03-28T03:30:00+0200"},
    };
    use_zone(BERLIN);
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t date = 0;
        size_t bad_at;
        if (!parse_date(cases[i].text, moment(cases[i].now), cases[i].lean, &date, &bad_at) ||
            date != moment(cases[i].expected))
            fail_msg("%s at %s is not %s", cases[i].text, cases[i].now, cases[i].expected);
    }
}

TEST(a_day_that_its_year_lacks_is_refused)
{
    int64_t date;
    size_t bad_at;
    assert_false(parse_date("2027-02-29", 0, DATE_FUTURE, &date, &bad_at));
    assert_false(parse_date("04/31/27", 0, DATE_PAST, &date, &bad_at));
    assert_true(parse_date("2028-02-29", 0, DATE_FUTURE, &date, &bad_at));
}

TEST(a_span_may_end_in_a_coming_month)
{
    static const struct {
        const char *now, *start, *text, *expected;
    } cases[] = {
        {"2027-01-15T12:00:00+0100", "2027-01-01T00:00:00+0100", "02/01", "2027-02-01T00:00:00+0100"},
        {"2026-12-15T12:00:00+0100", "2026-12-01T00:00:00+0100", "01/01", "2027-01-01T00:00:00+0100"},
        {"2027-01-15T12:00:00+0100", "2026-11-01T00:00:00+0100", "12/01", "2026-12-01T00:00:00+0100"},
        /* Ends that are the wrong way round stay so, to be refused. */
        {"2027-06-15T12:00:00+0200", "2027-03-01T00:00:00+0100", "02/01", "2027-02-01T00:00:00+0100"},
    };
    use_zone(BERLIN);
    for (size_t i = 0; i < COUNT(cases); i++) {
        int64_t date;
        size_t bad_at;
        assert_true(parse_end_date(cases[i].text, moment(cases[i].now), moment(cases[i].start), &date, &bad_at));
        assert_int_equal(date, moment(cases[i].expected));
    }
}

TEST(a_day_begins_at_its_first_midnight)
{
    use_zone("CST5CDT,M3.2.0/0,M11.1.0/1"); /* Havana, whose clocks go from 01:00 back to 00:00 */
    assert_int_equal(date_floor(moment("2027-12-01T12:00:00-0500"), DATE_DAY), moment("2027-12-01T00:00:00-0500"));
    assert_int_equal(date_floor(moment("2027-11-07T12:00:00-0500"), DATE_DAY), moment("2027-11-07T00:00:00-0400"));
}

TEST(relative_dates_count_days_by_the_calendar)
{
    static const struct {
        const char *now, *date, *expected;
    } cases[] = {
        {"2027-10-31T12:00:00+0100", "2027-10-31T23:30:00+0100", "23:30:00"},
        {"2027-03-28T12:00:00+0200", "2027-03-29T00:30:00+0200", "Tomorr 00:30"},
        {"2027-03-29T12:00:00+0200", "2027-03-27T23:30:00+0100", "27 Mar 23:30"},
        {"2027-01-01T00:10:00+0100", "2026-12-31T23:50:00+0100", "Ystday 23:50"},
    };
    use_zone(BERLIN);
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(buf, text);
        format_date_relative(&text, moment(cases[i].date), moment(cases[i].now));
        assert_string_equal(text.data, cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(days_and_years_that_are_left_out_are_filled_in),
        CASE(a_day_that_its_year_lacks_is_refused),
        CASE(a_span_may_end_in_a_coming_month),
        CASE(a_day_begins_at_its_first_midnight),
        CASE(relative_dates_count_days_by_the_calendar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
