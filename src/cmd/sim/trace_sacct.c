#include "cmd/sim/trace_sacct.h"

#include "lib/base/dates.h"
#include "lib/base/units.h"
#include "lib/model/gres.h"
#include "lib/model/request.h"

#define GOOD_COMMAND                                                                                                   \
    "sacct -aPX -S DATE -o JobID,User,Account,QOS,Partition,Submit,Start,End,Elapsed,Timelimit,ReqTRES,AllocTRES"

// clang-format off
enum sacct_column {
    ID, NAME, SUBMIT, START, END, ELAPSED, ELAPSED_S, LIMIT, LIMIT_MIN, NODES, CPUS, MEMORY, GRES, GRES_EACH, ASKED, GIVEN,
    USER, ACCOUNT, QOS, PARTITION, STATE, COLUMNS
};
static const char *const names[COLUMNS] = {
    "JobID,JobIDRaw", "JobName", "Submit", "Start", "End", "Elapsed", "ElapsedRaw", "Timelimit", "TimelimitRaw",
    "NNodes,AllocNodes,ReqNodes", "AllocCPUS,NCPUS,ReqCPUS", "ReqMem", "AllocGRES", "ReqGRES", "ReqTRES",
    "AllocTRES", "User,UID", "Account", "QOS", "Partition", "State",
};
// clang-format on

struct sacct_reader {
    struct trace *trace;
    struct text_table *table;
    int columns[COLUMNS];
    struct traced job;
};

bool trace_is_sacct(const struct text_table *table)
{
    return table->header.count > 1 && table_column(table, "JobID,JobIDRaw,Submit") >= 0;
}

static const char *cell(const struct sacct_reader *reader, enum sacct_column column)
{
    return table_cell(reader->table, reader->columns[column]);
}

static bool reject(struct sacct_reader *reader, enum sacct_column column)
{
    SCOPED(buf, cause);
    buf_printf(&cause, "%s cannot be read", reader->table->header.items[reader->columns[column]]);
    return trace_omit(reader->trace, &reader->job, cause.data, cell(reader, column));
}

static bool is_unset(const char *text)
{
    return !*text || list_has_ignoring_case("None,Unknown,N/A,Partition_Limit,INVALID", text);
}

/* Only forms that give the year first, or seconds since 1970, since no other has one meaning. */
static bool read_date(struct sacct_reader *reader, enum sacct_column column, int64_t *date)
{
    SCOPED(buf, iso);
    const char *text = cell(reader, column);
    uint32_t seconds;
    size_t bad_at;
    if (parse_u32(text, &seconds)) {
        *date = seconds;
        return true;
    }
    buf_puts(&iso, text);
    if (strchr(text, ' '))
        *strchr(iso.data, ' ') = 'T';
    bool has_year_first = strspn(text, "0123456789") == 4 && text[4] == '-';
    if (has_year_first && parse_date(iso.data, 0, DATE_PAST, date, &bad_at))
        return true;
    reject(reader, column);
    return false;
}

static bool read_duration(struct sacct_reader *reader)
{
    uint32_t *seconds = &reader->job.duration_s;
    int64_t start, end;
    if ((reader->columns[START] >= 0 && is_unset(cell(reader, START))) || text_after(cell(reader, STATE), "PENDING") ||
        (reader->columns[GIVEN] >= 0 && !*cell(reader, GIVEN)))
        return trace_omit(reader->trace, &reader->job, "it never ran", "");
    if (*cell(reader, ELAPSED_S))
        return (parse_u32(cell(reader, ELAPSED_S), seconds) && *seconds <= LONGEST_S) || reject(reader, ELAPSED_S);
    if (*cell(reader, ELAPSED))
        return (parse_seconds(cell(reader, ELAPSED), seconds) && *seconds <= LONGEST_S) || reject(reader, ELAPSED);
    if (is_unset(cell(reader, END)) || reader->columns[START] < 0)
        return trace_omit(reader->trace, &reader->job, "it had not ended, and has no Elapsed", "");
    if (!read_date(reader, START, &start) || !read_date(reader, END, &end))
        return false;
    *seconds = (uint32_t)(end - start);
    return (end >= start && end - start <= LONGEST_S) ||
           trace_omit(reader->trace, &reader->job, "it ends before it starts", "");
}

