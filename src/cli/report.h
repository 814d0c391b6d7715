/* What sacct and sstat share. */
#pragma once

#include "format/jobs.h"

struct report_options {
    const char *delimiter;
    bool no_header, parsable, parsable2;
};

bool report_columns(const struct report_options *options, const char *format, struct columns *columns,
                    struct error *err);
void report_print(const struct report_options *options, const struct columns *columns, const struct job_rows *list);
/* Returns the exit status. */
int report_list_fields(void);
