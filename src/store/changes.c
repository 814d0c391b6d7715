/* Writing. */
#include "store/internal.h"

enum { MOST_NUMBERS = 6 };

/* In each statement ?1 is the record, ?2 the name, and ?3 onwards the numbers. */
struct change {
    enum change_kind kind;
    const void *record;
    size_t size;
    const char *name;
    int64_t numbers[MOST_NUMBERS];
};

/* The submissions with ids from ?3 to ?4 of which every job had ended before ?5. */
#define OLD_JOBS                                                                                                       \
    "(SELECT id FROM jobs WHERE id BETWEEN ?3 AND ?4 AND +array_id IS NULL AND +end_time < ?5 UNION ALL"               \
    " SELECT id FROM jobs WHERE array_id IN (SELECT array_id FROM jobs WHERE array_id BETWEEN ?3 AND ?4"               \
    "  GROUP BY array_id HAVING max(end_time) < ?5))"

static const char *const statements[CHANGE_KINDS] = {
    [PUT_PAYLOAD] = "INSERT INTO payloads VALUES (?3, ?1)",
    [DROP_PAYLOAD] = "DELETE FROM payloads WHERE id = ?3",
    [PUT_SPEC] = "REPLACE INTO specs VALUES (?3, ?1)",
    [PUT_JOB] = ("INSERT INTO jobs VALUES (?3, nullif(?4, 0), ?5, ?6, ?7, ?1)"
                 " ON CONFLICT DO UPDATE SET spec_id = ?5, end_time = ?7, record = ?1"),
    [PUT_ATTEMPT] = "REPLACE INTO attempts VALUES (?3, ?8, nullif(?4, 0), ?5, ?6, ?7, ?1)",
    [PUT_STEP] = "REPLACE INTO steps VALUES (?3, ?4, ?5, ?6, ?1)",
    [PUT_NODE] = "REPLACE INTO nodes VALUES (?2, ?1)",
    [PUT_AMENDMENT] = "INSERT INTO amendments VALUES (NULL, ?3, ?1)",
    [DROP_AMENDMENTS] = "DELETE FROM amendments",
    [PUT_DOCUMENT] = "REPLACE INTO documents VALUES (?2, ?1)",
    [PUT_METER] = "REPLACE INTO meters VALUES (?2, ?1)",
    [PUT_OUTAGE] = "REPLACE INTO outages VALUES (?2, ?3, ?4, ?5, ?1)",
    [MOVE_TO_SPEC] = "UPDATE jobs SET spec_id = ?4 WHERE id = ?3",
    [KEEP_LAST_ID] = "REPLACE INTO counters VALUES ('last_job_id', ?3)",
    [PURGE_SPECS] = ("DELETE FROM specs WHERE id IN (SELECT spec_id FROM jobs WHERE id IN " OLD_JOBS ")"),
    [PURGE_STEPS] = ("DELETE FROM steps WHERE job_id IN " OLD_JOBS),
    [PURGE_ATTEMPTS] = ("DELETE FROM attempts WHERE id IN " OLD_JOBS),
    [PURGE_JOBS] = ("DELETE FROM jobs WHERE id IN " OLD_JOBS),
    [PURGE_OUTAGES] = "DELETE FROM outages WHERE end_time < ?3",
    [PURGE_UNUSED_SPECS] =
        "DELETE FROM specs WHERE id NOT IN (SELECT spec_id FROM jobs UNION SELECT spec_id FROM attempts)",
    [BEGIN] = "BEGIN IMMEDIATE",
    [COMMIT] = "COMMIT",
};

bool changes_prepare(struct store *store)
{
    for (size_t i = 0; i < CHANGE_KINDS; i++)
        if (sqlite3_prepare_v2(store->writer, statements[i], -1, &store->changes[i], NULL) != SQLITE_OK)
            return false;
    return true;
}

void batch_done(struct batch *batch)
{
    VEC_FREE(&batch->changes);
    arena_done(&batch->arena);
}

static void add(struct batch *batch, const void *record, struct change change)
{
    if (record) {
        uint8_t *bytes = arena_alloc(&batch->arena, protobuf_c_message_get_packed_size(record) + 1);
        change.size = protobuf_c_message_pack(record, bytes);
        change.record = bytes;
    }
    VEC_PUSH(&batch->changes, change);
}

