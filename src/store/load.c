/* Reading what the controller needs. */
#include "store/internal.h"

#define LIVE_IDS                                                                                                       \
    "SELECT id FROM jobs WHERE end_time >= ?1 UNION "                                                                  \
    "SELECT id FROM jobs WHERE array_id IN (SELECT array_id FROM jobs INDEXED BY jobs_by_end WHERE end_time >= ?1)"

static bool load_counters(struct query *query, sqlite3 *db, struct store_counters *counters)
{
    query_begin(query, db,
                "SELECT (SELECT max(id) FROM (SELECT max(id) AS id FROM jobs UNION SELECT value FROM counters"
                " WHERE name = 'last_job_id')), (SELECT max(id) FROM specs)",
                0);
    while (query_next(query))
        *counters = (struct store_counters){(uint32_t)sqlite3_column_int64(query->statement, 0),
                                            sqlite3_column_int64(query->statement, 1)};
    return query->result == SQLITE_DONE;
}

static bool load_amendments(struct query *query, sqlite3 *db, const struct store_visitor *visitor)
{
    query_begin(query, db, "SELECT record, of_partition FROM amendments ORDER BY id", 0);
    for (Amendment *amendment; query_next(query) && (amendment = query_record(query, 0, &amendment__descriptor, NULL));)
        visitor->amendment(visitor->context, sqlite3_column_int(query->statement, 1), amendment);
    return query->result == SQLITE_DONE;
}

static bool load_nodes(struct query *query, sqlite3 *db, const struct store_visitor *visitor)
{
    query_begin(query, db, "SELECT record FROM nodes", 0);
    for (NodeStatus *status; query_next(query) && (status = query_record(query, 0, &node_status__descriptor, NULL));)
        visitor->node(visitor->context, status);
    return query->result == SQLITE_DONE;
}

static bool load_policy(struct query *query, sqlite3 *db, const struct store_visitor *visitor)
{
    const ProtobufCMessageDescriptor *const types[] = {&accounts__descriptor, &reservations__descriptor};
    for (size_t i = 0; i < COUNT(types); i++) {
        query_begin(query, db, "SELECT record FROM documents WHERE name = ?1", 0);
        sqlite3_bind_text(query->statement, 1, types[i]->name, -1, SQLITE_STATIC);
        for (void *record; query_next(query) && (record = query_record(query, 0, types[i], NULL));)
            visitor->document(visitor->context, record);
        if (query->result != SQLITE_DONE)
            return false;
    }
    query_begin(query, db, "SELECT record FROM meters", 0);
    for (Meter *meter; query_next(query) && (meter = query_record(query, 0, &meter__descriptor, NULL));)
        visitor->meter(visitor->context, meter);
    return query->result == SQLITE_DONE;
}

static bool load_jobs(struct query *query, sqlite3 *db, int64_t since, const struct store_visitor *visitor)
{
    query_begin(query, db,
                "SELECT jobs.record, specs.record, spec_id FROM jobs LEFT JOIN specs ON specs.id = spec_id"
                " WHERE jobs.id IN (" LIVE_IDS ") ORDER BY jobs.id",
                since);
    for (int64_t previous = 0; query_next(query);) {
        int64_t spec_id = sqlite3_column_int64(query->statement, 2);
        Job *job = query_record(query, 0, &job__descriptor, NULL);
        JobSpec *spec = job && spec_id != previous ? query_record(query, 1, &job_spec__descriptor, NULL) : NULL;
        if (query->result == SQLITE_ROW)
            visitor->job(visitor->context, job, spec_id, spec);
        else
            record_free(job);
        previous = spec_id;
    }
    return query->result == SQLITE_DONE;
}

static bool load_steps(struct query *query, sqlite3 *db, const struct store_visitor *visitor)
{
    query_begin(query, db,
                "SELECT record FROM steps WHERE running AND job_id IN (SELECT id FROM jobs WHERE end_time = ?1)",
                NOT_ENDED);
    for (Step *step; query_next(query) && (step = query_record(query, 0, &step__descriptor, NULL));)
        visitor->step(visitor->context, step);
    return query->result == SQLITE_DONE;
}

bool store_load(struct store *store, int64_t since, const struct store_visitor *visitor,
                struct store_counters *counters, struct error *err)
{
    SCOPED(query, query);
    sqlite3 *db = store->reader;
    if (!load_counters(&query, db, counters) || !load_amendments(&query, db, visitor) ||
        !load_nodes(&query, db, visitor) || !load_policy(&query, db, visitor) ||
        !load_jobs(&query, db, since, visitor) || !load_steps(&query, db, visitor))
        return FAIL(err, "cannot read %s: %s", sqlite3_db_filename(db, "main"), sqlite3_errstr(query.result));

    /* If this fails, as on a full disk, the next load does it. */
    query_begin(&query, store->writer, "DELETE FROM payloads WHERE id NOT IN (" LIVE_IDS ")", since);
    query_next(&query);
    return true;
}

Payload *store_read_payload(struct store *store, uint32_t id, struct arena *arena)
{
    struct query query = {store->payload, sqlite3_bind_int64(store->payload, 1, id)};
    Payload *payload = query_next(&query) ? query_record(&query, 0, &payload__descriptor, arena) : NULL;
    sqlite3_reset(store->payload);
    return payload;
}

void store_read_jobs(struct store *store, uint32_t id, struct arena *arena, struct job_records *jobs)
{
    SCOPED(query, query);
    query_begin(&query, store->reader, "SELECT record FROM jobs WHERE id = ?1 OR array_id = ?1 ORDER BY id", id);
    for (const Job *job; query_next(&query) && (job = query_record(&query, 0, &job__descriptor, arena));)
        VEC_PUSH(jobs, job);
}

JobSpec *store_read_spec(struct store *store, uint32_t id, struct arena *arena)
{
    SCOPED(query, query);
    query_begin(&query, store->reader, "SELECT record FROM specs WHERE id = (SELECT spec_id FROM jobs WHERE id = ?1)",
                id);
    return query_next(&query) ? query_record(&query, 0, &job_spec__descriptor, arena) : NULL;
}

uint32_t store_first_job_id(struct store *store)
{
    SCOPED(query, query);
    query_begin(&query, store->reader, "SELECT min(id) FROM jobs", 0);
    return query_next(&query) ? (uint32_t)sqlite3_column_int64(query.statement, 0) : 0;
}
