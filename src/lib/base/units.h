/* Lengths of time, sizes and signals, as Slurm writes them. */
#pragma once

#include "lib/base/buf.h"

#define UNLIMITED UINT32_MAX

/* "M", "M:S", "H:M:S", "D-H", "D-H:M", "D-H:M:S", rounded up to minutes; or UNLIMITED for "infinite" and the like. */
bool parse_minutes(const char *text, uint32_t *minutes);
/* The same forms, to the second, but none for "infinite". */
bool parse_seconds(const char *text, uint32_t *seconds);

/* At most one of the two is above 0. */
struct age {
    uint32_t months; /* of the calendar */
    int64_t seconds;
};

/* "12months", "30days" or "12hours". A bare number is months. */
bool parse_age(const char *text, struct age *age);
/* The time that lies so long before `now`; 0 if that is before 1970. */
int64_t age_cutoff(struct age age, int64_t now);

enum span_style {
    SPAN_SHORT, /* 5:00, 2:03:00, 1-02:00:00 */
    SPAN_FULL,  /* 00:05:00, 1-02:00:00 */
};

void format_seconds(struct buf *out, int64_t seconds, enum span_style style);
/* Writes "UNLIMITED" for UNLIMITED. */
void format_minutes(struct buf *out, uint32_t minutes, enum span_style style);

/* A whole number of megabytes, or of K, M, G, T or P with an optional B, rounded up to megabytes. */
bool parse_megabytes(const char *text, uint64_t *mb);
/* The same, with up to three decimals, as format_megabytes() writes them. Slurm's own options take none. */
bool parse_decimal_megabytes(const char *text, uint64_t *mb);
/* A count with an optional K, M, G, T or P, each 1024 times the last. */
bool parse_count(const char *text, uint64_t *count);
/* In the largest unit that keeps it to a whole or a half: "500M", "2G", "1.50G". */
void format_megabytes(struct buf *out, uint64_t mb);
/* In the given unit, one of "KMGTP". */
void format_kilobytes_as(struct buf *out, uint64_t kb, char unit);

/* "USR1", "SIGUSR1" or "10". */
bool parse_signal(const char *text, uint32_t *number);
