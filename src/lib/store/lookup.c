#include "lib/store/lookup.h"

#include "lib/store/documents.h"
#include "lib/store/salvage.h"

static bool refuse_damaged(const char *what, uint32_t id, struct error *err)
{
    return FAIL_AS(err, ERR_STORE_DAMAGED, "cannot read the state: the %s of job %u is damaged", what, id);
}

bool store_read_payload(struct store *store, uint32_t id, struct arena *arena, const Payload **payload,
                        struct error *err)
{
    SCOPED(query, query);
    *payload = NULL;
    query_begin(&query, store_reader(store), "SELECT record FROM payloads WHERE id = :id",
                DB_VALUES(db_number("id", id)));
    if (!query_next(&query))
        return query_check(&query, err);
    *payload = query_record(&query, "record", &payload__descriptor, arena);
    if (!*payload)
        return refuse_damaged("script", id, err);
    return true;
}

bool store_read_spec(struct store *store, uint32_t id, struct arena *arena, const JobSpec **spec, struct error *err)
{
    SCOPED(query, query);
    *spec = NULL;
    query_begin(&query, store_reader(store),
                "SELECT specs.record AS spec FROM jobs LEFT JOIN specs ON specs.id = spec_id WHERE jobs.id = :id",
                DB_VALUES(db_number("id", id)));
    if (!query_next(&query))
        return query_check(&query, err);
    *spec = salvage_read_spec(&query, arena);
    if (!*spec)
        return refuse_damaged("request", id, err);
    return true;
}

void job_records_done(struct job_records *jobs)
{
    VEC_FREE(jobs);
}

bool store_read_jobs(struct store *store, uint32_t id, struct arena *arena, struct job_records *jobs, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store_reader(store),
                "SELECT id, record AS job FROM jobs WHERE id = :id OR array_id = :id ORDER BY id",
                DB_VALUES(db_number("id", id)));
    while (query_next(&query)) {
        const Job *job = salvage_read_job(&query, arena);
        if (!job)
            return refuse_damaged("record", (uint32_t)query_number(&query, "id"), err);
        VEC_PUSH(jobs, job);
    }
    return query_check(&query, err);
}

Network *store_read_network(struct store *store, struct error *err)
{
    void *network;
    if (!document_read(store_reader(store), &network__descriptor, &network, err))
        return NULL;
    return network ? network : record_new(&network__descriptor);
}
