/* Writing. */
#include "lib/store/internal.h"

struct change {
    enum change_kind kind;
    struct values values;
};

#define IS_UNUSED                                                                                                      \
    "NOT EXISTS (SELECT 1 FROM jobs WHERE spec_id = specs.id) AND NOT EXISTS (SELECT 1 FROM attempts WHERE spec_id = " \
    "specs.id)"
#define OR_REPLACE(key) " ON CONFLICT (" key ") DO UPDATE SET record = ?1"

const char *const change_statements[CHANGE_KINDS] = {
    [PUT_PAYLOAD] = "INSERT INTO payloads VALUES (?3, ?1)",
    [DROP_PAYLOAD] = "DELETE FROM payloads WHERE id = ?3",
    [PUT_SPEC] = ("INSERT INTO specs VALUES (?3, ?1)" OR_REPLACE("id")),
    [PUT_JOB] = ("INSERT INTO jobs VALUES (?3, nullif(?4, 0), ?5, ?6, ?7, ?1)" OR_REPLACE(
        "id") ", spec_id = ?5, end_time = ?7"),
    [PUT_ATTEMPT] = ("INSERT INTO attempts VALUES (?3, ?8, nullif(?4, 0), ?5, ?6, ?7, ?1)" OR_REPLACE(
        "id, attempt") ", spec_id = ?5, end_time = ?7"),
    [PUT_STEP] = ("INSERT INTO steps VALUES (?3, ?4, ?5, ?6, ?1)" OR_REPLACE("job_id, attempt, id") ", running = ?6"),
    [PUT_NODE] = ("INSERT INTO nodes VALUES (?2, ?1)" OR_REPLACE("name")),
    [PUT_AMENDMENT] = "INSERT INTO amendments SELECT coalesce(max(id), 0) + 1, ?3, ?1 FROM amendments",
    [DROP_AMENDMENTS] = "DELETE FROM amendments",
    [PUT_DOCUMENT] = ("INSERT INTO documents VALUES (?2, ?1)" OR_REPLACE("name")),
    [PUT_METER] = ("INSERT INTO meters VALUES (?2, ?1)" OR_REPLACE("name")),
    [PUT_OUTAGE] =
        ("INSERT INTO outages VALUES (?2, ?3, ?4, ?5, ?1)" OR_REPLACE("node, start_time, planned") ", end_time = ?5"),
    [DROP_OUTAGE] = "DELETE FROM outages WHERE node = ?2 AND start_time = ?3 AND planned = 0",
    [PUT_CAPACITY] =
        ("INSERT INTO capacities VALUES (?2, ?3, ?4, ?1)" OR_REPLACE("node, start_time") ", end_time = ?4"),
    [PUT_PURGED_RUNS] = "INSERT INTO purged_runs SELECT coalesce(max(id), 0) + 1, ?3, ?4, ?1 FROM purged_runs",
    [MOVE_ATTEMPT_TO_SPEC] = "UPDATE attempts SET spec_id = ?4 WHERE id = ?3 AND attempt = ?5",
    [MOVE_TO_SPEC] = "UPDATE jobs SET spec_id = ?4 WHERE id = ?3",
    [PUT_COUNTER] = "INSERT INTO counters VALUES (?2, ?3) ON CONFLICT (name) DO UPDATE SET value = ?3",
    [DROP_COUNTER] = "DELETE FROM counters WHERE name = ?2",
    [DROP_JOBS] = "DELETE FROM jobs WHERE id BETWEEN ?3 AND ?4",
    [DROP_ATTEMPTS] = "DELETE FROM attempts WHERE id BETWEEN ?3 AND ?4",
    [DROP_STEPS] = "DELETE FROM steps WHERE job_id BETWEEN ?3 AND ?4",
    [DROP_SPEC_IF_UNUSED] = ("DELETE FROM specs WHERE id = ?3 AND " IS_UNUSED),
    [DROP_UNUSED_SPECS] = ("DELETE FROM specs WHERE " IS_UNUSED),
    [DROP_OLD_OUTAGES] = "DELETE FROM outages WHERE end_time < ?3 AND planned = ?4",
    [DROP_OLD_CAPACITIES] = "DELETE FROM capacities WHERE end_time < ?3",
    [DROP_OLD_PURGED_RUNS] = "DELETE FROM purged_runs WHERE end_time < ?3",
};

void batch_done(struct batch *batch)
{
    VEC_FREE(&batch->changes);
    arena_done(&batch->arena);
}

