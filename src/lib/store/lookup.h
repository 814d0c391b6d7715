/* Reading single records by their key, for one thread at a time.
 *
 * What is not there is no error: the call succeeds, and gives NULL or no records. A call fails only if the database
 * cannot be read, or (with ERR_STORE_DAMAGED) if the record is there and is damaged. */
#pragma once

#include "lib/model/network.pb-c.h"
#include "lib/store/store.h"

/* By the id of its job, or of its array. */
bool store_read_payload(struct store *store, uint32_t id, struct arena *arena, const Payload **payload,
                        struct error *err);
/* By the id of a job that has it. */
bool store_read_spec(struct store *store, uint32_t id, struct arena *arena, const JobSpec **spec, struct error *err);

struct job_records {
    const Job **items;
    size_t count, capacity;
};

void job_records_done(struct job_records *jobs);
/* Appends the job with this id, or every task of the array with it, in order. */
bool store_read_jobs(struct store *store, uint32_t id, struct arena *arena, struct job_records *jobs,
                     struct error *err);

/* A heap record, which is empty if there is none. NULL if it cannot be read. The store need not lead. */
Network *store_read_network(struct store *store, struct error *err);
