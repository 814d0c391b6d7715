/* The cluster's memory: live jobs and their history, in one database: a SQLite file, or PostgreSQL.
 *
 * A store has three connections, so that three threads can work at once: one commits, one reads history, and the
 * event loop makes the other calls. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
#include "lib/model/job.h"
#include "lib/wire/message.pb-c.h"

struct store;

/* Whether the place is a PostgreSQL URL, and not a file's path. */
bool store_is_shared(const char *place);

/* Between them, these two create or migrate the database. One that is damaged, or from a newer Berth, is refused and
 * left as it is. Only a store that has won the lead may commit; one that is not shared always wins. */
struct store *store_open(const char *place, struct error *err);
enum lead { LEAD_WON, LEAD_IS_TAKEN, LEAD_FAILED };
enum lead store_lead(struct store *store, struct error *err);
void store_close(struct store *store);

/* Whether no other controller can have taken over yet. Once it is false, tell nobody anything more: even a commit that
 * failed may have been stored. It must be asked at least once a minute. */
bool store_leads(struct store *store);
/* Higher for each new leader; 0 for a store that is not shared. */
uint64_t store_epoch(const struct store *store);

/* Adds the count of jobs to `*jobs`. */
bool store_back_up(const char *place, const char *path, int64_t now, size_t *jobs, struct error *err);

/* What a backup held, for telling what may have been rolled back. Zeroed means empty. */
struct restored {
    struct arena arena;
    size_t jobs;
    uint32_t earlier_first_id; /* set by the caller: where an earlier restore went on from, if that is known */
    Recovery recovery;
    struct numbers running, waiting; /* job ids */
    struct words machines;           /* that it trusts */
};

void restored_done(struct restored *restored);
/* It needs a store that holds nothing, and a path to work at. */
bool store_restore(const char *place, const char *path, const char *scratch, int64_t now_ms, struct restored *restored,
                   struct error *err);

/* Changes that are stored together or not at all. Zeroed means empty. Records are copied as they are added. */
struct batch {
    struct arena arena;
    VEC(struct change) changes;
};

void batch_done(struct batch *batch);

/* A payload goes by the id of its job, or of its array. */
void batch_put_payload(struct batch *batch, uint32_t id, const Payload *payload);
void batch_drop_payload(struct batch *batch, uint32_t id);
void batch_put_spec(struct batch *batch, int64_t spec_id, const JobSpec *spec);
void batch_put_job(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid);
/* Keeps a run of a job that is about to run again. */
void batch_put_attempt(struct batch *batch, const Job *job, int64_t spec_id, uint32_t uid);
void batch_put_step(struct batch *batch, const Step *step);
void batch_put_node(struct batch *batch, const NodeStatus *status);
void batch_put_amendment(struct batch *batch, bool of_partition, const Amendment *amendment);
void batch_drop_amendments(struct batch *batch);
/* The one record of its type: Accounts, Reservations, Network or Recovery. */
void batch_put_document(struct batch *batch, const void *record);
void batch_put_meter(struct batch *batch, const Meter *meter);
/* Replaces one of the same node and start. */
void batch_put_outage(struct batch *batch, const Outage *outage);
void batch_drop_outage(struct batch *batch, const char *node, int64_t start_time);
/* Replaces one of the same node and start. */
void batch_put_capacity(struct batch *batch, const Capacity *capacity);
void batch_move_to_spec(struct batch *batch, uint32_t id, int64_t spec_id);

/* A purge goes through the jobs in order of id, a piece at a time. Set `before` and zero the rest. */
struct purge {
    int64_t before[PURGE_KINDS]; /* what had ended by then goes; 0 keeps all of that kind */
    bool has_begun, is_over;
    uint32_t next_id, last_id;
};

struct purge_terms {
    uint32_t last_job_id; /* that has been given out */
    void *context;
    /* For a job or array that must stay, whatever the store says of its age. */
    bool (*keeps)(void *context, uint32_t id);
};

/* Adds the next piece to the batch. No commit may be under way. */
bool store_purge_piece(struct store *store, struct purge *purge, const struct purge_terms *terms, struct batch *batch,
                       struct error *err);

/* Returns once the batch is on disk. */
bool store_commit(struct store *store, const struct batch *batch, struct error *err);

/* Each record is on the heap, and the callee takes it over. */
struct store_visitor {
    void *context;
    void (*amendment)(void *context, bool of_partition, Amendment *amendment);
    void (*node)(void *context, NodeStatus *status);
    /* In order of id. `spec` is NULL if the previous job had the same one. */
    void (*job)(void *context, Job *job, int64_t spec_id, JobSpec *spec);
    void (*step)(void *context, Step *step);       /* those that are running, after all the jobs */
    void (*document)(void *context, void *record); /* before any meter */
    void (*meter)(void *context, Meter *meter);
    void (*open_outage)(void *context, Outage *outage);       /* after the nodes and documents */
    void (*payload)(void *context, uint32_t id, size_t size); /* each that is stored, after all the jobs */
};

struct store_counters {
    uint32_t last_job_id;
    int64_t last_spec_id;
};

/* Reads the jobs that had not ended by `since`, each with the rest of its array. */
bool store_load(struct store *store, int64_t since, const struct store_visitor *visitor,
                struct store_counters *counters, struct error *err);

/* Release 0.1.0's purge could delete a spec that other jobs still used, and its id could then go to another user's.
 * Once for each database that comes from that release, this gives each such job a spec made from its own record, holds
 * it if it waits, and appends its id. `complete_spec` sets the user, gid and group of a heap record from its uid, and
 * a partition if it has none. */
bool store_repair(struct store *store, void (*complete_spec)(void *context, JobSpec *spec), void *context,
                  struct numbers *ids, struct error *err);

/* A heap record, which is empty if there is none. NULL if it cannot be read. */
Network *store_read_network(struct store *store, struct error *err);

/* These three return false if the store cannot be read. What is not there is NULL, or no records. */
bool store_read_payload(struct store *store, uint32_t id, struct arena *arena, const Payload **payload,
                        struct error *err);
bool store_read_spec(struct store *store, uint32_t id, struct arena *arena, const JobSpec **spec, struct error *err);

struct job_records {
    const Job **items;
    size_t count, capacity;
};

void job_records_done(struct job_records *jobs);
/* Appends the job with this id, or every task of the array with it, in order. */
bool store_read_jobs(struct store *store, uint32_t id, struct arena *arena, struct job_records *jobs,
                     struct error *err);

/* These two append the answer as frames, the last of which is a Failure if the database cannot be read. */
void store_answer_history(struct store *store, const ListHistory *query, const char *cluster, struct buf *frames);
void store_answer_usage(struct store *store, const ListUsage *query, int64_t now, struct buf *frames);
