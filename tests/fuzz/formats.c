/* The formats and sort keys of squeue, sinfo and sacct, patterns for output files, and dates. */
#include "fuzz.h"
#include "lib/base/dates.h"
#include "lib/format/jobs/accounting_fields.h"
#include "lib/format/jobs/job_rows.h"
#include "lib/format/jobs/queue_fields.h"
#include "lib/format/nodes/node_fields.h"
#include "lib/launch/pattern.h"

static void write_table(struct columns *columns, bool is_parsed, const void *row)
{
    SCOPED(buf, out);
    if (is_parsed && row)
        columns_fit(columns, row);
    if (is_parsed) {
        columns_write(&out, columns, NULL);
        columns_write_rule(&out, columns);
        columns_write(&out, columns, row);
    }
    columns_done(columns);
    *columns = (struct columns){0};
}

void fuzz(UNUSED struct arena *arena, const char *text, UNUSED size_t size)
{
    SCOPED(buf, out);
    struct columns columns = {0};
    struct error err;
    Job job = JOB__INIT;
    JobSpec spec = JOB_SPEC__INIT;
    spec.name = spec.comment = spec.output = (char *)text;
    job.id = job.array_id = 7;
    const struct job_view view = {1800000000, "cluster"};
    struct job_row rows[] = {{&view, &job, &spec}, {&view, &job, &spec}};

    write_table(&columns, columns_parse_letters(&columns, &queue_fields, text, &err), rows);
    write_table(&columns, columns_parse_names(&columns, &queue_fields, text, &err), rows);
    write_table(&columns, columns_parse_letters(&columns, &node_fields, text, &err), NULL);
    write_table(&columns, columns_parse_names(&columns, &node_fields, text, &err), NULL);
    write_table(&columns, columns_parse_accounting(&columns, &accounting_fields, text, NULL, &err), rows);
    write_table(&columns, columns_parse_accounting(&columns, &accounting_fields, text, "|", &err), rows);
    rows_sort(rows, COUNT(rows), sizeof(*rows), &queue_fields, text, &err);
    pattern_expand(&out, text, &(struct pattern_values){&job, &spec, STEP_BATCH, "n1"});

    int64_t date;
    if (parse_date(text, view.now, DATE_FUTURE, &date, &(size_t){0}))
        format_date_iso(&out, date);
}
