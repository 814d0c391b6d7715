/* Purging. A submission goes whole or not at all, and only with what is its own: a spec stays for as long as any job
 * has it. What the jobs used is kept, without their names, commands and paths, so that reports do not change. */
#include "lib/store/internal.h"

/* Few enough that a piece holds up neither the event loop nor a disk that is nearly full. */
enum { JOBS_IN_A_PIECE = 500 };

struct id_range {
    uint32_t first, last;
};

struct id_ranges {
    struct id_range *items;
    size_t count, capacity;
};

struct piece {
    struct query query;
    struct db *db;
    struct batch *batch;
    struct id_ranges jobs, steps; /* that are to go */
    VEC(int64_t) spec_ids;

    /* A JobList of the runs that have been read and are not in the batch yet. */
    struct buf runs;
    size_t run_count;
    int64_t first_submit, last_end;
};

static void piece_done(struct piece *piece)
{
    query_done(&piece->query);
    VEC_FREE(&piece->jobs);
    VEC_FREE(&piece->steps);
    VEC_FREE(&piece->spec_ids);
    buf_done(&piece->runs);
}

/* 0 for no row, and for NULL. */
static uint32_t ask_id(struct piece *piece, const char *sql, const struct values *values)
{
    query_begin(&piece->query, piece->db, sql, values);
    return query_next(&piece->query) ? (uint32_t)query_number(&piece->query, 0) : 0;
}

static void begin(struct piece *piece, struct purge *purge)
{
    int64_t before = MAX(purge->before[PURGE_JOBS], purge->before[PURGE_STEPS]);
    if (purge->before[PURGE_JOBS])
        purge->next_id = ask_id(piece, "SELECT min(id) FROM jobs", NULL);
    else
        purge->next_id = ask_id(piece, "SELECT min(job_id) FROM steps", NULL);
    purge->last_id =
        purge->next_id ? ask_id(piece, "SELECT max(+id) FROM jobs WHERE end_time < ?3", NUMBERS(before)) : 0;
    purge->has_begun = true;
}

/* The piece ends with a whole array. */
static uint32_t find_end(struct piece *piece, const struct purge *purge)
{
    uint32_t last =
        ask_id(piece, "SELECT max(id) FROM (SELECT id FROM jobs WHERE id >= ?3 ORDER BY id LIMIT ?4) AS next",
               NUMBERS(purge->next_id, JOBS_IN_A_PIECE));
    uint32_t last_task = ask_id(
        piece, "SELECT max(id) FROM jobs WHERE array_id = (SELECT array_id FROM jobs WHERE id = ?3)", NUMBERS(last));
    return last ? MAX(last, last_task) : purge->last_id;
}

static void add_range(struct id_ranges *ranges, struct id_range range)
{
    if (ranges->count && ranges->items[ranges->count - 1].last + 1 == range.first)
        ranges->items[ranges->count - 1].last = range.last;
    else
        VEC_PUSH(ranges, range);
}

static void choose(struct piece *piece, const struct purge *purge, const struct purge_terms *terms, uint32_t last_id)
{
    struct query *query = &piece->query;
    query_begin(query, piece->db,
                "SELECT min(id), max(id), max(end_time) FROM jobs WHERE id BETWEEN ?3 AND ?4"
                " GROUP BY coalesce(array_id, id) ORDER BY 1",
                NUMBERS(purge->next_id, last_id));
    while (query_next(query)) {
        struct id_range submission = {(uint32_t)query_number(query, 0), (uint32_t)query_number(query, 1)};
        int64_t end_time = query_number(query, 2);
        if (terms->keeps(terms->context, submission.first))
            continue;
        if (end_time < purge->before[PURGE_JOBS])
            add_range(&piece->jobs, submission);
        if (end_time < MAX(purge->before[PURGE_JOBS], purge->before[PURGE_STEPS]))
            add_range(&piece->steps, submission);
    }
}

static void put_runs(struct piece *piece)
{
    if (piece->run_count)
        batch_add(piece->batch, PUT_PURGED_RUNS, NULL,
                  (struct values){.record = arena_copy(&piece->batch->arena, piece->runs.data, piece->runs.size),
                                  .size = piece->runs.size,
                                  .numbers = {piece->first_submit, piece->last_end}});
    buf_resize(&piece->runs, 0);
    piece->run_count = 0;
}

/* Only what the reports add up or select by. */
static void keep_run(struct piece *piece, const Job *job, const JobSpec *spec)
{
    Job run = JOB__INIT;
    run.submit_time = job->submit_time;
    run.eligible_time = job->eligible_time;
    run.start_time = job->start_time;
    run.end_time = job->end_time;
    run.suspended_s = job->suspended_s;
    run.state = job->state;
    run.partition = job->partition;
    run.node_allocs = job->node_allocs;
    run.n_node_allocs = job->n_node_allocs;
    run.asked_cpus = job->asked_cpus;
    run.asked_gpus = job->asked_gpus;
    run.asked_mem_mb = job->asked_mem_mb;
    run.billing = job->billing;

    JobSpec owner = JOB_SPEC__INIT;
    owner.uid = spec->uid;
    owner.gid = spec->gid;
    owner.user = spec->user;
    owner.name = "(purged)";
    owner.account = spec->account;
    owner.qos = spec->qos;
    owner.partition = spec->partition;
    owner.reservation = spec->reservation;
    owner.wckey = spec->wckey;
    owner.licenses = spec->licenses;

    JobInfo info = JOB_INFO__INIT;
    JobList one = JOB_LIST__INIT;
    info.job = &run;
    info.spec = &owner;
    one.jobs = (JobInfo *[]){&info};
    one.n_jobs = 1;
    record_pack(&piece->runs, &one); /* packed lists, joined, read as one */
    piece->first_submit = piece->run_count ? MIN(piece->first_submit, job->submit_time) : job->submit_time;
    piece->last_end = piece->run_count ? MAX(piece->last_end, job->end_time) : job->end_time;
    if (++piece->run_count == JOBS_IN_A_PIECE)
        put_runs(piece);
}

