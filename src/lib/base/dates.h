/* Points in time, in the local time zone. */
#pragma once

#include <time.h>

#include "lib/base/buf.h"

int64_t clock_wall_ms(void);
/* Never jumps; goes on while the machine sleeps. */
int64_t clock_steady_ms(void);
int64_t clock_steady_us(void);

enum date_lean {
    DATE_FUTURE, /* "16:00" is the next such time, and "03/15" today or the next such day */
    DATE_PAST,   /* "16:00" is today's, and "03/15" is in this month or one of the eleven before it */
};

/* Every form that sbatch --begin takes. On failure *bad_at is the offset where reading stopped. */
bool parse_date(const char *text, int64_t now, enum date_lean lean, int64_t *date, size_t *bad_at);
/* The end of a span, read as DATE_PAST; but a day of a coming month lies ahead if it would otherwise precede `start`.
 */
bool parse_end_date(const char *text, int64_t now, int64_t start, int64_t *date, size_t *bad_at);

/* Of a time of day that comes twice as the clocks change, the first. One that is left out moves forward. */
int64_t date_from_local(struct tm parts);

enum date_unit { DATE_DAY, DATE_WEEK, DATE_MONTH, DATE_QUARTER, DATE_YEAR };

/* The midnight with which it began. Weeks begin on Sunday. */
int64_t date_floor(int64_t date, enum date_unit unit);
/* The same time of day, across any change of the clocks. */
int64_t date_add(int64_t date, int count, enum date_unit unit);
bool date_is_weekend(int64_t date);

/* 2026-01-02T15:04:05 */
void format_date_iso(struct buf *out, int64_t date);
/* "Tomorr 15:04" */
void format_date_relative(struct buf *out, int64_t date, int64_t now);
/* As SLURM_TIME_FORMAT says, or `if_zero`. */
void format_date(struct buf *out, int64_t date, const char *if_zero);
