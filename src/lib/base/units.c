#include "lib/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>

#include "lib/base/dates.h"
#include "lib/base/text.h"

static const char UNITS[] = "KMGTP";

static bool parse_span(const char *text, uint64_t *seconds)
{
    uint64_t days = 0;
    uint64_t part[3] = {0};
    size_t count = 0;
    bool has_days = strchr(text, '-');
    if (has_days && !(scan_number(&text, UINT32_MAX, &days) && scan_byte(&text, '-')))
        return false;
    do {
        if (count == COUNT(part) || !scan_number(&text, UINT32_MAX, &part[count++]))
            return false;
    } while (scan_byte(&text, ':'));

    *seconds = has_days || count == 3 ? days * 86400 + part[0] * 3600 + part[1] * 60 + part[2] : part[0] * 60 + part[1];
    return !*text;
}

bool parse_seconds(const char *text, uint32_t *seconds)
{
    uint64_t span;
    if (!parse_span(text, &span) || span > INT32_MAX)
        return false;
    *seconds = (uint32_t)span;
    return true;
}

bool parse_minutes(const char *text, uint32_t *minutes)
{
    if (list_has_ignoring_case("-1,infinite,unlimited", text)) {
        *minutes = UNLIMITED;
        return true;
    }
    uint64_t seconds;
    if (!parse_span(text, &seconds) || seconds / 60 >= INT32_MAX)
        return false;
    *minutes = (uint32_t)divide_up(seconds, 60);
    return true;
}

void format_seconds(struct buf *out, int64_t seconds, enum span_style style)
{
    seconds = MAX(seconds, 0);
    int hours = (int)(seconds / 3600 % 24);
    int minutes = (int)(seconds / 60 % 60);
    int rest = (int)(seconds % 60);
    if (seconds >= 86400)
        buf_printf(out, "%" PRId64 "-%02d:%02d:%02d", seconds / 86400, hours, minutes, rest);
    else if (style == SPAN_FULL)
        buf_printf(out, "%02d:%02d:%02d", hours, minutes, rest);
    else if (hours)
        buf_printf(out, "%d:%02d:%02d", hours, minutes, rest);
    else
        buf_printf(out, "%d:%02d", minutes, rest);
}

void format_minutes(struct buf *out, uint32_t minutes, enum span_style style)
{
    if (minutes == UNLIMITED)
        buf_puts(out, "UNLIMITED");
    else
        format_seconds(out, (int64_t)minutes * 60, style);
}

/* Reads a number and its unit; `shift` is the power of two for a number that has none. */
static bool parse_scaled(const char *text, unsigned shift, uint64_t *amount)
{
    uint64_t number;
    if (!scan_number(&text, UINT64_MAX, &number))
        return false;
    const char *unit = *text ? strchr(UNITS, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        shift = 10 * (unsigned)(unit - UNITS + 1);
        text++;
    }
    if ((*text && !(unit && list_has_ignoring_case("b,ib", text))) || number > (UINT64_C(1) << 60) >> shift)
        return false;
    *amount = number << shift;
    return true;
}

bool parse_age(const char *text, struct age *age)
{
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"days", 86400}, {"hours", 3600}, {"minutes", 60}, {"seconds", 1}};
    uint64_t count;
    if (!scan_number(&text, UINT32_MAX, &count))
        return false;
    if (!*text || text_abbreviates(text, "months", 1)) {
        *age = (struct age){.months = (uint32_t)count};
        return true;
    }
    for (size_t i = 0; i < COUNT(units); i++) {
        if (text_abbreviates(text, units[i].name, 1)) {
            *age = (struct age){.seconds = (int64_t)count * units[i].seconds};
            return true;
        }
    }
    return false;
}

int64_t age_cutoff(struct age age, int64_t now)
{
    enum { MAX_MONTHS = 12000 };
    if (!age.months)
        return MAX(0, now - age.seconds);
    int months = (int)MIN(age.months, MAX_MONTHS);
    /* A month before 31 March is no later than the end of February. */
    int64_t month_end = date_add(date_floor(now, DATE_MONTH), 1 - months, DATE_MONTH);
    return MAX(0, MIN(date_add(now, -months, DATE_MONTH), month_end));
}

bool parse_megabytes(const char *text, uint64_t *mb)
{
    uint64_t bytes;
    if (!parse_scaled(text, 20, &bytes))
        return false;
    *mb = divide_up(bytes, 1 << 20);
    return true;
}

bool parse_decimal_megabytes(const char *text, uint64_t *mb)
{
    static const uint64_t scales[] = {1, 10, 100, 1000};
    const char *point = strchr(text, '.');
    if (!point)
        return parse_megabytes(text, mb);
    size_t decimals = strspn(point + 1, "0123456789");
    SCOPED(buf, scaled);
    buf_printf(&scaled, "%.*s%s", (int)(point - text), text, point + 1);
    if (!decimals || decimals >= COUNT(scales) || !parse_megabytes(buf_text(&scaled), mb))
        return false;
    *mb = divide_up(*mb, scales[decimals]);
    return true;
}

bool parse_count(const char *text, uint64_t *count)
{
    return parse_scaled(text, 0, count);
}

void format_kilobytes_as(struct buf *out, uint64_t kb, char unit)
{
    uint64_t scale = UINT64_C(1) << 10 * (strchr(UNITS, unit) - UNITS);
    if (!kb)
        buf_puts(out, "0");
    else if (kb % scale == 0)
        buf_printf(out, "%" PRIu64 "%c", kb / scale, unit);
    else
        buf_printf(out, "%.2f%c", (double)kb / (double)scale, unit);
}

void format_megabytes(struct buf *out, uint64_t mb)
{
    size_t unit = 1;
    for (uint64_t left = mb; left >= 1024 && left % 512 == 0 && UNITS[unit + 1]; left /= 1024) {
        unit++;
        if (left % 1024)
            break;
    }
    format_kilobytes_as(out, mb * 1024, UNITS[unit]);
}

bool parse_signal(const char *text, uint32_t *number)
{
    if (parse_u32(text, number))
        return *number < NSIG;
    const char *name = text_or(text_after(text, "SIG"), text);
    for (int candidate = 1; candidate < NSIG; candidate++) {
        if (sigabbrev_np(candidate) && strcaseeq(sigabbrev_np(candidate), name)) {
            *number = candidate;
            return true;
        }
    }
    return false;
}