static void read_runs(struct piece *piece, const struct purge *purge, struct id_range range)
{
    struct query *query = &piece->query;
    query_begin(query, piece->db,
                "SELECT runs.record, specs.record, spec_id FROM"
                " (SELECT record, spec_id FROM jobs WHERE id BETWEEN ?3 AND ?4 UNION ALL"
                "  SELECT record, spec_id FROM attempts WHERE id BETWEEN ?3 AND ?4) AS runs"
                " JOIN specs ON specs.id = spec_id",
                NUMBERS(range.first, range.last));
    while (query_next(query)) {
        SCOPED(arena, arena);
        const Job *job = query_record(query, 0, &job__descriptor, &arena);
        const JobSpec *spec = query_record(query, 1, &job_spec__descriptor, &arena);
        int64_t spec_id = query_number(query, 2);
        if (job && spec && job->end_time >= purge->before[PURGE_USAGE])
            keep_run(piece, job, spec);
        if (!piece->spec_ids.count || piece->spec_ids.items[piece->spec_ids.count - 1] != spec_id)
            VEC_PUSH(&piece->spec_ids, spec_id);
    }
}

static void add_deletions(struct piece *piece, const struct purge_terms *terms)
{
    struct batch *batch = piece->batch;
    if (piece->jobs.count)
        batch_add(batch, PUT_COUNTER, NULL, (struct values){.name = LAST_JOB_ID, .numbers = {terms->last_job_id}});
    VEC_EACH (range, &piece->steps)
        batch_add(batch, DROP_STEPS, NULL, (struct values){.numbers = {range->first, range->last}});
    VEC_EACH (range, &piece->jobs) {
        batch_add(batch, DROP_ATTEMPTS, NULL, (struct values){.numbers = {range->first, range->last}});
        batch_add(batch, DROP_JOBS, NULL, (struct values){.numbers = {range->first, range->last}});
    }
    VEC_EACH (id, &piece->spec_ids)
        batch_add(batch, DROP_SPEC_IF_UNUSED, NULL, (struct values){.numbers = {*id}});
}

/* Their spans stay for as long as other use does, or the time would count as idle. */
static void purge_outages(struct piece *piece, const struct purge *purge, enum purge_kind kind)
{
    struct query *query = &piece->query;
    int64_t before = purge->before[kind], planned = kind == PURGE_RESERVATIONS;
    if (!before)
        return;
    query_begin(query, piece->db, "SELECT record FROM outages WHERE end_time < ?3 AND planned = ?4",
                NUMBERS(before, planned));
    while (query_next(query)) {
        SCOPED(arena, arena);
        Outage *outage = query_record(query, 0, &outage__descriptor, &arena);
        if (!outage || outage->purged)
            continue;
        outage->purged = true;
        outage->reason = outage->user = "";
        batch_put_outage(piece->batch, outage);
    }
    batch_add(piece->batch, DROP_OLD_OUTAGES, NULL,
              (struct values){.numbers = {MIN(before, purge->before[PURGE_USAGE]), planned}});
}

static void finish(struct piece *piece, struct purge *purge)
{
    const int64_t *before = purge->before;
    struct batch *batch = piece->batch;
    if (before[PURGE_JOBS]) /* such as those that an update has replaced */
        batch_add(batch, DROP_UNUSED_SPECS, NULL, (struct values){0});
    purge_outages(piece, purge, PURGE_EVENTS);
    purge_outages(piece, purge, PURGE_RESERVATIONS);
    if (before[PURGE_USAGE]) {
        batch_add(batch, DROP_OLD_PURGED_RUNS, NULL, (struct values){.numbers = {before[PURGE_USAGE]}});
        batch_add(batch, DROP_OLD_CAPACITIES, NULL, (struct values){.numbers = {before[PURGE_USAGE]}});
    }
    purge->is_over = true;
}

bool store_purge_piece(struct store *store, struct purge *purge, const struct purge_terms *terms, struct batch *batch,
                       struct error *err)
{
    SCOPED(piece, piece);
    piece.db = store->reader;
    piece.batch = batch;
    size_t changes_before = batch->changes.count;
    if (!purge->has_begun)
        begin(&piece, purge);
    if (purge->last_id && purge->next_id <= purge->last_id) {
        uint32_t last_id = find_end(&piece, purge);
        choose(&piece, purge, terms, last_id);
        VEC_EACH (range, &piece.jobs)
            read_runs(&piece, purge, *range);
        put_runs(&piece);
        add_deletions(&piece, terms);
        purge->next_id = last_id + 1;
    }
    if (!purge->last_id || purge->next_id > purge->last_id)
        finish(&piece, purge);
    if (!query_check(&piece.query, err)) {
        batch->changes.count = changes_before;
        return false;
    }
    return true;
}
