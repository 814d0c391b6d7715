#include "base/dates.h"

#include <time.h>

#include "base/text.h"

#define ISO_FORMAT "%Y-%m-%dT%H:%M:%S"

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

/* Ready for mktime, which then works out summer time afresh. */
static struct tm local(int64_t date)
{
    time_t seconds = date;
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    parts.tm_isdst = -1;
    return parts;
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
    int64_t sign = scan_byte(cursor, '+') ? 1 : scan_byte(cursor, '-') ? -1 : 0;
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
        parts.tm_mday += streq(forms[i], "tomorrow");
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

static bool scan_calendar(const char **cursor, int64_t now, enum date_lean lean, int64_t *date)
{
    struct date_reading reading = {.parts = local(now)};
    reading.parts.tm_hour = reading.parts.tm_min = reading.parts.tm_sec = 0;
    do {
        if (!(!reading.has_day && scan_day(cursor, &reading)) &&
            !(!reading.has_time && scan_time_of_day(cursor, &reading)))
            return false;
    } while (*(*cursor += strspn(*cursor, "T- ")));

    struct tm parts = reading.parts;
    int64_t plain = mktime(&parts);
    if (lean == DATE_FUTURE && !reading.has_day && plain < now)
        reading.parts.tm_mday++;
    else if (lean == DATE_FUTURE && reading.has_day && !reading.has_year && plain + 86400 < now)
        reading.parts.tm_year++;
    else if (lean == DATE_PAST && reading.has_day && !reading.has_year && plain > now + 86400)
        reading.parts.tm_year--;
    int day = reading.parts.tm_mday;
    *date = mktime(&reading.parts);
    return reading.parts.tm_mday == day || !reading.has_year; /* mktime() turns 30 February into March */
}

bool parse_date(const char *text, int64_t now, enum date_lean lean, int64_t *date, size_t *bad_at)
{
    const char *after_now = text_after(text, "now"), *cursor = after_now ? after_now : text;
    *date = now;
    bool ok = after_now ? scan_offset(&cursor, date) : scan_calendar(&cursor, now, lean, date);
    *bad_at = (size_t)(cursor - text);
    return ok;
}

static void format_with(struct buf *out, int64_t date, const char *format)
{
    char text[256];
    struct tm parts = {0};
    localtime_r(&(time_t){date}, &parts);
    buf_add(out, text, strftime(text, sizeof(text), format, &parts));
}

void format_date_iso(struct buf *out, int64_t date)
{
    format_with(out, date, ISO_FORMAT);
}

static const char *relative_format(int64_t date)
{
    struct tm midnight = local(time(NULL));
    midnight.tm_hour = midnight.tm_min = midnight.tm_sec = 0;
    int64_t ahead = date - mktime(&midnight), days = (ahead - (ahead < 0 ? 86399 : 0)) / 86400;
    if (days >= -1 && days <= 1)
        return days < 0 ? "Ystday %H:%M" : days ? "Tomorr %H:%M" : "%H:%M:%S";
    if (days > 0 && days < 7)
        return "%a %H:%M";
    return llabs(days) > 365 ? "%-d %b %Y" : "%-d %b %H:%M";
}

void format_date(struct buf *out, int64_t date, const char *if_zero)
{
    const char *format = text_or(getenv("SLURM_TIME_FORMAT"), "standard");
    if (!date)
        buf_puts(out, if_zero);
    else
        format_with(out, date,
                    streq(format, "standard")   ? ISO_FORMAT
                    : streq(format, "relative") ? relative_format(date)
                                                : format);
}

int64_t clock_steady_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static struct tm parts_of(int64_t date)
{
    struct tm parts = {0};
    localtime_r(&(time_t){date}, &parts);
    parts.tm_isdst = -1;
    return parts;
}

int64_t date_floor(int64_t date, enum date_unit unit)
{
    struct tm parts = parts_of(date);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    parts.tm_mday = unit == DATE_DAY ? parts.tm_mday : unit == DATE_WEEK ? parts.tm_mday - parts.tm_wday : 1;
    parts.tm_mon -= unit == DATE_YEAR ? parts.tm_mon : unit == DATE_QUARTER ? parts.tm_mon % 3 : 0;
    return mktime(&parts);
}

int64_t date_add(int64_t date, int count, enum date_unit unit)
{
    static const int steps[] = {
        [DATE_DAY] = 1, [DATE_WEEK] = 7, [DATE_MONTH] = 1, [DATE_QUARTER] = 3, [DATE_YEAR] = 12};
    struct tm parts = parts_of(date);
    *(unit < DATE_MONTH ? &parts.tm_mday : &parts.tm_mon) += count * steps[unit];
    return mktime(&parts);
}

bool date_is_weekend(int64_t date)
{
    return parts_of(date).tm_wday % 6 == 0;
}
