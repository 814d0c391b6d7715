/* columns: the format languages of squeue, sinfo and sacct, which choose, size and sort the columns of a listing.
 *
 * One table row says what a field is called and how it is written. What a row of the listing is, only the table's
 * writers know. Widths count characters, and a value is never cut in the middle of one. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

struct field;

typedef void field_writer(struct buf *out, const struct field *field, const void *row);

struct field {
    const char *names; /* for -O and sacct, with any aliases after commas; may be "" */
    char letter;       /* for -o; may be 0 */
    const char *title;
    field_writer *write;
    size_t offset;                                               /* for a writer that serves several fields */
    const char *otherwise;                                       /* what shows if the writer writes nothing */
    int64_t (*rank)(const struct field *field, const void *row); /* for sorting, where the text would mislead */
    int width;                                                   /* sacct's; negative aligns left */
    unsigned flags;                                              /* the table's own */
    bool is_span; /* a length of time, which is not cut in a column that aligns right */
};

struct field_table {
    const struct field *rows;
    size_t count;
};

struct column {
    const struct field *field;
    size_t width; /* 0: as wide as the value */
    bool right, fits_widest;
    const char *suffix;
};

struct columns {
    struct arena arena;
    const char *prefix;
    VEC(struct column) list;
    bool marks_cuts; /* with a +, as sacct does */
    bool has_all;    /* they were chosen by %all */
};

void columns_done(struct columns *columns);

const struct field *field_named(const struct field_table *table, const char *name);
/* Users' text comes out with no control characters. */
void field_write(struct buf *out, const struct field *field, const void *row);
/* A writer of nothing, for a field that always shows its `otherwise`. */
field_writer write_nothing;

/* These fail with the field that is not known as the text, and any suggestion as the hint. */
/* "%.10i %j" */
bool columns_parse_letters(struct columns *columns, const struct field_table *table, const char *format,
                           struct error *err);
/* "JobID:.10,Name:|" */
bool columns_parse_names(struct columns *columns, const struct field_table *table, const char *format,
                         struct error *err);
/* "JobID%-20,State". With a delimiter, nothing is padded. */
bool columns_parse_accounting(struct columns *columns, const struct field_table *table, const char *format,
                              const char *delimiter, struct error *err);

/* Widens the columns that were written "%#P" to hold this row. */
void columns_fit(struct columns *columns, const void *row);
/* One line: the titles if `row` is NULL. */
void columns_write(struct buf *out, const struct columns *columns, const void *row);
/* The same, with no spaces at the end of the line. */
void columns_write_trimmed(struct buf *out, const struct columns *columns, const void *context);
void columns_write_rule(struct buf *out, const struct columns *columns);

/* "P,-t": sorts `count` rows of `size` bytes by those fields, keeping the order of equal rows. */
bool rows_sort(void *rows, size_t count, size_t size, const struct field_table *table, const char *keys,
               struct error *err);
