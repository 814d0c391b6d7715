/* Going through past jobs, and answering sacct. */
#include "lib/model/filter.h"
#include "lib/store/internal.h"
#include "lib/wire/job_list.h"

struct search {
    const ListHistory *request;
    const JobFilter *filter;
    int64_t until;
    struct db *db;
    struct query steps;
    void (*visit)(void *context, const JobInfo *info, int64_t spec_id);
    void *context;
    struct arena spec_arena;
    JobSpec *spec;
    int64_t spec_id;
};

static void search_done(struct search *search)
{
    query_done(&search->steps);
    arena_done(&search->spec_arena);
}

/* Only numbers go into the text. */
static void add_numbers(struct buf *sql, const uint32_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buf_printf(sql, "%s%u", i ? "," : "", numbers[i]);
}

static void add_source(struct buf *sql, const char *table, const char *attempt, const JobFilter *filter)
{
    SCOPED(numbers, ids);
    buf_printf(sql,
               "SELECT t.record, specs.record, spec_id, t.id AS id, %s AS attempt FROM %s AS t"
               " LEFT JOIN specs ON specs.id = spec_id WHERE %send_time >= ?3",
               attempt, table, filter->n_jobs ? "+" : "");
    for (size_t i = 0; i < filter->n_jobs; i++)
        VEC_PUSH(&ids, filter->jobs[i]->id);
    if (ids.count) {
        buf_puts(sql, " AND (t.id IN (");
        add_numbers(sql, ids.items, ids.count);
        buf_puts(sql, ") OR array_id IS NOT NULL AND array_id IN (");
        add_numbers(sql, ids.items, ids.count);
        buf_puts(sql, "))");
    }
    if (filter->n_uids) {
        buf_puts(sql, " AND uid IN (");
        add_numbers(sql, filter->uids, filter->n_uids);
        buf_puts(sql, ")");
    }
}

/* Whether the job was in the state at some time in the window. */
static bool was_in_state(const struct search *search, const Job *job, JobState state)
{
    int64_t since = search->request->since, left_queue = job->start_time ? job->start_time : job->end_time;
    if (state == JOB_STATE__PENDING)
        return job->submit_time <= search->until && (!left_queue || left_queue > since);
    if (state == JOB_STATE__RUNNING)
        return job->start_time && job->start_time <= search->until && (!job->end_time || job->end_time > since);
    return job->state == state && job->end_time <= search->until;
}

static bool is_wanted(const struct search *search, const Job *job)
{
    const JobFilter *filter = search->filter;
    bool named = !filter->n_jobs, in_state = !filter->n_states;
    for (size_t i = 0; i < filter->n_jobs && !named; i++)
        named = job_ref_matches(filter->jobs[i], job);
    for (size_t i = 0; i < filter->n_states && !in_state; i++)
        in_state = was_in_state(search, job, filter->states[i]);
    return named && in_state && job->submit_time <= search->until && filter_matches(filter, job, search->spec);
}

static bool add_job(struct search *search, Job *job, struct arena *arena)
{
    VEC(Step *) steps = {0};
    struct query *query = &search->steps;
    if (search->request->steps && job->start_time) {
        query_begin(query, search->db, "SELECT record FROM steps WHERE job_id = ?3 AND attempt = ?4 ORDER BY id",
                    NUMBERS(job->id, job->attempt));
        for (Step *step; query_next(query) && (step = query_record(query, 0, &step__descriptor, arena));)
            VEC_PUSH(&steps, step);
    }
    JobInfo info = JOB_INFO__INIT;
    info.job = job;
    info.spec = search->spec;
    RECORD_BORROW(&info, steps, &steps);
    search->visit(search->context, &info, search->spec_id);
    VEC_FREE(&steps);
    return !query->failed;
}

static bool visit_row(struct search *search, struct query *jobs)
{
    SCOPED(arena, arena);
    int64_t spec_id = query_number(jobs, 2);
    if (spec_id != search->spec_id || !search->spec) {
        arena_done(&search->spec_arena);
        search->spec = query_record(jobs, 1, &job_spec__descriptor, &search->spec_arena);
        search->spec_id = spec_id;
    }
    Job *job = query_record(jobs, 0, &job__descriptor, &arena);
    return job && search->spec && (!is_wanted(search, job) || add_job(search, job, &arena));
}

bool history_each(struct store *store, const ListHistory *query,
                  void (*visit)(void *context, const JobInfo *info, int64_t spec_id), void *context, struct error *err)
{
    static const JobFilter everything = JOB_FILTER__INIT;
    SCOPED(buf, sql);
    SCOPED(query, jobs);
    SCOPED(search, search);
    search.request = query;
    search.filter = query->filter ? query->filter : &everything;
    search.until = query->until ? query->until : INT64_MAX; /* since the clock may have been set back */
    search.db = store->historian;
    search.visit = visit;
    search.context = context;

    add_source(&sql, "jobs", "4294967296", search.filter);
    if (query->all_attempts) {
        buf_puts(&sql, " UNION ALL ");
        add_source(&sql, "attempts", "attempt", search.filter);
    }
    buf_puts(&sql, query->all_attempts ? " ORDER BY id, attempt" : " ORDER BY +t.id");
    query_begin_once(&jobs, search.db, sql.data, NUMBERS(query->since));
    while (query_next(&jobs) && visit_row(&search, &jobs))
        continue;
    return !(jobs.failed || search.steps.failed) || FAIL(err, "cannot read the history: %s", search.db->trouble);
}

static void list_job(void *list, const JobInfo *info, int64_t spec_id)
{
    job_list_add(list, info->job, info->spec, spec_id, info->steps, info->n_steps);
}

void store_answer_history(struct store *store, const ListHistory *query, const char *cluster, struct buf *frames)
{
    SCOPED(job_list, list);
    struct error err;
    list = (struct job_list){.frames = frames, .cluster = cluster, .reader = query->reader, query->reads_all};
    if (history_each(store, query, list_job, &list, &err))
        job_list_end(&list);
    else
        frame_put_failure(frames, &err);
}
