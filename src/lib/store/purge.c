#include "lib/store/purge.h"

#include <inttypes.h>

#include "lib/store/counters.h"
#include "lib/store/kept.h"
#include "lib/store/salvage.h"
#include "lib/store/schema.h"
#include "lib/store/specs.h"
#include "lib/store/transactions.h"

/* Few enough that a piece holds up neither other reads and commits nor a disk that is nearly full. */
enum { JOBS_IN_A_PIECE = 500, SPECS_IN_A_PIECE = 4000, TRANSACTIONS_IN_A_PIECE = 500 };

struct id_range {
    uint32_t first, last;
};

struct id_ranges {
    struct id_range *items;
    size_t count, capacity;
};

/* A PurgedRuns that is being written. */
struct kept_runs {
    struct buf packed;
    size_t count;
    int64_t first_submit_time, last_end_time;
};

struct piece {
    const struct purge *purge;
    const struct purge_terms *terms;
    struct db *db;
    struct batch *batch;
    struct query query;

    /* What is to go: whole jobs, parts of jobs, and those of these specs that no other job has. */
    struct id_ranges jobs, steps, scripts, environments;
    VEC(int64_t) spec_ids;
    struct kept_runs runs;
    size_t runs_taken;
    size_t damaged; /* records that have been set aside */
};

static void piece_done(struct piece *piece)
{
    query_done(&piece->query);
    VEC_FREE(&piece->jobs);
    VEC_FREE(&piece->steps);
    VEC_FREE(&piece->scripts);
    VEC_FREE(&piece->environments);
    VEC_FREE(&piece->spec_ids);
    buf_done(&piece->runs.packed);
}

/* 0 if there is none. */
static uint32_t ask_id(struct piece *piece, const char *sql, struct db_values values)
{
    return (uint32_t)query_one_number(&piece->query, piece->db, sql, values);
}

/* A job's steps, script and environment go when the job does, if not before. */
static int64_t parts_go_before(const struct purge *purge, enum purge_kind kind)
{
    return MAX(purge->before[PURGE_JOBS], purge->before[kind]);
}

/* 0 if there is none. */
static uint32_t first_with_kept(struct piece *piece, enum kept_part part)
{
    int64_t key = query_one_number(
        &piece->query, piece->db, "SELECT min(id) FROM payloads WHERE id BETWEEN :first AND :last",
        DB_VALUES(db_number("first", kept_key(part, 0)), db_number("last", kept_key(part, UINT32_MAX))));
    return key ? (uint32_t)(key - kept_key(part, 0)) : 0;
}

