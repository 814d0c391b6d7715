#include "lib/store/history.h"

#include "lib/model/filter.h"
#include "lib/store/batch.h"
#include "lib/store/history_page.h"
#include "lib/store/salvage.h"
#include "lib/store/transactions.h"

/* Sorts a job's latest attempt after those in the table of earlier ones. */
#define AFTER_ANY_ATTEMPT "4294967296"

/* A page of large jobs ends early, but has at least one. */
enum { PAGE_BYTES = 1 << 20, PAGE_STEPS = 4096 };

void history_done(struct history *history)
{
    numbers_done(&history->damaged_jobs);
}

static struct db *db_of(const struct history *history)
{
    return store_history_reader(history->store, history->lane);
}

static bool refuse(const struct history *history, struct error *err)
{
    return FAIL(err, "cannot read the history: %s", db_trouble(db_of(history)));
}

bool history_freeze(struct history *history, struct error *err)
{
    return db_begin_snapshot(db_of(history)) || refuse(history, err);
}

void history_thaw(struct history *history)
{
    db_end_snapshot(db_of(history));
}

/* An attempt of a job that is wanted. */
struct found_run {
    Job *job;
    JobSpec *spec;
    int64_t spec_id;
    struct history_records steps;
};

/* One call of history_read_page(). */
struct scan {
    struct history *history;
    const struct history_search *search;
    const JobFilter *filter;
    struct history_page page;
    struct query query;
    struct arena arena;
    VEC(struct found_run) runs; /* in order */
    struct numbers damaged;
    /* Of the previous row. */
    int64_t spec_id;
    JobSpec *spec;
};

static void scan_done(struct scan *scan)
{
    history_page_done(&scan->page);
    query_done(&scan->query);
    arena_done(&scan->arena);
    VEC_EACH (run, &scan->runs)
        history_records_done(&run->steps);
    VEC_FREE(&scan->runs);
    numbers_done(&scan->damaged);
}

/* The database narrows the search by what has a column; is_wanted() does the rest. The pluses keep it from the other
 * indexes, since the page's ids narrow it far more. */
static void add_select(struct buf *sql, const struct scan *scan, const char *table, const char *attempt, bool by_span)
{
    buf_printf(sql,
               "SELECT runs.id AS id, spec_id, runs.record AS job, specs.record AS spec, %s AS attempt"
               " FROM %s AS runs LEFT JOIN specs ON specs.id = spec_id WHERE +end_time >= :since AND runs.id ",
               attempt, table);
    buf_puts(sql, by_span ? "BETWEEN :first_id AND :last_id" : "IN ");
    if (!by_span)
        sql_add_list(sql, scan->page.ids.items, scan->page.ids.count);
    if (scan->filter->n_uids) {
        buf_puts(sql, " AND +uid IN ");
        sql_add_list(sql, scan->filter->uids, scan->filter->n_uids);
    }
}

