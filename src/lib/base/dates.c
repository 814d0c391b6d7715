#include "lib/base/dates.h"

#include <time.h>

#include "lib/base/text.h"

#define ISO_FORMAT "%Y-%m-%dT%H:%M:%S"

enum { DAY_S = 86400 };

static int64_t read_clock_ms(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
    return read_clock_ms(CLOCK_REALTIME);
}

int64_t clock_steady_ms(void)
{
    return read_clock_ms(CLOCK_BOOTTIME);
}

static struct tm local(int64_t date)
{
    struct tm parts = {0};
    localtime_r(&(time_t){date}, &parts);
    return parts;
}

/* When the clocks go back, an hour's readings come twice, and which of the two mktime() gives depends on its earlier
 * calls. This gives the first, unless that is before `not_before`. */
static int64_t date_of(struct tm parts, int64_t not_before)
{
    parts.tm_isdst = -1;
    int64_t date = mktime(&parts);
    long old_offset = local(date - DAY_S).tm_gmtoff;
    long new_offset = local(date + DAY_S).tm_gmtoff;
    if (old_offset <= new_offset)
        return date;
    int64_t first = date + parts.tm_gmtoff - old_offset;
    int64_t second = date + parts.tm_gmtoff - new_offset;
    if (local(first).tm_gmtoff != old_offset || local(second).tm_gmtoff != new_offset)
        return date;
    return first < not_before ? second : first;
}

int64_t date_from_local(struct tm parts)
{
    return date_of(parts, INT64_MIN);
}

/* "+90minutes" after "now". */
static bool scan_offset(const char **cursor, int64_t *date)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};
    uint64_t count;
    if (!**cursor)
        return true;
    int64_t sign;
    if (scan_byte(cursor, '+'))
        sign = 1;
    else if (scan_byte(cursor, '-'))
        sign = -1;
    else
        sign = 0;
    if (!sign || !scan_number(cursor, INT32_MAX, &count))
        return false;
    *cursor += strspn(*cursor, " ");
    for (size_t i = 0; i < COUNT(units); i++) {
        if (text_abbreviates(*cursor, units[i].name, 0)) {
            *date += sign * (int64_t)count * units[i].seconds;
            return true;
        }
    }
    return false;
}

struct date_reading {
    struct tm parts;
    bool has_day, has_year, has_time;
    bool is_tomorrow; /* `parts` then has today */
};

static bool scan_day(const char **cursor, struct date_reading *reading)
{
    static const char *const forms[] = {"%Y-%m-%d", "%m/%d/%y", "%m/%d", "%m.%d.%y", "%m.%d",
                                        "%m%d%y",   "%m%d",     "today", "tomorrow"};
    size_t digits = strspn(*cursor, "0123456789");
    for (size_t i = 0; i < COUNT(forms); i++) {
        /* strptime takes fewer digits than a field has, which would read "1225" as a day with a year. */
        if ((streq(forms[i], "%m%d%y") && digits != 6) || (streq(forms[i], "%m%d") && digits != 4) ||
            (i == 0 && digits != 4))
            continue;
        struct tm parts = reading->parts;
        const char *end = forms[i][0] == '%' ? strptime(*cursor, forms[i], &parts) : text_after(*cursor, forms[i]);
        if (!end)
            continue;
        reading->is_tomorrow = streq(forms[i], "tomorrow");
        reading->parts = parts;
        reading->has_year = forms[i][0] != '%' || strpbrk(forms[i], "yY");
        *cursor = end;
        return reading->has_day = true;
    }
    return false;
}