bool batch_is_empty(const struct batch *batch)
{
    return !batch->changes.count;
}

void batch_add(struct batch *batch, enum change_kind kind, const void *record, struct values values)
{
    if (record) {
        uint8_t *bytes = arena_alloc(&batch->arena, protobuf_c_message_get_packed_size(record) + 1);
        values.size = protobuf_c_message_pack(record, bytes);
        values.record = bytes;
    }
    VEC_PUSH(&batch->changes, (struct change){kind, values});
}

void batch_put_payload(struct batch *batch, uint32_t id, const Payload *payload)
{
    batch_add(batch, PUT_PAYLOAD, payload, (struct values){.numbers = {id}});
}

void batch_drop_payload(struct batch *batch, uint32_t id)
{
    batch_add(batch, DROP_PAYLOAD, NULL, (struct values){.numbers = {id}});
}

void batch_put_spec(struct batch *batch, int64_t spec_id, const JobSpec *spec)
{
    batch_add(batch, PUT_SPEC, spec, (struct values){.numbers = {spec_id}});
}

void batch_put_job(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid)
{
    int64_t end = job_has_ended(job) && !job->completing ? job->end_time : NOT_ENDED;
    batch_add(batch, PUT_JOB, job, (struct values){.numbers = {job->id, job->array_id, spec_id, uid, end}});
}

void batch_put_attempt(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid)
{
    batch_add(batch, PUT_ATTEMPT, job,
              (struct values){.numbers = {job->id, job->array_id, spec_id, uid, job->end_time, job->attempt}});
}

void batch_put_step(struct batch *batch, const Step *step)
{
    batch_add(batch, PUT_STEP, step,
              (struct values){.numbers = {step->job_id, step->attempt, step->id, !step->end_time}});
}

void batch_put_node(struct batch *batch, const NodeStatus *status)
{
    batch_add(batch, PUT_NODE, status, (struct values){.name = arena_strdup(&batch->arena, status->name)});
}

void batch_put_amendment(struct batch *batch, bool of_partition, const Amendment *amendment)
{
    batch_add(batch, PUT_AMENDMENT, amendment, (struct values){.numbers = {of_partition}});
}

void batch_drop_amendments(struct batch *batch)
{
    batch_add(batch, DROP_AMENDMENTS, NULL, (struct values){0});
}

void batch_put_document(struct batch *batch, const void *record)
{
    batch_add(batch, PUT_DOCUMENT, record,
              (struct values){.name = ((const ProtobufCMessage *)record)->descriptor->name});
}

void batch_put_meter(struct batch *batch, const Meter *meter)
{
    batch_add(batch, PUT_METER, meter, (struct values){.name = arena_strdup(&batch->arena, meter->name)});
}

void batch_put_outage(struct batch *batch, const Outage *outage)
{
    batch_add(batch, PUT_OUTAGE, outage,
              (struct values){
                  .name = arena_strdup(&batch->arena, outage->node),
                  .numbers = {outage->start_time, outage->planned, outage->end_time ? outage->end_time : NOT_ENDED}});
}

void batch_move_to_spec(struct batch *batch, uint32_t id, int64_t spec_id)
{
    batch_add(batch, MOVE_TO_SPEC, NULL, (struct values){.numbers = {id, spec_id}});
}

void batch_drop_outage(struct batch *batch, const char *node, int64_t start_time)
{
    batch_add(batch, DROP_OUTAGE, NULL,
              (struct values){.name = arena_strdup(&batch->arena, node), .numbers = {start_time}});
}

void batch_put_capacity(struct batch *batch, const Capacity *capacity)
{
    batch_add(batch, PUT_CAPACITY, capacity,
              (struct values){.name = arena_strdup(&batch->arena, capacity->node),
                              .numbers = {capacity->start_time, capacity->end_time ? capacity->end_time : NOT_ENDED}});
}

static bool try_commit(struct db *db, const struct batch *batch)
{
    bool ok = db->kind->begin(db);
    VEC_EACH (change, &batch->changes)
        ok = ok && db->kind->change(db, change_statements[change->kind], &change->values);
    return db->kind->end(db, ok);
}

bool batch_commit(struct db *db, const struct batch *batch, struct error *err)
{
    if (try_commit(db, batch))
        return true;
    if (db->kind->make_room && db->kind->make_room(db) && try_commit(db, batch))
        return true;
    return FAIL(err, "%s", db->trouble);
}

bool store_commit(struct store *store, const struct batch *batch, struct error *err)
{
    return batch_commit(store->writer, batch, err);
}