static bool was_in_state(const struct history_search *search, const Job *job, JobState state)
{
    if (state == JOB_STATE__PENDING) {
        int64_t left_queue = job->start_time ? job->start_time : job->end_time;
        /* As in Slurm, a job that is held or waits for another is not counted yet. */
        bool was_eligible = job->start_time || (job->eligible_time && job->eligible_time <= search->until);
        return was_eligible && job->submit_time <= search->until && (!left_queue || left_queue > search->since);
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
    return filter_matches_in_history(scan->filter, job, scan->spec);
}

static void take_run(struct scan *scan)
{
    int64_t spec_id = query_number(&scan->query, "spec_id");
    if (spec_id != scan->spec_id || !scan->spec) {
        scan->spec = salvage_read_spec(&scan->query, &scan->arena);
        scan->spec_id = spec_id;
    }
    Job *job = salvage_read_job(&scan->query, &scan->arena);
    if (!job || !scan->spec) {
        VEC_PUSH(&scan->damaged, (uint32_t)query_number(&scan->query, "id"));
        return;
    }
    if (!is_wanted(scan, job))
        return;
    if (scan->search->one_for_each_job && scan->runs.count && scan->runs.items[scan->runs.count - 1].job->id == job->id)
        scan->runs.count--;
    VEC_PUSH(&scan->runs, (struct found_run){.job = job, .spec = scan->spec, .spec_id = spec_id});
}

/* An earlier attempt goes by its own end, which is later than its job's if the clock was set back between them. */
static void read_runs(struct scan *scan)
{
    SCOPED(buf, sql);
    struct history_page *page = &scan->page;
    bool has_no_gaps = page->ids.count == (size_t)page->last_id - page->first_id + 1;
    add_select(&sql, scan, "jobs", AFTER_ANY_ATTEMPT, has_no_gaps);
    if (scan->search->with_earlier_attempts) {
        buf_puts(&sql, " UNION ALL ");
        add_select(&sql, scan, "attempts", "attempt", !scan->filter->n_jobs);
        buf_puts(&sql, " ORDER BY id, attempt");
    } else {
        buf_puts(&sql, " ORDER BY runs.id");
    }
    query_begin_once(&scan->query, db_of(scan->history), sql.data,
                     DB_VALUES(db_number("since", scan->search->since), db_number("first_id", page->first_id),
                               db_number("last_id", page->last_id)));
    for (uint32_t previous_id = 0; query_next(&scan->query);) {
        uint32_t id = (uint32_t)query_number(&scan->query, "id");
        if (id != previous_id && scan->arena.total > PAGE_BYTES) {
            history_page_cut(page, previous_id);
            return;
        }
        take_run(scan);
        previous_id = id;
    }
}

/* Steps come in the order of the runs, so `*at` only goes forward. */
static void take_step(struct scan *scan, uint32_t job_id, size_t *at)
{
    uint32_t attempt = (uint32_t)query_number(&scan->query, "attempt");
    while (scan->runs.items[*at].job->id < job_id)
        ++*at;
    for (size_t i = *at; i < scan->runs.count && scan->runs.items[i].job->id == job_id; i++) {
        struct found_run *run = &scan->runs.items[i];
        if (run->job->attempt != attempt || !run->job->start_time)
            continue;
        Step *step = query_record(&scan->query, "record", &step__descriptor, &scan->arena);
        if (step)
            VEC_PUSH(&run->steps, step);
        else
            VEC_PUSH(&scan->damaged, job_id);
    }
}

/* Returns the job whose steps were cut short by the limit, or 0. */
static uint32_t read_steps_of(struct scan *scan, const uint32_t *ids, size_t count, int64_t limit)
{
    SCOPED(buf, sql);
    size_t at = 0;
    buf_puts(&sql, "SELECT job_id, attempt, record FROM steps WHERE job_id IN ");
    sql_add_list(&sql, ids, count);
    buf_puts(&sql, " ORDER BY job_id, attempt, id LIMIT :count");
    query_begin_once(&scan->query, db_of(scan->history), sql.data, DB_VALUES(db_number("count", limit)));
    for (int64_t rows = 1; query_next(&scan->query); rows++) {
        uint32_t job_id = (uint32_t)query_number(&scan->query, "job_id");
        if (rows == limit)
            return job_id;
        take_step(scan, job_id, &at);
    }
    return 0;
}

/* In one query, which spares PostgreSQL a round trip for each job. */
static void read_steps(struct scan *scan)
{
    SCOPED(numbers, ids);
    VEC_EACH (run, &scan->runs)
        if (run->job->start_time)
            VEC_PUSH(&ids, run->job->id);
    uint32_t cut_id = ids.count ? read_steps_of(scan, ids.items, ids.count, PAGE_STEPS) : 0;
    if (!cut_id)
        return;
    if (cut_id != ids.items[0]) {
        history_page_cut(&scan->page, cut_id - 1);
        return;
    }
    history_page_cut(&scan->page, cut_id);
    VEC_EACH (run, &scan->runs)
        run->steps.count = 0;
    read_steps_of(scan, &cut_id, 1, INT64_MAX);
}

static const JobFilter *filter_of(const struct history_search *search)
{
    static const JobFilter everything = JOB_FILTER__INIT;
    return search->filter ? search->filter : &everything;
}

bool history_read_page(struct history *history, const struct history_search *search, uint32_t *from_id,
                       history_visit *visit, void *context, struct error *err)
{
    SCOPED(scan, scan);
    scan = (struct scan){.history = history, .search = search, .filter = filter_of(search), .page.first_id = *from_id};
    history_page_choose(&scan.page, &scan.query, db_of(history), scan.filter, search->since);
    uint32_t last_id = search->last_id ? search->last_id : NO_LATER_PAGE;
    history_page_cut(&scan.page, last_id);
    read_runs(&scan);
    if (search->with_steps)
        read_steps(&scan);
    if (scan.query.failed)
        return refuse(history, err);
    VEC_EACH (id, &scan.damaged)
        if (*id <= scan.page.last_id)
            VEC_PUSH(&history->damaged_jobs, *id);
    VEC_EACH (run, &scan.runs) {
        JobInfo info = JOB_INFO__INIT;
        info.job = run->job;
        info.spec = run->spec;
        RECORD_BORROW(&info, steps, &run->steps);
        if (run->job->id <= scan.page.last_id)
            visit(context, &info, run->spec_id);
    }
    *from_id = scan.page.last_id == last_id ? 0 : scan.page.last_id + 1;
    return true;
}

bool history_find_last_id(struct history *history, uint32_t *id, struct error *err)
{
    SCOPED(query, query);
    *id = (uint32_t)query_one_number(&query, db_of(history), "SELECT max(id) FROM jobs", DB_NO_VALUES);
    return !query.failed || refuse(history, err);
}

bool history_find_latest(struct history *history, uint32_t uid, uint32_t *id, struct error *err)
{
    SCOPED(query, query);
    *id = (uint32_t)query_one_number(
        &query, db_of(history), "SELECT coalesce(array_id, id) FROM jobs WHERE uid = :uid ORDER BY id DESC LIMIT 1",
        DB_VALUES(db_number("uid", uid)));
    return !query.failed || refuse(history, err);
}

bool history_read_purged_page(struct history *history, const struct history_search *search, int64_t *place,
                              history_visit *visit, void *context, struct error *err)
{
    SCOPED(query, query);
    SCOPED(arena, arena);
    const JobFilter *filter = filter_of(search);
    int64_t after_id = *place;
    *place = 0;
    if (filter->n_jobs || filter->n_states)
        return true;
    query_begin(&query, db_of(history),
                "SELECT id, record FROM purged_runs WHERE id > :after_id AND end_time >= :since"
                " AND submit_time <= :until ORDER BY id LIMIT 1",
                DB_VALUES(db_number("after_id", after_id), db_number("since", search->since),
                          db_number("until", search->until)));
    if (!query_next(&query))
        return !query.failed || refuse(history, err);
    *place = query_number(&query, "id");
    const PurgedRuns *list = query_record(&query, "record", &purged_runs__descriptor, &arena);
    if (!list)
        history->damaged_others++;
    for (size_t i = 0; list && i < list->n_runs; i++) {
        const JobInfo *run = list->runs[i];
        if (!run->job || !run->spec)
            history->damaged_others++;
        else if (filter_matches_in_history(filter, run->job, run->spec))
            visit(context, run, 0);
    }
    return true;
}

/* The last row's id may be given out again once that row has grown too old, but not to one with the same end. */
bool history_read_purge_mark(struct history *history, struct purge_mark *mark, struct error *err)
{
    SCOPED(query, query);
    *mark = (struct purge_mark){0};
    query_begin(&query, db_of(history), "SELECT id, end_time FROM purged_runs ORDER BY id DESC LIMIT 1", DB_NO_VALUES);
    if (query_next(&query))
        *mark = (struct purge_mark){.id = query_number(&query, "id"), .end_time = query_number(&query, "end_time")};
    return !query.failed || refuse(history, err);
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
    query_begin(&query, db_of(history),
                "SELECT record FROM outages WHERE end_time >= :since AND start_time < :until ORDER BY node, start_time",
                DB_VALUES(db_number("since", since), db_number("until", until)));
    return read_records(history, &query, &outage__descriptor, arena, outages, err);
}

bool history_read_capacities(struct history *history, int64_t since, int64_t until, struct arena *arena,
                             struct history_records *capacities, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, db_of(history),
                "SELECT record FROM capacities WHERE end_time >= :since AND start_time < :until",
                DB_VALUES(db_number("since", since), db_number("until", until)));
    return read_records(history, &query, &capacity__descriptor, arena, capacities, err);
}