static uint32_t lower_id(uint32_t a, uint32_t b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

static void begin(struct piece *piece, struct purge *purge)
{
    const int64_t *before = purge->before;
    purge->has_begun = true;
    if (before[PURGE_JOBS])
        purge->next_id = ask_id(piece, "SELECT min(id) FROM jobs", DB_NO_VALUES);
    else
        purge->next_id = ask_id(piece, "SELECT min(job_id) FROM steps", DB_NO_VALUES);
    if (before[PURGE_SCRIPTS])
        purge->next_id = lower_id(purge->next_id, first_with_kept(piece, KEPT_SCRIPT));
    if (before[PURGE_ENVIRONMENTS])
        purge->next_id = lower_id(purge->next_id, first_with_kept(piece, KEPT_ENVIRONMENT));
    int64_t latest_kept = MAX(before[PURGE_SCRIPTS], before[PURGE_ENVIRONMENTS]);
    int64_t latest = MAX(parts_go_before(purge, PURGE_STEPS), latest_kept);
    /* The plus has the index of ends used, and not a walk back from the highest id. */
    if (purge->next_id)
        purge->last_id =
            ask_id(piece, "SELECT max(+id) FROM jobs WHERE end_time < :before", DB_VALUES(db_number("before", latest)));
}

static bool has_jobs_left(const struct purge *purge)
{
    return purge->last_id && purge->next_id <= purge->last_id;
}

/* The last id of the piece, which ends with a whole array. */
static uint32_t find_end(struct piece *piece)
{
    uint32_t first_id = piece->purge->next_id, limit_id = piece->terms->limit_id;
    uint32_t last_id = ask_id(
        piece,
        "SELECT max(id) FROM (SELECT id FROM jobs WHERE id BETWEEN :first_id AND :limit_id ORDER BY id LIMIT :count)"
        " AS next",
        DB_VALUES(db_number("first_id", first_id), db_number("limit_id", limit_id),
                  db_number("count", JOBS_IN_A_PIECE)));
    if (!last_id)
        return MAX(limit_id, first_id - 1);
    uint32_t last_task =
        ask_id(piece, "SELECT max(id) FROM jobs WHERE array_id = (SELECT array_id FROM jobs WHERE id = :id)",
               DB_VALUES(db_number("id", last_id)));
    return MAX(last_id, last_task);
}

static void add_range(struct id_ranges *ranges, struct id_range range)
{
    if (ranges->count && ranges->items[ranges->count - 1].last + 1 == range.first)
        ranges->items[ranges->count - 1].last = range.last;
    else
        VEC_PUSH(ranges, range);
}

static void choose_submissions(struct piece *piece, uint32_t last_id)
{
    struct query *query = &piece->query;
    query_begin(query, piece->db,
                "SELECT min(id) AS first_id, max(id) AS last_id, max(end_time) AS end_time FROM jobs"
                " WHERE id BETWEEN :first_id AND :last_id GROUP BY coalesce(array_id, id) ORDER BY first_id",
                DB_VALUES(db_number("first_id", piece->purge->next_id), db_number("last_id", last_id)));
    while (query_next(query)) {
        struct id_range submission = {
            .first = (uint32_t)query_number(query, "first_id"),
            .last = (uint32_t)query_number(query, "last_id"),
        };
        int64_t end_time = query_number(query, "end_time");
        if (numbers_has(&piece->terms->kept, submission.first))
            continue;
        if (end_time < piece->purge->before[PURGE_JOBS])
            add_range(&piece->jobs, submission);
        if (end_time < parts_go_before(piece->purge, PURGE_STEPS))
            add_range(&piece->steps, submission);
        if (end_time < parts_go_before(piece->purge, PURGE_SCRIPTS))
            add_range(&piece->scripts, submission);
        if (end_time < parts_go_before(piece->purge, PURGE_ENVIRONMENTS))
            add_range(&piece->environments, submission);
    }
}

static void put_kept_runs(struct piece *piece)
{
    struct kept_runs *runs = &piece->runs;
    if (!runs->count)
        return;
    batch_add(piece->batch,
              "INSERT INTO purged_runs (id, submit_time, end_time, record)"
              " SELECT coalesce(max(id), 0) + 1, :submit_time, :end_time, :record FROM purged_runs",
              DB_VALUES(db_number("submit_time", runs->first_submit_time), db_number("end_time", runs->last_end_time),
                        batch_bytes(piece->batch, "record", runs->packed.data, runs->packed.size)));
    buf_resize(&runs->packed, 0);
    runs->count = 0;
}

/* These two borrow only what the reports add up or select by. */
static Job strip_job(const Job *job)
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
    run.given_back = job->given_back;
    run.n_given_back = job->n_given_back;
    run.asked_cpus = job->asked_cpus;
    run.asked_gpus = job->asked_gpus;
    run.asked_gpu_parts = job->asked_gpu_parts;
    run.asked_mem_mb = job->asked_mem_mb;
    run.billing = job->billing;
    run.reservation_id = job->reservation_id;
    return run;
}

static JobSpec strip_spec(const JobSpec *spec)
{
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
    return owner;
}

static void keep_run(struct piece *piece, const Job *job, const JobSpec *spec)
{
    struct kept_runs *runs = &piece->runs;
    Job run = strip_job(job);
    JobSpec owner = strip_spec(spec);
    JobInfo info = JOB_INFO__INIT;
    info.job = &run;
    info.spec = &owner;
    PurgedRuns one = PURGED_RUNS__INIT;
    one.runs = (JobInfo *[]){&info};
    one.n_runs = 1;
    record_pack(&runs->packed, &one); /* packed lists, joined, read as one */
    if (!runs->count || job->submit_time < runs->first_submit_time)
        runs->first_submit_time = job->submit_time;
    if (!runs->count || job->end_time > runs->last_end_time)
        runs->last_end_time = job->end_time;
    if (++runs->count == JOBS_IN_A_PIECE)
        put_kept_runs(piece);
}

