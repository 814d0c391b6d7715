/* What the parts of the store share. */
#pragma once

#include <sqlite3.h>

#include "store/store.h"

/* The end_time of a job that has not ended, so that one range of the index holds everything live. */
#define NOT_ENDED INT64_MAX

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
    MOVE_TO_SPEC,
    KEEP_LAST_ID,
    PURGE_SPECS,
    PURGE_STEPS,
    PURGE_ATTEMPTS,
    PURGE_JOBS,
    PURGE_OUTAGES,
    PURGE_UNUSED_SPECS,
    BEGIN,
    COMMIT,
    CHANGE_KINDS
};

struct store {
    sqlite3 *writer, *reader, *historian;
    sqlite3_stmt *changes[CHANGE_KINDS], *payload;
};

/* Entry i takes a database from version i to version i + 1. */
struct schema {
    const char *const *migrations;
    size_t count;
};

extern const struct schema store_schema;

/* A connection for writing, to a database at the schema's last version. */
sqlite3 *schema_open(const char *path, const struct schema *schema, struct error *err);

bool changes_prepare(struct store *store);

/* A statement that is finalized when it leaves scope. */
struct query {
    sqlite3_stmt *statement;
    int result;
};

void query_done(struct query *query);
/* Prepares the statement and binds `first` to its ?1, if it has one. */
void query_begin(struct query *query, sqlite3 *db, const char *sql, int64_t first);
/* False after the last row, or on an error; then `result` is SQLITE_DONE only if all went well. */
bool query_next(struct query *query);
/* Unpacks a column as record_unpack() does. If that fails, so does the query. */
void *query_record(struct query *query, int column, const ProtobufCMessageDescriptor *type, struct arena *arena);

/* Calls `visit` for each job that the request selects, in order. The records last until it returns, and the spec is the
 * same for as long as its id is. False if the database cannot be read. */
bool history_each(struct store *store, const ListHistory *request, int64_t now,
                  void (*visit)(void *context, const JobInfo *info, int64_t spec_id), void *context, struct error *err);
