#include "cmd/sim/trace_csv.h"

#include <math.h>
#include <stdio.h>

#include "lib/model/request.h"

enum csv_column {
    SUBMIT,
    DURATION,
    LIMIT,
    GPUS,
    NODES,
    CPUS,
    MEMORY,
    USER,
    GPU_TYPE,
    ACCOUNT,
    QOS,
    PARTITION,
    COLUMNS
};
enum { NUMBERS = USER };

static const char *const names[COLUMNS] = {"submit_s", "duration_s", "limit_s",  "gpus",    "nodes", "cpus",
                                           "mem_mb",   "user",       "gpu_type", "account", "qos",   "partition"};
static const double largest[NUMBERS] = {1e11, LONGEST_S, LONGEST_S, MAX_TASKS, MAX_TASKS, MAX_TASKS, 1e12};

bool trace_is_csv(const struct text_table *table)
{
    size_t known = 0;
    for (size_t i = 0; i < COLUMNS; i++)
        known += table_column(table, names[i]) >= 0;
    return known > 1 && (table_column(table, names[SUBMIT]) >= 0 || table_column(table, names[DURATION]) >= 0);
}

/* A comma is a decimal one, unless it could as well part thousands. Where semicolons part the cells, so could a dot. */
static bool read_number(const char *cell, char delimiter, double *number)
{
    char text[32];
    if (snprintf(text, sizeof(text), "%s", cell) >= (int)sizeof(text))
        return false;
    char *mark = strpbrk(text, delimiter == ';' ? ",." : ",");
    if (mark && *text != '0' && mark - text <= 3 && strlen(mark + 1) == 3)
        return false;
    if (mark)
        *mark = '.';
    return trace_number(text, number);
}

static bool read_numbers(struct trace *trace, const struct text_table *table, const int *columns,
                         const struct traced *job, double *values)
{
    SCOPED(buf, cause);
    for (size_t i = 0; i < NUMBERS && !cause.size; i++) {
        const char *cell = table_cell(table, columns[i]);
        if (!*cell || list_has_ignoring_case("NA,N/A,NaN,null,None", cell))
            buf_puts(&cause, i == SUBMIT     ? "submit_s is blank"
                             : i == DURATION ? "it has no duration, so it never ran"
                                             : "");
        else if (!read_number(cell, table->delimiter, &values[i]))
            buf_printf(&cause, "%s is not a plain number", names[i]);
        else if (values[i] < 0 || values[i] > largest[i])
            buf_printf(&cause, "%s is %s", names[i], values[i] < 0 ? "negative" : "too large");
        if (cause.size)
            trace_omit(trace, job, cause.data, cell);
    }
    return !cause.size;
}

static void read_row(struct trace *trace, const struct text_table *table, const int *columns)
{
    struct traced job = trace_begin_job(trace, table->line_number);
    double values[NUMBERS] = {0};
    if (table_row_is_whole(table) ? !read_numbers(trace, table, columns, &job, values)
                                  : !trace_omit(trace, &job, "it has more or fewer cells than the header", ""))
        return;
    job.submit_s = (int64_t)values[SUBMIT];
    job.duration_s = (uint32_t)ceil(values[DURATION]);
    job.limit_s = (uint32_t)ceil(values[LIMIT]);
    bool is_rounded = traced_set_gpus(&job, values[GPUS]);
    job.nodes = (uint32_t)ceil(values[NODES]);
    job.cpus = (uint32_t)ceil(values[CPUS]);
    job.mem_mb = (uint64_t)ceil(values[MEMORY]);
    job.user = trace_name(trace, table_cell(table, columns[USER]));
    job.gpu_type = trace_name(trace, table_cell(table, columns[GPU_TYPE]));
    job.account = trace_name(trace, table_cell(table, columns[ACCOUNT]));
    job.qos = trace_name(trace, table_cell(table, columns[QOS]));
    job.partition = trace_name(trace, table_cell(table, columns[PARTITION]));
    trace->assumed[ASSUMED_WHOLE] += is_rounded || job.cpus != values[CPUS];
    trace_keep(trace, &job);
}

/* A column that is misspelt would otherwise read as all blank. */
static bool check_header(struct trace *trace, const struct text_table *table, const int *columns, struct error *err)
{
    VEC_EACH (title, &table->header) {
        struct nearest nearest = {*title};
        bool is_known = false;
        for (size_t i = 0; i < COLUMNS; i++) {
            is_known |= strcaseeq(*title, names[i]);
            if (columns[i] < 0)
                nearest_offer(&nearest, names[i]);
        }
        if (!is_known && **title)
            VEC_PUSH(&trace->unread, trace_name(trace, *title));
        if (!is_known && **title && nearest.best)
            return FAIL(err, "it has a column %s; if that is %s, call it so, and if not, take it out", *title,
                        nearest.best);
    }
    for (size_t i = SUBMIT; i <= DURATION; i++)
        if (columns[i] < 0)
            return FAIL(err, "it has no column %s", names[i]);
    return columns[GPUS] >= 0 || columns[CPUS] >= 0 || columns[NODES] >= 0 ||
           FAIL(err, "it has no column gpus, cpus or nodes");
}

bool trace_read_csv(struct trace *trace, struct text_table *table, struct error *err)
{
    int columns[COLUMNS];
    trace->format = "csv";
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = table_column(table, names[i]);
    if (!check_header(trace, table, columns, err))
        return false;
    while (table_next_row(table))
        read_row(trace, table, columns);
    return true;
}