/* What the run used cannot be counted. Its record is kept, whichever of the two is damaged. */
static void set_run_aside(struct piece *piece, bool with_spec)
{
    SCOPED(arena, arena);
    const struct query *row = &piece->query;
    int64_t id = query_number(row, "id");
    if (query_number(row, "is_latest"))
        salvage_set_aside(piece->batch, row, "job", "jobs", arena_printf(&arena, "%" PRId64, id));
    else
        salvage_set_aside(piece->batch, row, "job", "attempts",
                          arena_printf(&arena, "%" PRId64 "/%" PRId64, id, query_number(row, "attempt")));
    if (with_spec)
        salvage_set_aside(piece->batch, row, "spec", "specs",
                          arena_printf(&arena, "%" PRId64, query_number(row, "spec_id")));
    piece->damaged++;
}

/* Those that the query lists, which are about to go. */
static void take_runs(struct piece *piece)
{
    struct query *query = &piece->query;
    while (query_next(query)) {
        SCOPED(arena, arena);
        const Job *job = salvage_read_job(query, &arena);
        const JobSpec *spec = salvage_read_spec(query, &arena);
        int64_t spec_id = query_number(query, "spec_id");
        piece->runs_taken++;
        bool has_new_spec = !piece->spec_ids.count || piece->spec_ids.items[piece->spec_ids.count - 1] != spec_id;
        if (has_new_spec)
            VEC_PUSH(&piece->spec_ids, spec_id);
        if (!job || !spec)
            set_run_aside(piece, !spec && has_new_spec);
        else if (job->end_time >= piece->purge->before[PURGE_USAGE])
            keep_run(piece, job, spec);
    }
}

static void read_runs(struct piece *piece, struct id_range range)
{
    struct query *query = &piece->query;
    query_begin(query, piece->db,
                "SELECT runs.id AS id, attempt, is_latest, spec_id, runs.record AS job, specs.record AS spec FROM"
                " (SELECT id, 0 AS attempt, 1 AS is_latest, spec_id, record FROM jobs"
                "  WHERE id BETWEEN :first_id AND :last_id UNION ALL"
                "  SELECT id, attempt, 0 AS is_latest, spec_id, record FROM attempts"
                "  WHERE id BETWEEN :first_id AND :last_id) AS runs"
                " LEFT JOIN specs ON specs.id = spec_id",
                DB_VALUES(db_number("first_id", range.first), db_number("last_id", range.last)));
    take_runs(piece);
}

static void delete_range(struct batch *batch, const char *sql, const struct id_range *range)
{
    batch_add(batch, sql, DB_VALUES(db_number("first_id", range->first), db_number("last_id", range->last)));
}

static void add_deletions(const struct piece *piece)
{
    struct batch *batch = piece->batch;
    if (piece->jobs.count)
        counter_put(batch, COUNTER_LAST_JOB_ID, piece->terms->last_job_id);
    VEC_EACH (range, &piece->steps)
        delete_range(batch, "DELETE FROM steps WHERE job_id BETWEEN :first_id AND :last_id", range);
    VEC_EACH (range, &piece->scripts)
        batch_drop_kept(batch, KEPT_SCRIPT, range->first, range->last);
    VEC_EACH (range, &piece->environments)
        batch_drop_kept(batch, KEPT_ENVIRONMENT, range->first, range->last);
    VEC_EACH (range, &piece->jobs) {
        delete_range(batch, "DELETE FROM attempts WHERE id BETWEEN :first_id AND :last_id", range);
        delete_range(batch, "DELETE FROM jobs WHERE id BETWEEN :first_id AND :last_id", range);
    }
    VEC_EACH (id, &piece->spec_ids)
        specs_drop_if_unused(batch, *id);
}

/* Returns the last id that it has dealt with. */
static uint32_t purge_jobs(struct piece *piece)
{
    uint32_t last_id = find_end(piece);
    choose_submissions(piece, last_id);
    VEC_EACH (range, &piece->jobs)
        read_runs(piece, *range);
    put_kept_runs(piece);
    add_deletions(piece);
    return last_id;
}