void batch_put_payload(struct batch *batch, uint32_t id, const Payload *payload)
{
    add(batch, payload, (struct change){PUT_PAYLOAD, .numbers = {id}});
}

void batch_drop_payload(struct batch *batch, uint32_t id)
{
    add(batch, NULL, (struct change){DROP_PAYLOAD, .numbers = {id}});
}

void batch_put_spec(struct batch *batch, int64_t spec_id, const JobSpec *spec)
{
    add(batch, spec, (struct change){PUT_SPEC, .numbers = {spec_id}});
}

void batch_put_job(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid)
{
    int64_t end = job_has_ended(job) && !job->completing ? job->end_time : NOT_ENDED;
    add(batch, job, (struct change){PUT_JOB, .numbers = {job->id, job->array_id, spec_id, uid, end}});
}

void batch_put_attempt(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid)
{
    add(batch, job,
        (struct change){PUT_ATTEMPT, .numbers = {job->id, job->array_id, spec_id, uid, job->end_time, job->attempt}});
}

void batch_put_step(struct batch *batch, const Step *step)
{
    add(batch, step, (struct change){PUT_STEP, .numbers = {step->job_id, step->attempt, step->id, !step->end_time}});
}

void batch_put_node(struct batch *batch, const NodeStatus *status)
{
    add(batch, status, (struct change){PUT_NODE, .name = arena_strdup(&batch->arena, status->name)});
}

void batch_put_amendment(struct batch *batch, bool of_partition, const Amendment *amendment)
{
    add(batch, amendment, (struct change){PUT_AMENDMENT, .numbers = {of_partition}});
}

void batch_drop_amendments(struct batch *batch)
{
    add(batch, NULL, (struct change){DROP_AMENDMENTS});
}

void batch_put_document(struct batch *batch, const void *record)
{
    add(batch, record, (struct change){PUT_DOCUMENT, .name = ((const ProtobufCMessage *)record)->descriptor->name});
}

void batch_put_meter(struct batch *batch, const Meter *meter)
{
    add(batch, meter, (struct change){PUT_METER, .name = arena_strdup(&batch->arena, meter->name)});
}

void batch_put_outage(struct batch *batch, const Outage *outage)
{
    add(batch, outage,
        (struct change){
            PUT_OUTAGE, .name = arena_strdup(&batch->arena, outage->node),
            .numbers = {outage->start_time, outage->planned, outage->end_time ? outage->end_time : NOT_ENDED}});
}

void batch_move_to_spec(struct batch *batch, uint32_t id, int64_t spec_id)
{
    add(batch, NULL, (struct change){MOVE_TO_SPEC, .numbers = {id, spec_id}});
}

void batch_purge(struct batch *batch, struct purge purge, uint32_t last_job_id)
{
    add(batch, NULL, (struct change){KEEP_LAST_ID, .numbers = {last_job_id}});
    for (enum change_kind kind = PURGE_SPECS; kind <= PURGE_JOBS; kind++)
        add(batch, NULL, (struct change){kind, .numbers = {purge.first_id, purge.last_id, purge.before}});
    if (purge.last_id < last_job_id)
        return;
    add(batch, NULL, (struct change){PURGE_OUTAGES, .numbers = {purge.before}});
    add(batch, NULL, (struct change){PURGE_UNUSED_SPECS});
}

static bool apply(struct store *store, const struct change *change, struct error *err)
{
    sqlite3_stmt *statement = store->changes[change->kind];
    int count = sqlite3_bind_parameter_count(statement);
    if (change->record)
        sqlite3_bind_blob64(statement, 1, change->record, change->size, SQLITE_STATIC);
    if (change->name)
        sqlite3_bind_text(statement, 2, change->name, -1, SQLITE_STATIC);
    for (int i = 3; i <= count; i++)
        sqlite3_bind_int64(statement, i, change->numbers[i - 3]);
    bool ok = sqlite3_step(statement) == SQLITE_DONE || FAIL(err, "%s", sqlite3_errmsg(store->writer));
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return ok;
}

bool store_commit(struct store *store, const struct batch *batch, struct error *err)
{
    bool ok = apply(store, &(struct change){BEGIN}, err);
    VEC_EACH (change, &batch->changes)
        ok = ok && apply(store, change, err);
    ok = ok && apply(store, &(struct change){COMMIT}, err);
    if (!ok && !sqlite3_get_autocommit(store->writer))
        sqlite3_exec(store->writer, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}
