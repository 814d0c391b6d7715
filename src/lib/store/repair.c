#include "lib/store/repair.h"

#include "lib/store/counters.h"
#include "lib/store/documents.h"
#include "lib/store/lookup.h"
#include "lib/store/salvage.h"
#include "lib/store/specs.h"

#define PURGE_NOTE "its name, paths and options were lost in a purge by release 0.1.0"

/* How many tasks the controller is to take together with this one: those whose ids follow the array's without a gap. A
 * job that was adopted after a restore may be all that is known of its array, so then the count starts with the job. */
static uint32_t count_array(struct query *query, struct db *db, const Job *job)
{
    uint32_t first_id = job->adopted ? job->id : job->array_id, count = 0;
    query_begin(query, db, "SELECT id FROM jobs WHERE array_id = :array_id AND id >= :first_id ORDER BY id",
                DB_VALUES(db_number("array_id", job->array_id), db_number("first_id", first_id)));
    while (query_next(query) && query_number(query, "id") == (int64_t)first_id + count)
        count++;
    return MAX(count, 1);
}

JobSpec *repair_rebuild_spec(struct store *store, const Job *job, uint32_t uid, const char *note,
                             const struct spec_completer *completer, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(query, query);
    struct spec_traces traces = {.job = job, .uid = uid, .note = note};
    uint32_t payload_id = job_first_id(job) ? job_first_id(job) : job->id;
    if (!store_read_payload(store, payload_id, &arena, &traces.payload, err) && err->code != ERR_STORE_DAMAGED)
        return NULL;
    if (job->array_id)
        traces.array_count = count_array(&query, store_reader(store), job);
    if (document_find(&query, store_reader(store), &accounts__descriptor))
        traces.accounts = query_record(&query, "record", &accounts__descriptor, &arena);
    if (!query_check(&query, err))
        return NULL;
    JobSpec *spec = salvage_make_spec(&traces);
    completer->complete(completer->context, spec);
    return spec;
}

struct repair {
    struct store *store;
    const struct spec_completer *completer;
    struct numbers *ids;
    int64_t last_spec_id;
    struct batch batch;
    struct query runs;
};

static void repair_done(struct repair *repair)
{
    query_done(&repair->runs);
    batch_done(&repair->batch);
}

/* The migration has given a missing spec an empty record. One that has bytes and is damaged is no work of that purge.
 */
static bool was_robbed(const struct query *run)
{
    SCOPED(arena, arena);
    size_t size;
    query_bytes(run, "spec", &size);
    if (!size)
        return true;
    const JobSpec *spec = salvage_read_spec(run, &arena);
    return spec && spec->uid != query_number(run, "uid");
}

static bool mend(struct repair *repair, struct error *err)
{
    SCOPED(arena, arena);
    const struct query *run = &repair->runs;
    Job *job = salvage_read_job(run, &arena);
    if (!job) /* loading deals with that */
        return true;
    uint32_t uid = (uint32_t)query_number(run, "uid");
    JobSpec *spec = repair_rebuild_spec(repair->store, job, uid, PURGE_NOTE, repair->completer, err);
    if (!spec)
        return false;
    int64_t spec_id = ++repair->last_spec_id;
    batch_put_spec(&repair->batch, spec_id, spec);
    record_free(spec);
    if (query_number(run, "is_latest")) {
        salvage_hold_job(job);
        batch_put_job(&repair->batch, job, spec_id, uid);
    } else {
        batch_put_attempt(&repair->batch, job, spec_id, uid);
    }
    specs_drop_if_unused(&repair->batch, query_number(run, "spec_id"));
    VEC_PUSH(repair->ids, job->id);
    return true;
}

bool repair_after_old_purges(struct store *store, const struct spec_completer *completer, struct numbers *ids,
                             struct error *err)
{
    SCOPED(repair, repair);
    repair = (struct repair){.store = store, .completer = completer, .ids = ids};
    struct db *db = store_reader(store);
    if (!counter_read(&repair.runs, db, COUNTER_SPECS_UNCHECKED))
        return query_check(&repair.runs, err);

    repair.last_spec_id = specs_read_last_id(&repair.runs, db);
    /* That release shared a spec only between single jobs, and purged an array whole. */
    query_begin(&repair.runs, db,
                "SELECT runs.id AS id, uid, spec_id, is_latest, runs.record AS job, specs.record AS spec FROM"
                " (SELECT id, uid, spec_id, 1 AS is_latest, record FROM jobs WHERE array_id IS NULL UNION ALL"
                "  SELECT id, uid, spec_id, 0 AS is_latest, record FROM attempts WHERE array_id IS NULL) AS runs"
                " LEFT JOIN specs ON specs.id = spec_id",
                DB_NO_VALUES);
    while (query_next(&repair.runs))
        if (was_robbed(&repair.runs) && !mend(&repair, err))
            return false;
    if (!query_check(&repair.runs, err))
        return false;
    numbers_sort_unique(ids);
    counter_drop(&repair.batch, COUNTER_SPECS_UNCHECKED);
    return store_commit(store, &repair.batch, err);
}
