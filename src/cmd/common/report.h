/* The tables of sacct and its kin: titles, a rule, and -n, -p and -P. */
#pragma once

#include "lib/format/jobs/job_rows.h"
#include "lib/format/sheet.h"

struct report_options {
    const char *delimiter;
    bool no_header, parsable, parsable2;
};

bool report_columns(const struct report_options *options, const struct field_table *table, const char *format,
                    struct columns *columns, struct error *err);
void report_write_titles(struct buf *text, const struct report_options *options, const struct columns *columns);
void report_print(const struct report_options *options, const struct columns *columns, const struct job_rows *list);
void report_print_sheet(const struct report_options *options, const struct columns *columns, const struct sheet *sheet);
/* Returns the exit status. */
int report_list_fields(const struct field_table *table, int width);
