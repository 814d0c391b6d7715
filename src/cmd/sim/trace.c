#include "cmd/sim/trace.h"

#include <errno.h>

#include "cmd/sim/trace_csv.h"
#include "cmd/sim/trace_sacct.h"
#include "cmd/sim/trace_swf.h"
#include "lib/base/textfile.h"

enum { LARGEST_TRACE = INT32_MAX, MAX_TITLE_LINES = 200 };

static int by_submission(const void *a, const void *b)
{
    const struct traced *x = a, *y = b;
    return x->submit_s != y->submit_s ? COMPARE(x->submit_s, y->submit_s) : COMPARE(x->row, y->row);
}

/* Whatever stands above the header, such as a title or a shell's prompt, is passed over. */
static bool read_rows(struct trace *trace, struct text_table *table, struct error *err)
{
    for (unsigned titles = 0; titles < MAX_TITLE_LINES && table_advance(table); titles += *table->line != ';') {
        for (const char *delimiter = ",;\t| "; *delimiter; delimiter++) {
            table_take_header(table, *delimiter);
            if (*delimiter != ' ' && trace_is_csv(table))
                return trace_read_csv(trace, table, err);
            if (*delimiter != ' ' && trace_is_sacct(table))
                return trace_read_sacct(trace, table, err);
        }
        if (trace_is_swf(table)) {
            trace_read_swf(trace, table);
            return true;
        }
        if (trace_is_csv(table) || table_column(table, "JobID") == 0)
            return FAIL_HINTED(err, "its columns are parted by spaces, so a blank cannot be told",
                               "use commas, or sacct -P");
    }
    return FAIL_HINTED(
        err, "it has no header that names its columns",
        "give a CSV file with submit_s and duration_s, the output of `sacct -P` with its header, or a file in "
        "the Standard Workload Format");
}

bool trace_read(struct trace *trace, const char *path, struct error *err)
{
    SCOPED(buf, text);
    SCOPED(text_table, table);
    if (!textfile_read(path, LARGEST_TRACE, &text))
        return FAIL(err, "cannot read %s: %s", path,
                    errno == EILSEQ ? "it is not text; unpack it, or save it as CSV" : strerror(errno));
    table_open(&table, buf_text(&text));
    if (!read_rows(trace, &table, err)) {
        error_prefix(err, "cannot use %s: ", path);
        return false;
    }
    VEC_SORT(&trace->jobs, by_submission);
    return trace->rows || FAIL(err, "%s has no jobs", path);
}
