#include "lib/store/batch.h"

#include "lib/store/schema.h"

struct change {
    const char *sql;
    const char *short_cut; /* or NULL; see db_change_by_short_cut() */
    struct db_values values;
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

void batch_take_over(struct batch *batch, struct batch *other)
{
    VEC_EACH (change, &other->changes)
        VEC_PUSH(&batch->changes, *change);
    arena_take_over(&batch->arena, &other->arena);
    batch_done(other);
}

size_t batch_count(const struct batch *batch)
{
    return batch->changes.count;
}

static void add_with_short_cut(struct batch *batch, const char *short_cut, const char *sql, struct db_values values)
{
    if (values.count) {
        size_t size = values.count * sizeof(*values.items);
        values.items = memcpy(arena_alloc(&batch->arena, size), values.items, size);
    }
    VEC_PUSH(&batch->changes, (struct change){.sql = sql, .short_cut = short_cut, .values = values});
}

void batch_add(struct batch *batch, const char *sql, struct db_values values)
{
    add_with_short_cut(batch, NULL, sql, values);
}

struct db_value batch_record(struct batch *batch, const char *parameter, const void *record)
{
    uint8_t *bytes = arena_alloc(&batch->arena, protobuf_c_message_get_packed_size(record));
    return db_bytes(parameter, bytes, protobuf_c_message_pack(record, bytes));
}

struct db_value batch_bytes(struct batch *batch, const char *parameter, const void *bytes, size_t size)
{
    return db_bytes(parameter, arena_copy(&batch->arena, bytes, size), size);
}

struct db_value batch_name(struct batch *batch, const char *parameter, const char *name)
{
    return db_name(parameter, arena_strdup(&batch->arena, name));
}

static bool apply(const struct change *change, struct db *db)
{
    if (change->short_cut)
        return db_change_by_short_cut(db, change->short_cut, change->sql, change->values);
    return db_change(db, change->sql, change->values);
}

static bool try_commit(const struct batch *batch, struct db *db)
{
    bool ok = db_begin(db);
    for (size_t i = 0; ok && i < batch->changes.count; i++)
        ok = apply(&batch->changes.items[i], db);
    return db_end(db, ok);
}

bool batch_commit(const struct batch *batch, struct db *db, struct error *err)
{
    if (try_commit(batch, db))
        return true;
    if (db_make_room(db) && try_commit(batch, db))
        return true;
    return FAIL(err, "%s", db_trouble(db));
}

void batch_put_payload(struct batch *batch, uint32_t id, const Payload *payload)
{
    batch_add(batch, "INSERT INTO payloads (id, record) VALUES (:id, :record)",
              DB_VALUES(db_number("id", id), batch_record(batch, "record", payload)));
}

void batch_drop_payload(struct batch *batch, uint32_t id)
{
    batch_add(batch, "DELETE FROM payloads WHERE id = :id", DB_VALUES(db_number("id", id)));
}

void batch_put_spec(struct batch *batch, int64_t spec_id, const JobSpec *spec)
{
    batch_add(batch,
              "INSERT INTO specs (id, record) VALUES (:id, :record) ON CONFLICT (id) DO UPDATE SET record = :record",
              DB_VALUES(db_number("id", spec_id), batch_record(batch, "record", spec)));
}

void batch_put_job(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid)
{
    bool is_over = job_has_ended(job) && !job->completing;
    /* A job that has started is nearly always stored already, with the same spec. */
    const char *short_cut = NULL;
    if (is_over)
        short_cut = "UPDATE jobs SET record = :record, end_time = :end_time WHERE id = :id AND spec_id = :spec_id";
    else if (job->start_time)
        short_cut = "UPDATE jobs SET record = :record WHERE end_time = :end_time AND id = :id AND spec_id = :spec_id";
    add_with_short_cut(batch, short_cut,
                       "INSERT INTO jobs (record, end_time, id, spec_id, array_id, uid)"
                       " VALUES (:record, :end_time, :id, :spec_id, nullif(:array_id, 0), :uid)"
                       " ON CONFLICT (id) DO UPDATE SET record = :record, end_time = :end_time, spec_id = :spec_id",
                       DB_VALUES(batch_record(batch, "record", job),
                                 db_number("end_time", is_over ? job->end_time : NOT_ENDED), db_number("id", job->id),
                                 db_number("spec_id", spec_id), db_number("array_id", job_first_id(job)),
                                 db_number("uid", uid)));
}

void batch_put_attempt(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid)
{
    batch_add(batch,
              "INSERT INTO attempts (id, attempt, array_id, spec_id, uid, end_time, record)"
              " VALUES (:id, :attempt, nullif(:array_id, 0), :spec_id, :uid, :end_time, :record)"
              " ON CONFLICT (id, attempt) DO UPDATE SET spec_id = :spec_id, end_time = :end_time, record = :record",
              DB_VALUES(db_number("id", job->id), db_number("attempt", job->attempt),
                        db_number("array_id", job_first_id(job)), db_number("spec_id", spec_id), db_number("uid", uid),
                        db_number("end_time", job->end_time), batch_record(batch, "record", job)));
}

void batch_move_to_spec(struct batch *batch, uint32_t id, int64_t spec_id)
{
    batch_add(batch, "UPDATE jobs SET spec_id = :spec_id WHERE id = :id",
              DB_VALUES(db_number("spec_id", spec_id), db_number("id", id)));
}

void batch_put_step(struct batch *batch, const Step *step)
{
    batch_add(batch,
              "INSERT INTO steps (job_id, attempt, id, running, record)"
              " VALUES (:job_id, :attempt, :id, :running, :record)"
              " ON CONFLICT (job_id, attempt, id) DO UPDATE SET running = :running, record = :record",
              DB_VALUES(db_number("job_id", step->job_id), db_number("attempt", step->attempt),
                        db_number("id", step->id), db_number("running", !step->end_time),
                        batch_record(batch, "record", step)));
}

void batch_put_node(struct batch *batch, const NodeStatus *status)
{
    batch_add(batch,
              "INSERT INTO nodes (name, record) VALUES (:name, :record)"
              " ON CONFLICT (name) DO UPDATE SET record = :record",
              DB_VALUES(batch_name(batch, "name", status->name), batch_record(batch, "record", status)));
}

void batch_put_amendment(struct batch *batch, bool of_partition, const Amendment *amendment)
{
    batch_add(batch,
              "INSERT INTO amendments (id, of_partition, record)"
              " SELECT coalesce(max(id), 0) + 1, :of_partition, :record FROM amendments",
              DB_VALUES(db_number("of_partition", of_partition), batch_record(batch, "record", amendment)));
}

void batch_drop_amendments(struct batch *batch)
{
    batch_add(batch, "DELETE FROM amendments", DB_NO_VALUES);
}

void batch_put_document(struct batch *batch, const void *record)
{
    const ProtobufCMessageDescriptor *type = ((const ProtobufCMessage *)record)->descriptor;
    batch_add(batch,
              "INSERT INTO documents (name, record) VALUES (:name, :record)"
              " ON CONFLICT (name) DO UPDATE SET record = :record",
              DB_VALUES(db_name("name", type->name), batch_record(batch, "record", record)));
}

void batch_put_transaction(struct batch *batch, const Transaction *transaction)
{
    batch_add(batch,
              "INSERT INTO documents (name, record) VALUES (:name, :record)"
              " ON CONFLICT (name) DO UPDATE SET record = :record",
              DB_VALUES(db_name("name", arena_printf(&batch->arena, TRANSACTION_NAME, transaction->id)),
                        batch_record(batch, "record", transaction)));
}

void batch_put_crontab(struct batch *batch, const Crontab *crontab)
{
    struct db_value name = batch_name(batch, "name", arena_printf(&batch->arena, "Crontab %u", crontab->uid));
    batch_add(batch, "DELETE FROM documents WHERE name = :name", DB_VALUES(name));
    if (*crontab->text)
        batch_add(batch, "INSERT INTO documents (name, record) VALUES (:name, :record)",
                  DB_VALUES(name, batch_record(batch, "record", crontab)));
}

void batch_put_meter(struct batch *batch, const Meter *meter)
{
    batch_add(batch,
              "INSERT INTO meters (name, record) VALUES (:name, :record)"
              " ON CONFLICT (name) DO UPDATE SET record = :record",
              DB_VALUES(batch_name(batch, "name", meter->name), batch_record(batch, "record", meter)));
}

/* A record has 0 for the end of what has not ended. */
static struct db_value end_time_value(int64_t end_time)
{
    return db_number("end_time", end_time ? end_time : NOT_ENDED);
}

void batch_put_outage(struct batch *batch, const Outage *outage)
{
    batch_add(batch,
              "INSERT INTO outages (node, start_time, planned, end_time, record)"
              " VALUES (:node, :start_time, :planned, :end_time, :record)"
              " ON CONFLICT (node, start_time, planned) DO UPDATE SET end_time = :end_time, record = :record",
              DB_VALUES(batch_name(batch, "node", outage->node), db_number("start_time", outage->start_time),
                        db_number("planned", outage->planned), end_time_value(outage->end_time),
                        batch_record(batch, "record", outage)));
}

void batch_drop_outage(struct batch *batch, const char *node, int64_t start_time)
{
    batch_add(batch, "DELETE FROM outages WHERE node = :node AND start_time = :start_time AND planned = 0",
              DB_VALUES(batch_name(batch, "node", node), db_number("start_time", start_time)));
}

void batch_put_capacity(struct batch *batch, const Capacity *capacity)
{
    batch_add(batch,
              "INSERT INTO capacities (node, start_time, end_time, record)"
              " VALUES (:node, :start_time, :end_time, :record)"
              " ON CONFLICT (node, start_time) DO UPDATE SET end_time = :end_time, record = :record",
              DB_VALUES(batch_name(batch, "node", capacity->node), db_number("start_time", capacity->start_time),
                        end_time_value(capacity->end_time), batch_record(batch, "record", capacity)));
}