static bool scan_time_of_day(const char **cursor, struct date_reading *reading)
{
    static const char *const forms[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", "%I %p"};
    static const struct {
        const char *name;
        int hour;
    } named[] = {{"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    for (size_t i = 0; i < COUNT(forms) + COUNT(named); i++) {
        struct tm parts = reading->parts;
        const char *end;
        if (i < COUNT(forms)) {
            end = strptime(*cursor, forms[i], &parts);
        } else {
            end = text_after(*cursor, named[i - COUNT(forms)].name);
            parts.tm_hour = named[i - COUNT(forms)].hour;
        }
        if (end) {
            reading->parts = parts;
            *cursor = end;
            return reading->has_time = true;
        }
    }
    return false;
}

static bool scan_calendar(const char **cursor, int64_t now, struct date_reading *reading)
{
    *reading = (struct date_reading){.parts = local(now)};
    reading->parts.tm_hour = reading->parts.tm_min = reading->parts.tm_sec = 0;
    do {
        if (!(!reading->has_day && scan_day(cursor, reading)) &&
            !(!reading->has_time && scan_time_of_day(cursor, reading)))
            return false;
    } while (*(*cursor += strspn(*cursor, "T- ")));

    /* With no year, a day past the month's end runs into the next month, as in Slurm: scripts write 02/31. */
    struct tm normalised = reading->parts;
    timegm(&normalised);
    if (reading->has_year && normalised.tm_mday != reading->parts.tm_mday)
        return false;
    if (reading->is_tomorrow)
        reading->parts.tm_mday++;
    return true;
}

static bool lacks_year(const struct date_reading *reading)
{
    return reading->has_day && !reading->has_year;
}

static int64_t settle_ahead(const struct date_reading *reading, int64_t now)
{
    struct tm parts = reading->parts;
    if (!reading->has_day && date_of(parts, now) < now)
        parts.tm_mday++;
    else if (lacks_year(reading) && date_of(parts, now) < date_floor(now, DATE_DAY))
        parts.tm_year++;
    return date_of(parts, now);
}

static int64_t settle_behind(const struct date_reading *reading, int64_t now, int64_t span_start)
{
    enum { JANUARY = 0, DECEMBER = 11 };
    struct tm parts = reading->parts;
    if (!lacks_year(reading))
        return date_from_local(parts);
    int this_month = local(now).tm_mon;
    if (parts.tm_mon > this_month)
        parts.tm_year--;
    bool month_is_coming = parts.tm_mon > this_month || (parts.tm_mon == JANUARY && this_month == DECEMBER);
    if (month_is_coming && date_from_local(parts) < span_start)
        parts.tm_year++;
    return date_from_local(parts);
}

static bool parse(const char *text, int64_t now, enum date_lean lean, int64_t span_start, int64_t *date, size_t *bad_at)
{
    struct date_reading reading;
    const char *cursor = text_after(text, "now");
    bool ok;
    *date = now;
    if (cursor) {
        ok = scan_offset(&cursor, date);
    } else {
        cursor = text;
        ok = scan_calendar(&cursor, now, &reading);
        if (ok)
            *date = lean == DATE_FUTURE ? settle_ahead(&reading, now) : settle_behind(&reading, now, span_start);
    }
    *bad_at = (size_t)(cursor - text);
    return ok;
}

bool parse_date(const char *text, int64_t now, enum date_lean lean, int64_t *date, size_t *bad_at)
{
    return parse(text, now, lean, INT64_MIN, date, bad_at);
}

bool parse_end_date(const char *text, int64_t now, int64_t start, int64_t *date, size_t *bad_at)
{
    return parse(text, now, DATE_PAST, start, date, bad_at);
}

static void format_with(struct buf *out, int64_t date, const char *format)
{
    char text[256];
    struct tm parts = local(date);
    buf_add(out, text, strftime(text, sizeof(text), format, &parts));
}

void format_date_iso(struct buf *out, int64_t date)
{
    format_with(out, date, ISO_FORMAT);
}

/* By the calendar, in which a day may have 23 or 25 hours. */
static int64_t day_number(int64_t date)
{
    return (date + local(date).tm_gmtoff) / DAY_S;
}

void format_date_relative(struct buf *out, int64_t date, int64_t now)
{
    int64_t days = day_number(date) - day_number(now);
    if (days == -1)
        format_with(out, date, "Ystday %H:%M");
    else if (days == 0)
        format_with(out, date, "%H:%M:%S");
    else if (days == 1)
        format_with(out, date, "Tomorr %H:%M");
    else if (days > 0 && days < 7)
        format_with(out, date, "%a %H:%M");
    else
        format_with(out, date, llabs(days) > 365 ? "%-d %b %Y" : "%-d %b %H:%M");
}

void format_date(struct buf *out, int64_t date, const char *if_zero)
{
    const char *format = text_or(getenv("SLURM_TIME_FORMAT"), "standard");
    if (!date)
        buf_puts(out, if_zero);
    else if (streq(format, "relative"))
        format_date_relative(out, date, time(NULL));
    else
        format_with(out, date, streq(format, "standard") ? ISO_FORMAT : format);
}

int64_t clock_steady_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t date_floor(int64_t date, enum date_unit unit)
{
    struct tm parts = local(date);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    if (unit == DATE_WEEK)
        parts.tm_mday -= parts.tm_wday;
    else if (unit != DATE_DAY)
        parts.tm_mday = 1;
    if (unit == DATE_YEAR)
        parts.tm_mon = 0;
    else if (unit == DATE_QUARTER)
        parts.tm_mon -= parts.tm_mon % 3;
    return date_from_local(parts);
}

int64_t date_add(int64_t date, int count, enum date_unit unit)
{
    static const int steps[] = {
        [DATE_DAY] = 1, [DATE_WEEK] = 7, [DATE_MONTH] = 1, [DATE_QUARTER] = 3, [DATE_YEAR] = 12};
    struct tm parts = local(date);
    if (unit < DATE_MONTH)
        parts.tm_mday += count * steps[unit];
    else
        parts.tm_mon += count * steps[unit];
    return date_from_local(parts);
}

bool date_is_weekend(int64_t date)
{
    return local(date).tm_wday % 6 == 0;
}
