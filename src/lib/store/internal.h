/* What the parts of the store share. */
#pragma once

#include "lib/store/backup.h"
#include "lib/store/db.h"
#include "lib/store/load.h"
#include "lib/store/lookup.h"
#include "lib/store/purge.h"
#include "lib/store/restore.h"
#include "lib/wire/message.pb-c.h"

/* The end_time of a job that has not ended, so that one range of the index holds everything live. */
#define NOT_ENDED INT64_MAX

/* The jobs that had not ended by ?3, each with the rest of its array. */
#define LIVE_IDS                                                                                                       \
    "SELECT id FROM jobs WHERE end_time >= ?3 UNION SELECT id FROM jobs WHERE array_id IN"                             \
    " (SELECT +array_id FROM jobs WHERE end_time >= ?3)"

/* Names of counters. */
#define LAST_JOB_ID "last_job_id"
#define BACKUP_TIME "backup_time" /* only in a backup */

enum change_kind {
    PUT_PAYLOAD,
    DROP_PAYLOAD,
    PUT_SPEC,
    PUT_JOB,
    PUT_ATTEMPT,
    PUT_STEP,
    PUT_NODE,
    PUT_AMENDMENT,
    DROP_AMENDMENTS,
    PUT_DOCUMENT,
    PUT_METER,
    PUT_OUTAGE,
    DROP_OUTAGE,
    PUT_CAPACITY,
    PUT_PURGED_RUNS,
    MOVE_TO_SPEC,
    MOVE_ATTEMPT_TO_SPEC,
    PUT_COUNTER,
    DROP_COUNTER,
    DROP_JOBS,
    DROP_ATTEMPTS,
    DROP_STEPS,
    DROP_SPEC_IF_UNUSED,
    DROP_UNUSED_SPECS,
    DROP_OLD_OUTAGES,
    DROP_OLD_CAPACITIES,
    DROP_OLD_PURGED_RUNS,
    CHANGE_KINDS
};

extern const char *const change_statements[CHANGE_KINDS];

struct store {
    char *place;
    struct db *writer, *reader, *historian;
};

/* The record may be NULL. A name must outlast the batch. */
void batch_add(struct batch *batch, enum change_kind kind, const void *record, struct values values);
bool batch_commit(struct db *db, const struct batch *batch, struct error *err);

/* Says that the store cannot be read, if the query has failed. Returns whether it has not. */
bool query_check(const struct query *query, struct error *err);
struct store_counters read_counters(struct query *query, struct db *db);
/* A heap record; NULL if there is none, or if the query fails. */
void *read_document(struct query *query, struct db *db, const ProtobufCMessageDescriptor *type);

/* Calls `visit` for each job that the request selects, in order. The records last until it returns, and the spec is the
 * same for as long as its id is. False if the database cannot be read. */
bool history_each(struct store *store, const ListHistory *request,
                  void (*visit)(void *context, const JobInfo *info, int64_t spec_id), void *context, struct error *err);

/* Readies a copy of a backup to become a cluster's state, and says what it holds. */
bool rollback_prepare(struct db *copy, int64_t now_ms, struct restored *restored, struct error *err);

bool store_repair(struct store *store, void (*complete_spec)(void *context, JobSpec *spec), void *context,
                  struct numbers *ids, struct error *err);
void store_answer_history(struct store *store, const ListHistory *query, const char *cluster, struct buf *frames);
void store_answer_usage(struct store *store, const ListUsage *query, int64_t now, struct buf *frames);
