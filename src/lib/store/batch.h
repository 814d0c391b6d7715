/* Changes that are stored together or not at all. A batch only gathers them, and store_commit() writes them.
 *
 * Records are copied as they are added. The store's rules are checked once the whole batch has been applied, so a step
 * may be added before its job, and a job before its spec. */
#pragma once

#include "lib/model/cluster.pb-c.h"
#include "lib/model/job.h"
#include "lib/model/policy.pb-c.h"
#include "lib/store/db/db.h"

/* Zeroed means empty. It may be moved by assignment. */
struct batch {
    struct arena arena;
    VEC(struct change) changes;
};

void batch_done(struct batch *batch);
bool batch_is_empty(const struct batch *batch);
/* Appends the other's changes, and leaves it empty. */
void batch_take_over(struct batch *batch, struct batch *other);

/* A payload goes by the id of its job, or of its array, and is put only once. */
void batch_put_payload(struct batch *batch, uint32_t id, const Payload *payload);
void batch_drop_payload(struct batch *batch, uint32_t id);

/* Each of these replaces any record that has the same key. */
void batch_put_spec(struct batch *batch, int64_t spec_id, const JobSpec *spec);
void batch_put_job(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid);
/* Keeps a run of a job that is about to run again. */
void batch_put_attempt(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid);
void batch_put_step(struct batch *batch, const Step *step);
void batch_put_node(struct batch *batch, const NodeStatus *status);
/* The one record of its type: Accounts, Reservations, Network or Recovery. */
void batch_put_document(struct batch *batch, const void *record);
/* Each is a document of this name, which sorts by its id. */
#define TRANSACTION_NAME "Transaction %010u"
void batch_put_transaction(struct batch *batch, const Transaction *transaction);
/* One that is empty is deleted. */
void batch_put_crontab(struct batch *batch, const Crontab *crontab);
void batch_put_meter(struct batch *batch, const Meter *meter);
/* The key of these two is the node and the start. */
void batch_put_outage(struct batch *batch, const Outage *outage);
void batch_put_capacity(struct batch *batch, const Capacity *capacity);

/* Gives a stored job another spec. */
void batch_move_to_spec(struct batch *batch, uint32_t id, int64_t spec_id);
/* Only an outage that was not planned. */
void batch_drop_outage(struct batch *batch, const char *node, int64_t start_time);

/* Amendments are loaded in the order in which they were put. */
void batch_put_amendment(struct batch *batch, bool of_partition, const Amendment *amendment);
void batch_drop_amendments(struct batch *batch);

/* The rest is for the store's other modules, which have statements of their own. */

/* The statement is a constant. The values are copied, but not the bytes that they borrow: those must outlast the batch,
 * as they do if one of the three functions below has made the value. */
void batch_add(struct batch *batch, const char *sql, struct db_values values);
struct db_value batch_record(struct batch *batch, const char *parameter, const void *record);
struct db_value batch_bytes(struct batch *batch, const char *parameter, const void *bytes, size_t size);
struct db_value batch_name(struct batch *batch, const char *parameter, const char *name);

size_t batch_count(const struct batch *batch);

/* As one transaction. */
bool batch_commit(const struct batch *batch, struct db *db, struct error *err);
