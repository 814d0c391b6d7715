#include "lib/base/cron.h"

#include "lib/base/dates.h"
#include "lib/base/text.h"

enum { MINUTE_S = 60, DAY_S = 86400, EVERY_HOUR = (1 << 24) - 1, SUNDAY_AGAIN = 7, NAME_SIZE = 3 };

static const struct field {
    const char *title;
    unsigned least, most;
    const char *names; /* of three letters each, from the least value on */
} fields_in_order[] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day of the month", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"day of the week", 0, SUNDAY_AGAIN, "sunmontuewedthufrisat"},
};

const char *cron_find_shortcut(const char *word)
{
    static const struct {
        const char *words, *fields;
    } shortcuts[] = {
        {"@yearly,@annually", "0 0 1 1 *"},
        {"@monthly", "0 0 1 * *"},
        {"@weekly", "0 0 * * 0"},
        {"@daily,@midnight", "0 0 * * *"},
        {"@hourly", "0 * * * *"},
        {"@elevenses", "0 11 * * *"},
        {"@fika", "0 15 * * *"},
        {"@teatime", "0 16 * * *"},
    };
    for (size_t i = 0; i < COUNT(shortcuts); i++)
        if (list_has_ignoring_case(shortcuts[i].words, word))
            return shortcuts[i].fields;
    return NULL;
}

static bool scan_value(const char **cursor, const struct field *field, uint64_t *value)
{
    for (size_t i = 0; field->names[i * NAME_SIZE]; i++) {
        if (strncasecmp(*cursor, field->names + i * NAME_SIZE, NAME_SIZE) == 0) {
            *cursor += NAME_SIZE;
            *value = field->least + i;
            return true;
        }
    }
    return scan_number(cursor, field->most, value) && *value >= field->least;
}

/* "5", "1-5", "1-9/2", "*" or that with a step. */
static bool scan_range(const char **cursor, const struct field *field, uint64_t *values)
{
    uint64_t first = field->least, last = field->most, step = 1;
    if (!scan_byte(cursor, '*')) {
        if (!scan_value(cursor, field, &first))
            return false;
        if (!scan_byte(cursor, '-')) {
            *values |= UINT64_C(1) << first;
            return true;
        }
        if (!scan_value(cursor, field, &last) || last < first)
            return false;
    }
    if (scan_byte(cursor, '/') && (!scan_number(cursor, UINT16_MAX, &step) || !step))
        return false;
    for (uint64_t value = first; value <= last; value += step)
        *values |= UINT64_C(1) << value;
    return true;
}

static bool parse_field(const char *text, const struct field *field, uint64_t *values, struct error *err)
{
    const char *at = text;
    bool ok = scan_range(&at, field, values);
    while (ok && scan_byte(&at, ','))
        ok = scan_range(&at, field, values);
    if (ok && !*at)
        return true;
    error_set(err, "\"%.64s\" is not a valid %s", text, field->title);
    error_hint(err, "write *, numbers from %u to %u or rising ranges of them; a range or * may have a /STEP",
               field->least, field->most);
    return false;
}

static bool has(uint64_t values, int value)
{
    return values >> value & 1;
}

static bool has_a_day(const struct cron *cron)
{
    static const int longest[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (int month = 1; month <= (int)COUNT(longest); month++)
        if (has(cron->months, month) && __builtin_ctzll(cron->days) <= longest[month - 1])
            return true;
    return cron->takes_either_day;
}

bool cron_parse(const char *fields, struct cron *cron, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, texts);
    *cron = (struct cron){0};
    uint64_t *const values[] = {&cron->minutes, &cron->hours, &cron->days, &cron->months, &cron->weekdays};
    text_split(&arena, fields, " \t", &texts);
    if (texts.count != COUNT(fields_in_order))
        return FAIL(err, "a time has five fields: minute, hour, day of the month, month and day of the week");
    for (size_t i = 0; i < texts.count; i++)
        if (!parse_field(texts.items[i], &fields_in_order[i], values[i], err))
            return false;
    cron->weekdays |= cron->weekdays >> SUNDAY_AGAIN;
    cron->takes_either_day = *texts.items[2] != '*' && *texts.items[4] != '*';
    return has_a_day(cron) || FAIL(err, "none of those months has such a day");
}

static bool names_day(const struct cron *cron, const struct tm *day)
{
    bool by_date = has(cron->days, day->tm_mday), by_weekday = has(cron->weekdays, day->tm_wday);
    return has(cron->months, day->tm_mon + 1) &&
           (cron->takes_either_day ? by_date || by_weekday : by_date && by_weekday);
}

/* For one that comes every hour, and so also in an hour that is repeated. 0 if the day has no more. */
static int64_t next_by_the_clock(const struct cron *cron, struct tm day, int64_t after)
{
    int64_t midnight = date_from_local(day);
    day.tm_mday++;
    int64_t end = date_from_local(day);
    for (time_t time = MAX(midnight, (after / MINUTE_S + 1) * MINUTE_S); time < end; time += MINUTE_S)
        if (has(cron->minutes, localtime_r(&time, &day)->tm_min))
            return time;
    return 0;
}

/* Hours before `first_hour` are over. 0 if the day has no more. */
static int64_t next_by_the_calendar(const struct cron *cron, struct tm day, int first_hour, int64_t after)
{
    for (day.tm_hour = first_hour; cron->hours >> day.tm_hour; day.tm_hour++) {
        for (day.tm_min = 0; has(cron->hours, day.tm_hour) && cron->minutes >> day.tm_min; day.tm_min++) {
            int64_t time = has(cron->minutes, day.tm_min) ? date_from_local(day) : 0;
            if (time > after)
                return time;
        }
    }
    return 0;
}

int64_t cron_next(const struct cron *cron, int64_t after)
{
    struct tm day;
    localtime_r(&(time_t){after}, &day);
    int first_hour = MAX(day.tm_hour - 1, 0); /* a time in the hour that was skipped has moved into this one */
    day.tm_hour = day.tm_min = day.tm_sec = 0;
    /* Days are counted in UTC, where all have one length. cron_parse() has seen to it that one of them matches. */
    for (time_t date = timegm(&day);; date += DAY_S, first_hour = 0) {
        if (!names_day(cron, gmtime_r(&date, &day)))
            continue;
        int64_t time = cron->hours == EVERY_HOUR ? next_by_the_clock(cron, day, after)
                                                 : next_by_the_calendar(cron, day, first_hour, after);
        if (time)
            return time;
    }
}
