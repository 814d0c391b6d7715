#include "cmd/sim/trace_swf.h"

#include <math.h>

#include "lib/model/request.h"

enum {
    SUBMIT = 1,
    RUN = 3,
    GIVEN_CPUS = 4,
    ASKED_CPUS = 7,
    ASKED_S = 8,
    ASKED_KB = 9,
    STATUS = 10,
    USER = 11,
    FIELDS = 18
};
/* The statuses of a line about one stretch of a job that was swapped out. */
enum { FIRST_PARTIAL = 2, LAST_PARTIAL = 4 };

static bool read_fields(const struct text_table *table, double *fields)
{
    bool ok = table->cells.count >= FIELDS;
    for (size_t i = 0; ok && i < FIELDS; i++)
        ok = trace_number(table->cells.items[i], &fields[i]);
    return ok;
}

bool trace_is_swf(const struct text_table *table)
{
    double fields[FIELDS];
    return read_fields(table, fields);
}

static const char *find_fault(const double *fields, double cpus)
{
    if (fields[SUBMIT] < 0)
        return "its submit time is not known";
    if (fields[RUN] < 0)
        return "it has no run time, so it never ran";
    if (cpus <= 0)
        return "its number of processors is not known";
    bool is_sane = fields[SUBMIT] <= 1e11 && MAX(fields[RUN], fields[ASKED_S]) <= LONGEST_S && cpus <= MAX_TASKS &&
                   fields[ASKED_KB] <= 1e12;
    return is_sane ? NULL : "a number is too large";
}

static void read_row(struct trace *trace, const struct text_table *table)
{
    double fields[FIELDS] = {0};
    bool is_whole = read_fields(table, fields);
    if (is_whole && fields[STATUS] >= FIRST_PARTIAL && fields[STATUS] <= LAST_PARTIAL) {
        trace->assumed[ASSUMED_STEPS]++;
        return;
    }
    struct traced job = trace_begin_job(trace, table->line_number);
    double cpus = fields[GIVEN_CPUS] > 0 ? fields[GIVEN_CPUS] : fields[ASKED_CPUS];
    const char *fault = is_whole ? find_fault(fields, cpus) : "it does not have 18 numbers";
    if (fault) {
        trace_omit(trace, &job, fault, "");
        return;
    }
    job.submit_s = (int64_t)fields[SUBMIT];
    job.duration_s = (uint32_t)ceil(fields[RUN]);
    job.limit_s = (uint32_t)ceil(MAX(0, fields[ASKED_S]));
    job.cpus = (uint32_t)ceil(cpus);
    job.mem_mb = (uint64_t)ceil(MAX(0, fields[ASKED_KB]) * job.cpus / 1024);
    job.user = trace_name(trace, fields[USER] < 0 ? "" : table->cells.items[USER]);
    trace_keep(trace, &job);
}

void trace_read_swf(struct trace *trace, struct text_table *table)
{
    trace->format = "swf";
    table->header.count = 0;
    do {
        if (*table->cells.items[0] != ';')
            read_row(trace, table);
    } while (table_next_row(table));
}
