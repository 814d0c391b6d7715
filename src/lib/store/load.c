/* Reading what the controller needs. */
#include "lib/base/ranges.h"
#include "lib/store/internal.h"

bool query_check(const struct query *query, struct error *err)
{
    return !query->failed || FAIL(err, "cannot read the state: %s", query->db->trouble);
}

struct store_counters read_counters(struct query *query, struct db *db)
{
    struct store_counters counters = {0};
    query_begin(query, db,
                "SELECT (SELECT max(id) FROM (SELECT max(id) AS id FROM jobs UNION SELECT value FROM counters"
                " WHERE name = '" LAST_JOB_ID "') AS ids), (SELECT max(id) FROM specs)",
                NULL);
    while (query_next(query))
        counters = (struct store_counters){(uint32_t)query_number(query, 0), query_number(query, 1)};
    return counters;
}

static void load_nodes(struct query *query, struct db *db, const struct store_visitor *visitor)
{
    query_begin(query, db, "SELECT record, of_partition FROM amendments ORDER BY id", NULL);
    for (Amendment *amendment; query_next(query) && (amendment = query_record(query, 0, &amendment__descriptor, NULL));)
        visitor->amendment(visitor->context, query_number(query, 1), amendment);
    query_begin(query, db, "SELECT record FROM nodes", NULL);
    for (NodeStatus *status; query_next(query) && (status = query_record(query, 0, &node_status__descriptor, NULL));)
        visitor->node(visitor->context, status);
}

void *read_document(struct query *query, struct db *db, const ProtobufCMessageDescriptor *type)
{
    query_begin(query, db, "SELECT record FROM documents WHERE name = ?2", &(struct values){.name = type->name});
    return query_next(query) ? query_record(query, 0, type, NULL) : NULL;
}

static void load_policy(struct query *query, struct db *db, const struct store_visitor *visitor)
{
    const ProtobufCMessageDescriptor *const types[] = {&accounts__descriptor, &reservations__descriptor,
                                                       &network__descriptor, &recovery__descriptor};
    for (size_t i = 0; i < COUNT(types); i++) {
        void *record = read_document(query, db, types[i]);
        if (record)
            visitor->document(visitor->context, record);
    }
    query_begin(query, db, "SELECT record FROM meters", NULL);
    for (Meter *meter; query_next(query) && (meter = query_record(query, 0, &meter__descriptor, NULL));)
        visitor->meter(visitor->context, meter);
}

static void load_outages(struct query *query, struct db *db, const struct store_visitor *visitor)
{
    query_begin(query, db, "SELECT record FROM outages WHERE end_time = ?3", NUMBERS(NOT_ENDED));
    for (Outage *outage; query_next(query) && (outage = query_record(query, 0, &outage__descriptor, NULL));)
        visitor->open_outage(visitor->context, outage);
}

static void load_jobs(struct query *query, struct db *db, int64_t since, const struct store_visitor *visitor)
{
    query_begin(query, db,
                "SELECT jobs.record, specs.record, spec_id FROM jobs LEFT JOIN specs ON specs.id = spec_id"
                " WHERE jobs.id IN (" LIVE_IDS ") ORDER BY jobs.id",
                NUMBERS(since));
    for (int64_t previous = 0; query_next(query);) {
        int64_t spec_id = query_number(query, 2);
        Job *job = query_record(query, 0, &job__descriptor, NULL);
        JobSpec *spec = job && spec_id != previous ? query_record(query, 1, &job_spec__descriptor, NULL) : NULL;
        if (query->failed)
            record_free(job);
        else
            visitor->job(visitor->context, job, spec_id, spec);
        previous = spec_id;
    }
    query_begin(query, db,
                "SELECT record FROM steps WHERE running <> 0 AND job_id IN (SELECT id FROM jobs WHERE end_time = ?3)",
                NUMBERS(NOT_ENDED));
    for (Step *step; query_next(query) && (step = query_record(query, 0, &step__descriptor, NULL));)
        visitor->step(visitor->context, step);
    query_begin(query, db, "SELECT id, length(record) FROM payloads", NULL);
    while (query_next(query))
        visitor->payload(visitor->context, (uint32_t)query_number(query, 0), (size_t)query_number(query, 1));
}

static bool refuse(const struct store *store, struct error *err)
{
    return FAIL(err, "cannot read %s: %s", store_is_shared(store->place) ? "the StateStore" : store->place,
                store->reader->trouble);
}

static bool repair(struct store *store, const struct store_visitor *visitor, struct error *err)
{
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    if (!store_repair(store, visitor->complete_spec, visitor->context, &ids, err))
        return false;
    buf_printf(&text, "a purge by release 0.1.0 deleted the names, paths and options of %s ",
               ids.count == 1 ? "job" : "jobs");
    ranges_format(&text, ids.items, ids.count);
    buf_puts(&text, "; the rest was kept, and any that waits is held for its owner to check");
    if (ids.count)
        visitor->notice(visitor->context, text.data);
    return true;
}

bool store_load(struct store *store, int64_t since, UNUSED int64_t now, const struct store_visitor *visitor,
                struct store_counters *counters, struct error *err)
{
    SCOPED(query, query);
    if (!repair(store, visitor, err))
        return false;
    *counters = read_counters(&query, store->reader);
    load_nodes(&query, store->reader, visitor);
    load_policy(&query, store->reader, visitor);
    load_outages(&query, store->reader, visitor);
    load_jobs(&query, store->reader, since, visitor);
    return !query.failed || refuse(store, err);
}

Network *store_read_network(struct store *store, struct error *err)
{
    SCOPED(query, query);
    Network *network = read_document(&query, store->reader, &network__descriptor);
    return network ? network : !query.failed || refuse(store, err) ? record_new(&network__descriptor) : NULL;
}

bool store_read_payload(struct store *store, uint32_t id, struct arena *arena, const Payload **payload,
                        struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store->reader, "SELECT record FROM payloads WHERE id = ?3", NUMBERS(id));
    *payload = query_next(&query) ? query_record(&query, 0, &payload__descriptor, arena) : NULL;
    return query_check(&query, err);
}

bool store_read_spec(struct store *store, uint32_t id, struct arena *arena, const JobSpec **spec, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store->reader, "SELECT record FROM specs WHERE id = (SELECT spec_id FROM jobs WHERE id = ?3)",
                NUMBERS(id));
    *spec = query_next(&query) ? query_record(&query, 0, &job_spec__descriptor, arena) : NULL;
    return query_check(&query, err);
}

void job_records_done(struct job_records *jobs)
{
    VEC_FREE(jobs);
}

bool store_read_jobs(struct store *store, uint32_t id, struct arena *arena, struct job_records *jobs, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store->reader, "SELECT record FROM jobs WHERE id = ?3 OR array_id = ?3 ORDER BY id",
                NUMBERS(id));
    for (const Job *job; query_next(&query) && (job = query_record(&query, 0, &job__descriptor, arena));)
        VEC_PUSH(jobs, job);
    return query_check(&query, err);
}
