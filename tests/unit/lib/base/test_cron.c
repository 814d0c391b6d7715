/* A crontab's times, also on the days when the clocks change. */
#include "lib/base/cron.h"
#include "lib/base/dates.h"
#include "support.h"

static int64_t moment(const char *text)
{
    struct tm parts = {0};
    assert_non_null(strptime(text, "%Y-%m-%dT%H:%M:%S%z", &parts));
    long offset = parts.tm_gmtoff;
    return timegm(&parts) - offset;
}

static struct cron parsed(const char *fields)
{
    struct cron cron;
    assert_true(cron_parse(fields, &cron, &(struct error){0}));
    return cron;
}

static int use_berlin(UNUSED void **state)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
    tzset();
    return 0;
}

TEST(the_next_time_is_found)
{
    static const char *const cases[][3] = {
        {"* * * * *", "2027-01-04T10:00:00+0100", "2027-01-04T10:01:00+0100"},
        {"1-5,30 8-17/2 * * wed", "2027-01-06T08:05:00+0100", "2027-01-06T08:30:00+0100"},
        {"1-5,30 8-17/2 * * wed", "2027-01-06T16:30:00+0100", "2027-01-13T08:01:00+0100"},
        {"0 0 * * 7", "2027-01-04T10:00:00+0100", "2027-01-10T00:00:00+0100"},
        {"0 0 13 * fri", "2027-01-08T10:00:00+0100", "2027-01-13T00:00:00+0100"},
        {"0 0 */13 * fri", "2027-01-02T10:00:00+0100", "2027-05-14T00:00:00+0200"},
        {"30 4 29 FEB *", "2096-03-01T00:00:00+0100", "2104-02-29T04:30:00+0100"},
        {"30 2 * * *", "2027-03-27T03:00:00+0100", "2027-03-28T03:30:00+0200"},
        {"30 2 * * *", "2027-03-28T03:10:00+0200", "2027-03-28T03:30:00+0200"},
        {"30 2 * * *", "2027-10-31T00:00:00+0200", "2027-10-31T02:30:00+0200"},
        {"30 2 * * *", "2027-10-31T02:30:00+0200", "2027-11-01T02:30:00+0100"},
        {"30 * * * *", "2027-10-31T02:30:00+0200", "2027-10-31T02:30:00+0100"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct cron cron = parsed(cases[i][0]);
        assert_int_equal(cron_next(&cron, moment(cases[i][1])), moment(cases[i][2]));
    }
}

TEST(times_that_never_come_are_refused)
{
    static const char *const bad[] = {"* * * *",     "60 * * * *",  "* 24 * * *",   "* * 0 * *",
                                      "* * 31 2 *",  "5-1 * * * *", "*/0 * * * *",  "5/10 * * * *",
                                      "1, * * * *",  "* * * 13 *",  "* * * * 8",    "* * * * monday",
                                      "* * * * * *", "-1 * * * *",  "* * 31 4,6 *", ""};
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(cron_parse(bad[i], &(struct cron){0}, &(struct error){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_next_time_is_found),
        CASE(times_that_never_come_are_refused),
    };
    return cmocka_run_group_tests(tests, use_berlin, NULL);
}