static bool read_limit(struct sacct_reader *reader)
{
    enum sacct_column column = *cell(reader, LIMIT) ? LIMIT : LIMIT_MIN;
    uint32_t minutes = 0;
    if (!is_unset(cell(reader, column)) && !parse_minutes(cell(reader, column), &minutes))
        return reject(reader, column);
    reader->job.has_default_limit = strcaseeq(cell(reader, column), "Partition_Limit");
    reader->job.limit_s = minutes > LONGEST_S / 60 ? UNLIMITED : minutes * 60;
    return true;
}

static bool read_count(const char *text, uint32_t *count)
{
    uint64_t value = 0;
    bool ok = !*text || (parse_count(text, &value) && value <= MAX_TASKS);
    if (value)
        *count = (uint32_t)value;
    return ok;
}

static bool read_gpus(const char *text, double *gpus)
{
    uint32_t count = 0;
    if (strchr(text, '.'))
        return trace_number(text, gpus) && *gpus >= 0 && *gpus <= MAX_TASKS;
    bool ok = read_count(text, &count);
    *gpus = count;
    return ok;
}

/* Such as "62.50G". */
static bool read_size(const char *text, size_t length, uint64_t *mb)
{
    static const char units[] = "KMGTP";
    char *end;
    double number = strtod(text, &end);
    const char *unit = end < text + length ? strchr(units, *end++) : units + 1;
    if (!unit || end != text + length || !(number >= 0 && number < 1e9))
        return false;
    *mb = (uint64_t)(number * (double)(UINT64_C(1) << 10 * (unit - units)) / 1024 + 0.5);
    return true;
}

/* Only a type that was asked for binds the replay. */
static bool read_tres(struct sacct_reader *reader, enum sacct_column column)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    struct traced *job = &reader->job;
    double all = 0, typed = 0;
    uint32_t types = 0;
    bool ok = true;
    text_split(&arena, cell(reader, column), ",", &entries);
    VEC_EACH (entry, &entries) {
        const char *value = strchr(*entry, '='), *type = text_after(*entry, "gres/gpu:");
        double count = 0;
        if (!value)
            return reject(reader, column);
        value++;
        ok &= !text_after(*entry, "cpu=") || read_count(value, &job->cpus);
        ok &= !text_after(*entry, "node=") || read_count(value, &job->nodes);
        ok &= !text_after(*entry, "mem=") || read_size(value, strlen(value), &job->mem_mb);
        ok &= !text_after(*entry, "gres/gpu=") || read_gpus(value, &all);
        ok &= !type || read_gpus(value, &count);
        typed += count;
        if (type && column == ASKED)
            job->gpu_type = types++ ? "" : trace_name(reader->trace, arena_copy(&arena, type, strcspn(type, "=")));
    }
    if (ok && MAX(all, typed) > 0)
        traced_set_gpus(job, MIN(MAX(all, typed), MAX_TASKS));
    return ok || reject(reader, column);
}

/* Older releases end it with n for each node, or c for each CPU. */
static bool read_memory(struct sacct_reader *reader)
{
    struct traced *job = &reader->job;
    const char *text = cell(reader, MEMORY);
    size_t length = strlen(text);
    if (job->mem_mb || !length)
        return true;
    char last = text[length - 1];
    if (!read_size(text, length - (strchr("nc?", last) != NULL), &job->mem_mb))
        return reject(reader, MEMORY);
    job->mem_mb *= last == 'n' ? MAX(job->nodes, 1) : last == 'c' ? MAX(job->cpus, 1) : 1;
    return true;
}