/* The first job from that id on that is not over, and has a run that ended before then; or 0. */
static uint32_t find_with_old_runs(struct piece *piece, uint32_t first_id, int64_t before, bool *recurs)
{
    SCOPED(arena, arena);
    struct query *query = &piece->query;
    uint32_t id = 0;
    query_begin(
        query, piece->db,
        "SELECT id, record AS job FROM jobs WHERE end_time = :not_ended AND id >= :first_id AND EXISTS"
        " (SELECT 1 FROM attempts WHERE attempts.id = jobs.id AND attempts.end_time < :before)"
        " ORDER BY id LIMIT 1",
        DB_VALUES(db_number("not_ended", NOT_ENDED), db_number("first_id", first_id), db_number("before", before)));
    while (query_next(query)) {
        const Job *job = salvage_read_job(query, &arena);
        id = (uint32_t)query_number(query, "id");
        *recurs = job && job->recurs;
    }
    return id;
}

static void drop_steps_before(struct piece *piece, uint32_t id, uint32_t attempt)
{
    batch_add(piece->batch, "DELETE FROM steps WHERE job_id = :id AND attempt < :attempt",
              DB_VALUES(db_number("id", id), db_number("attempt", attempt)));
}

/* Purges up to `most` runs of one job, and returns how many. Fewer than that were the last of them. The latest stays,
 * since a job whose record is damaged takes its attempt's number from it. */
static size_t purge_runs_of(struct piece *piece, uint32_t id, size_t most)
{
    size_t taken = piece->runs_taken;
    uint32_t end = ask_id(
        piece,
        "SELECT max(attempt) + 1 FROM (SELECT attempt FROM attempts"
        " WHERE id = :id AND end_time < :before"
        " AND attempt < (SELECT max(attempt) FROM attempts WHERE id = :id) ORDER BY attempt LIMIT :count) AS oldest",
        DB_VALUES(db_number("id", id), db_number("before", piece->purge->before[PURGE_JOBS]),
                  db_number("count", (int64_t)most)));
    struct db_values runs = DB_VALUES(db_number("id", id), db_number("attempt", end));
    query_begin(&piece->query, piece->db,
                "SELECT attempts.id AS id, attempt, 0 AS is_latest, spec_id, attempts.record AS job,"
                " specs.record AS spec FROM attempts LEFT JOIN specs ON specs.id = spec_id"
                " WHERE attempts.id = :id AND attempt < :attempt",
                runs);
    take_runs(piece);
    drop_steps_before(piece, id, end);
    batch_add(piece->batch, "DELETE FROM attempts WHERE id = :id AND attempt < :attempt", runs);
    return piece->runs_taken - taken;
}

/* A crontab's job is never over, so its runs go one by one. Their specs are left to purge_unused_specs(). */
static void purge_recurring(struct piece *piece, struct purge *purge)
{
    int64_t before = parts_go_before(purge, PURGE_STEPS);
    for (size_t done = 0; done < JOBS_IN_A_PIECE; done++) {
        bool recurs = false;
        uint32_t id = before ? find_with_old_runs(piece, purge->next_recurring_id, before, &recurs) : 0;
        purge->has_done_recurring = !id;
        if (recurs)
            done += purge_runs_of(piece, id, JOBS_IN_A_PIECE - done);
        if (!id || done >= JOBS_IN_A_PIECE)
            break;
        if (recurs)
            drop_steps_before(piece, id,
                              ask_id(piece,
                                     "SELECT max(attempt) + 1 FROM attempts WHERE id = :id AND end_time < :before",
                                     DB_VALUES(db_number("id", id), db_number("before", before))));
        purge->next_recurring_id = id + 1;
    }
    put_kept_runs(piece);
}

/* An outage first loses only its reason. Its span stays for as long as other use does, or that time would count as
 * idle. Those that were planned are past reservations. */