bool history_read_beginning(struct history *history, int64_t *time, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(query, query);
    struct db *db = db_of(history);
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

bool history_read_transactions(struct history *history, uint32_t after, struct arena *arena, Transactions *page,
                               struct error *err)
{
    enum { PAGE = 500 };
    SCOPED(query, query);
    page->list = ARENA_NEW(arena, Transaction *, PAGE);
    transactions_find(&query, db_of(history), after, PAGE, arena);
    while (query_next(&query)) {
        Transaction *transaction = query_record(&query, "record", &transaction__descriptor, arena);
        page->last_id = transaction_id_of_row(&query);
        if (transaction)
            page->list[page->n_list++] = transaction;
    }
    return !query.failed || refuse(history, err);
}

bool history_read_kept(struct history *history, uint32_t id, enum kept_part part, struct arena *arena,
                       struct kept_text *kept, struct error *err)
{
    SCOPED(query, query);
    *kept = (struct kept_text){0};
    query_begin(&query, db_of(history),
                "SELECT uid, payloads.record AS record FROM jobs, payloads WHERE jobs.id = :id AND payloads.id = :key",
                DB_VALUES(db_number("id", id), db_number("key", kept_key(part, id))));
    if (!query_next(&query))
        return !query.failed || refuse(history, err);
    kept->uid = (uint32_t)query_number(&query, "uid");
    const Payload *payload = query_record(&query, "record", &payload__descriptor, arena);
    if (payload)
        kept->text = kept_part_of(payload, part);
    else
        VEC_PUSH(&history->damaged_jobs, id);
    return true;
}