/* Older releases have these columns: what was asked for on each node, and what was given in all. */
static void read_gres(struct sacct_reader *reader)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, asked);
    struct traced *job = &reader->job;
    uint64_t given = gres_count_gpus(cell(reader, GRES), NULL), each = gres_count_gpus(cell(reader, GRES_EACH), NULL);
    if (!job->gpus)
        job->gpus = (uint32_t)MIN(given ? given : MIN(each, MAX_TASKS) * MAX(job->nodes, 1), MAX_TASKS);
    gres_parse(&arena, cell(reader, GRES_EACH), NULL, &asked);
    VEC_EACH (gres, &asked)
        if (streq(gres->name, "gpu") && gres->count == each && !*job->gpu_type)
            job->gpu_type = trace_name(reader->trace, gres->type);
}

/* What it was given overrides what it asked for. */
static bool read_resources(struct sacct_reader *reader)
{
    struct traced *job = &reader->job;
    bool ok = read_tres(reader, ASKED) && (read_count(cell(reader, NODES), &job->nodes) || reject(reader, NODES)) &&
              (read_count(cell(reader, CPUS), &job->cpus) || reject(reader, CPUS)) && read_tres(reader, GIVEN);
    read_gres(reader);
    return ok && read_memory(reader);
}

/* sacct does not quote, so a job's name may have added cells. */
static void mend_name(struct sacct_reader *reader)
{
    struct words *cells = &reader->table->cells;
    size_t wanted = reader->table->header.count, name = (size_t)reader->columns[NAME];
    if (reader->columns[NAME] < 0 || cells->count <= wanted)
        return;
    memmove(&cells->items[name], &cells->items[name + cells->count - wanted], (wanted - name) * sizeof(*cells->items));
    cells->count = wanted;
}

static void read_row(struct sacct_reader *reader)
{
    struct trace *trace = reader->trace;
    struct traced *job = &reader->job;
    mend_name(reader);
    if (table_row_is_whole(reader->table) && strchr(cell(reader, ID), '.')) {
        trace->assumed[ASSUMED_STEPS]++;
        return;
    }
    *job = trace_begin_job(trace, reader->table->line_number);
    if (!(table_row_is_whole(reader->table) ||
          trace_omit(trace, job, "it has more or fewer cells than the header", "")) ||
        !read_date(reader, SUBMIT, &job->submit_s) || !read_duration(reader) || !read_limit(reader) ||
        !read_resources(reader))
        return;
    job->user = trace_name(trace, cell(reader, USER));
    job->account = trace_name(trace, cell(reader, ACCOUNT));
    job->qos = trace_name(trace, cell(reader, QOS));
    job->partition = trace_name(trace, cell(reader, PARTITION));
    trace->assumed[ASSUMED_UNFINISHED] += reader->columns[END] >= 0 && is_unset(cell(reader, END));
    trace_keep(trace, job);
}

static const char *find_missing(const int *columns)
{
    if (columns[SUBMIT] < 0)
        return "it has no column Submit";
    if (columns[ELAPSED] < 0 && columns[ELAPSED_S] < 0 && (columns[START] < 0 || columns[END] < 0))
        return "it has neither Elapsed, nor Start and End";
    bool has_size = columns[ASKED] >= 0 || columns[GIVEN] >= 0 || columns[CPUS] >= 0 || columns[NODES] >= 0;
    return has_size ? NULL : "it has no column that gives a job's size";
}

bool trace_read_sacct(struct trace *trace, struct text_table *table, struct error *err)
{
    struct sacct_reader reader = {.trace = trace, .table = table};
    trace->format = "sacct";
    for (size_t i = 0; i < COLUMNS; i++)
        reader.columns[i] = table_column(table, names[i]);
    if (find_missing(reader.columns))
        return FAIL_HINTED(err, find_missing(reader.columns), "make it with " GOOD_COMMAND);
    while (table_next_row(table))
        read_row(&reader);
    return true;
}