static void purge_outages(struct piece *piece, int64_t before, bool planned)
{
    struct query *query = &piece->query;
    if (!before)
        return;
    query_begin(query, piece->db,
                "SELECT node, start_time, planned, record FROM outages WHERE end_time < :before AND planned = :planned",
                DB_VALUES(db_number("before", before), db_number("planned", planned)));
    while (query_next(query)) {
        SCOPED(arena, arena);
        Outage *outage = query_record(query, "record", &outage__descriptor, &arena);
        if (!outage) {
            salvage_drop_outage(piece->batch, query);
            piece->damaged++;
        } else if (!outage->purged) {
            outage->purged = true;
            outage->reason = outage->user = "";
            batch_put_outage(piece->batch, outage);
        }
    }
    batch_add(
        piece->batch, "DELETE FROM outages WHERE end_time < :before AND planned = :planned",
        DB_VALUES(db_number("before", MIN(before, piece->purge->before[PURGE_USAGE])), db_number("planned", planned)));
}

/* Such as those that an update has replaced. Returns whether it has come to the end. */
static bool purge_unused_specs(struct piece *piece, struct purge *purge)
{
    if (!purge->before[PURGE_JOBS])
        return true;
    int64_t first_id = purge->next_spec_id;
    purge->next_spec_id = query_one_number(
        &piece->query, piece->db, "SELECT id FROM specs WHERE id >= :first_id ORDER BY id LIMIT 1 OFFSET :count",
        DB_VALUES(db_number("first_id", first_id), db_number("count", SPECS_IN_A_PIECE)));
    specs_drop_unused_between(piece->batch, first_id, purge->next_spec_id ? purge->next_spec_id - 1 : INT64_MAX);
    return !purge->next_spec_id;
}

/* Returns whether it has come to the end, or to one that is too young. One that is damaged stays. */
static bool purge_transactions(struct piece *piece, struct purge *purge)
{
    SCOPED(arena, arena);
    size_t seen = 0;
    bool is_young = false;
    if (!purge->before[PURGE_TRANSACTIONS])
        return true;
    transactions_find(&piece->query, piece->db, purge->last_transaction, TRANSACTIONS_IN_A_PIECE, &arena);
    for (; query_next(&piece->query); seen++) {
        const Transaction *transaction = query_record(&piece->query, "record", &transaction__descriptor, &arena);
        purge->last_transaction = transaction_id_of_row(&piece->query);
        if (transaction && transaction->time >= purge->before[PURGE_TRANSACTIONS])
            is_young = true;
        else if (transaction)
            batch_add(piece->batch, "DELETE FROM documents WHERE name = :name",
                      DB_VALUES(batch_name(piece->batch, "name", query_name(&piece->query, "name", &arena))));
    }
    return is_young || seen < TRANSACTIONS_IN_A_PIECE;
}

static void purge_the_rest(struct piece *piece)
{
    const int64_t *before = piece->purge->before;
    purge_outages(piece, before[PURGE_EVENTS], false);
    purge_outages(piece, before[PURGE_RESERVATIONS], true);
    if (!before[PURGE_USAGE])
        return;
    struct db_values values = DB_VALUES(db_number("before", before[PURGE_USAGE]));
    batch_add(piece->batch, "DELETE FROM purged_runs WHERE end_time < :before", values);
    batch_add(piece->batch, "DELETE FROM capacities WHERE end_time < :before", values);
}

bool store_purge_piece(struct store *store, struct purge *purge, const struct purge_terms *terms, struct batch *batch,
                       size_t *damaged, struct error *err)
{
    SCOPED(piece, piece);
    piece = (struct piece){.purge = purge, .terms = terms, .db = store_reader(store), .batch = batch};
    if (!purge->has_begun)
        begin(&piece, purge);
    if (has_jobs_left(purge))
        purge->next_id = purge_jobs(&piece) + 1;
    if (!has_jobs_left(purge) && !purge->has_done_recurring && !piece.runs_taken) /* or the piece is large enough */
        purge_recurring(&piece, purge);
    if (purge->has_done_recurring && !purge->has_done_transactions)
        purge->has_done_transactions = purge_transactions(&piece, purge);
    if (purge->has_done_transactions && purge_unused_specs(&piece, purge)) {
        purge_the_rest(&piece);
        purge->is_over = true;
    }
    *damaged = piece.damaged;
    return query_check(&piece.query, err);
}
