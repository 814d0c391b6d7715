#include "lib/store/history.h"

#include "lib/model/filter.h"
#include "lib/store/salvage.h"

/* Sorts a job's latest attempt after those in the table of earlier ones. */
#define AFTER_ANY_ATTEMPT "4294967296"

void history_done(struct history *history)
{
    if (history->holds_snapshot)
        db_end_snapshot(store_history_reader(history->store));
    numbers_done(&history->damaged_jobs);
}

static bool refuse(const struct history *history, struct error *err)
{
    return FAIL(err, "cannot read the history: %s", db_trouble(store_history_reader(history->store)));
}

bool history_freeze(struct history *history, struct error *err)
{
    assert(!history->holds_snapshot);
    history->holds_snapshot = db_begin_snapshot(store_history_reader(history->store));
    if (!history->holds_snapshot)
        return refuse(history, err);
    return true;
}

/* One call of history_each_job(). */
struct scan {
    struct history *history;
    const struct history_search *search;
    const JobFilter *filter;
    history_visit *visit;
    void *context;

    struct query jobs, steps;
    /* Of the previous row. */
    int64_t spec_id;
    struct arena spec_arena;
    JobSpec *spec;
};

static void scan_done(struct scan *scan)
{
    query_done(&scan->jobs);
    query_done(&scan->steps);
    arena_done(&scan->spec_arena);
}

/* A list has no fixed length, so it goes into the statement's text. Only numbers do. */
static void add_list(struct buf *sql, const uint32_t *numbers, size_t count)
{
    buf_puts(sql, "(");
    for (size_t i = 0; i < count; i++)
        buf_printf(sql, "%s%u", i ? "," : "", numbers[i]);
    buf_puts(sql, ")");
}

/* The database narrows the search by what has a column; is_wanted() does the rest. */
static void add_select(struct buf *sql, const char *table, const char *attempt, const JobFilter *filter)
{
    SCOPED(numbers, ids);
    for (size_t i = 0; i < filter->n_jobs; i++)
        VEC_PUSH(&ids, filter->jobs[i]->id);
    buf_printf(sql,
               "SELECT runs.id AS id, spec_id, runs.record AS job, specs.record AS spec, %s AS attempt"
               " FROM %s AS runs LEFT JOIN specs ON specs.id = spec_id WHERE ",
               attempt, table);
    if (ids.count) {
        /* The plus keeps the database from the index of ends, since ids narrow it far more. */
        buf_puts(sql, "+end_time >= :since AND (runs.id IN ");
        add_list(sql, ids.items, ids.count);
        buf_puts(sql, " OR array_id IS NOT NULL AND array_id IN ");
        add_list(sql, ids.items, ids.count);
        buf_puts(sql, ")");
    } else {
        buf_puts(sql, "end_time >= :since");
    }
    if (filter->n_uids) {
        buf_puts(sql, " AND uid IN ");
        add_list(sql, filter->uids, filter->n_uids);
    }
}

static bool was_in_state(const struct history_search *search, const Job *job, JobState state)
{
    if (state == JOB_STATE__PENDING) {
        int64_t left_queue = job->start_time ? job->start_time : job->end_time;
        return job->submit_time <= search->until && (!left_queue || left_queue > search->since);
    }
    if (state == JOB_STATE__RUNNING) {
        bool had_started = job->start_time && job->start_time <= search->until;
        return had_started && (!job->end_time || job->end_time > search->since);
    }
    return job->state == state && job->end_time <= search->until;
}

static bool was_in_a_wanted_state(const struct scan *scan, const Job *job)
{
    for (size_t i = 0; i < scan->filter->n_states; i++)
        if (was_in_state(scan->search, job, scan->filter->states[i]))
            return true;
    return !scan->filter->n_states;
}

static bool has_a_wanted_id(const JobFilter *filter, const Job *job)
{
    for (size_t i = 0; i < filter->n_jobs; i++)
        if (job_ref_matches(filter->jobs[i], job))
            return true;
    return !filter->n_jobs;
}

static bool is_wanted(const struct scan *scan, const Job *job)
{
    if (job->submit_time > scan->search->until)
        return false;
    if (!has_a_wanted_id(scan->filter, job) || !was_in_a_wanted_state(scan, job))
        return false;
    return filter_matches(scan->filter, job, scan->spec);
}

static void read_steps(struct scan *scan, const Job *job, struct arena *arena, struct history_records *steps)
{
    query_begin(&scan->steps, store_history_reader(scan->history->store),
                "SELECT record FROM steps WHERE job_id = :job_id AND attempt = :attempt ORDER BY id",
                DB_VALUES(db_number("job_id", job->id), db_number("attempt", job->attempt)));
    while (query_next(&scan->steps)) {
        Step *step = query_record(&scan->steps, "record", &step__descriptor, arena);
        if (step)
            VEC_PUSH(steps, step);
        else
            VEC_PUSH(&scan->history->damaged_jobs, job->id);
    }
}

static void visit_row(struct scan *scan)
{
    SCOPED(arena, arena);
    SCOPED(history_records, steps);
    int64_t spec_id = query_number(&scan->jobs, "spec_id");
    if (spec_id != scan->spec_id || !scan->spec) {
        arena_done(&scan->spec_arena);
        scan->spec = salvage_read_spec(&scan->jobs, &scan->spec_arena);
        scan->spec_id = spec_id;
    }
    Job *job = salvage_read_job(&scan->jobs, &arena);
    if (!job || !scan->spec) {
        VEC_PUSH(&scan->history->damaged_jobs, (uint32_t)query_number(&scan->jobs, "id"));
        return;
    }
    if (!is_wanted(scan, job))
        return;
    if (scan->search->with_steps && job->start_time)
        read_steps(scan, job, &arena, &steps);
    if (scan->steps.failed)
        return;
    JobInfo info = JOB_INFO__INIT;
    info.job = job;
    info.spec = scan->spec;
    RECORD_BORROW(&info, steps, &steps);
    scan->visit(scan->context, &info, spec_id);
}

static const JobFilter *filter_of(const struct history_search *search)
{
    static const JobFilter everything = JOB_FILTER__INIT;
    return search->filter ? search->filter : &everything;
}

bool history_each_job(struct history *history, const struct history_search *search, history_visit *visit, void *context,
                      struct error *err)
{
    SCOPED(buf, sql);
    SCOPED(scan, scan);
    scan = (struct scan){
        .history = history, .search = search, .filter = filter_of(search), .visit = visit, .context = context};
    add_select(&sql, "jobs", AFTER_ANY_ATTEMPT, scan.filter);
    if (search->with_earlier_attempts) {
        buf_puts(&sql, " UNION ALL ");
        add_select(&sql, "attempts", "attempt", scan.filter);
        buf_puts(&sql, " ORDER BY id, attempt");
    } else {
        buf_puts(&sql, " ORDER BY +runs.id"); /* or SQLite would walk the whole table to be spared the sorting */
    }
    query_begin_once(&scan.jobs, store_history_reader(history->store), sql.data,
                     DB_VALUES(db_number("since", search->since)));
    while (!scan.steps.failed && query_next(&scan.jobs))
        visit_row(&scan);
    if (scan.jobs.failed || scan.steps.failed)
        return refuse(history, err);
    return true;
}

bool history_each_purged_job(struct history *history, const struct history_search *search, history_visit *visit,
                             void *context, struct error *err)
{
    SCOPED(query, query);
    const JobFilter *filter = filter_of(search);
    if (filter->n_jobs || filter->n_states)
        return true;
    query_begin(&query, store_history_reader(history->store),
                "SELECT record FROM purged_runs WHERE end_time >= :since AND submit_time <= :until",
                DB_VALUES(db_number("since", search->since), db_number("until", search->until)));
    while (query_next(&query)) {
        SCOPED(arena, arena);
        const PurgedRuns *list = query_record(&query, "record", &purged_runs__descriptor, &arena);
        if (!list)
            history->damaged_others++;
        for (size_t i = 0; list && i < list->n_runs; i++) {
            const JobInfo *run = list->runs[i];
            if (!run->job || !run->spec)
                history->damaged_others++;
            else if (filter_matches(filter, run->job, run->spec))
                visit(context, run, 0);
        }
    }
    if (query.failed)
        return refuse(history, err);
    return true;
}

void history_records_done(struct history_records *records)
{
    VEC_FREE(records);
}

static bool read_records(struct history *history, struct query *query, const ProtobufCMessageDescriptor *type,
                         struct arena *arena, struct history_records *records, struct error *err)
{
    while (query_next(query)) {
        void *record = query_record(query, "record", type, arena);
        if (record)
            VEC_PUSH(records, record);
        else
            history->damaged_others++;
    }
    if (query->failed)
        return refuse(history, err);
    return true;
}

bool history_read_outages(struct history *history, int64_t since, int64_t until, struct arena *arena,
                          struct history_records *outages, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store_history_reader(history->store),
                "SELECT record FROM outages WHERE end_time >= :since AND start_time < :until ORDER BY node, start_time",
                DB_VALUES(db_number("since", since), db_number("until", until)));
    return read_records(history, &query, &outage__descriptor, arena, outages, err);
}

bool history_read_capacities(struct history *history, int64_t since, int64_t until, struct arena *arena,
                             struct history_records *capacities, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store_history_reader(history->store),
                "SELECT record FROM capacities WHERE end_time >= :since AND start_time < :until",
                DB_VALUES(db_number("since", since), db_number("until", until)));
    return read_records(history, &query, &capacity__descriptor, arena, capacities, err);
}

bool history_read_beginning(struct history *history, int64_t *time, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(query, query);
    struct db *db = store_history_reader(history->store);
    *time = NEVER;
    query_begin(&query, db, "SELECT id, record AS job FROM jobs ORDER BY id LIMIT 1", DB_NO_VALUES);
    const Job *first = query_next(&query) ? salvage_read_job(&query, &arena) : NULL;
    if (first)
        *time = first->submit_time;
    query_begin(&query, db, "SELECT submit_time FROM purged_runs ORDER BY submit_time LIMIT 1", DB_NO_VALUES);
    if (query_next(&query))
        *time = MIN(*time, query_number(&query, "submit_time"));
    if (query.failed)
        return refuse(history, err);
    return true;
}
