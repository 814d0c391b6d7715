/* Connections and queries. */
#include "store/internal.h"

enum { READ_TIMEOUT_MS = 5000 };

static bool open_reader(const char *path, sqlite3 **db)
{
    return sqlite3_open_v2(path, db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
           sqlite3_busy_timeout(*db, READ_TIMEOUT_MS) == SQLITE_OK;
}

struct store *store_open(const char *path, struct error *err)
{
    sqlite3 *writer = schema_open(path, &store_schema, err);
    if (!writer)
        return NULL;
    struct store *store = xcalloc(1, sizeof(*store));
    store->writer = writer;
    if (changes_prepare(store) && open_reader(path, &store->reader) && open_reader(path, &store->historian) &&
        sqlite3_prepare_v2(store->reader, "SELECT record FROM payloads WHERE id = ?1", -1, &store->payload, NULL) ==
            SQLITE_OK)
        return store;
    error_set(err, "cannot use the database %s: %s", path, sqlite3_errmsg(store->reader ? store->reader : writer));
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < CHANGE_KINDS; i++)
        sqlite3_finalize(store->changes[i]);
    sqlite3_finalize(store->payload);
    sqlite3_close(store->historian);
    sqlite3_close(store->reader);
    sqlite3_close(store->writer); /* last, so that it folds the log into the database */
    free(store);
}

void query_done(struct query *query)
{
    sqlite3_finalize(query->statement);
    query->statement = NULL;
}

void query_begin(struct query *query, sqlite3 *db, const char *sql, int64_t first)
{
    query_done(query);
    query->result = sqlite3_prepare_v2(db, sql, -1, &query->statement, NULL);
    if (query->result == SQLITE_OK && sqlite3_bind_parameter_count(query->statement))
        query->result = sqlite3_bind_int64(query->statement, 1, first);
}

bool query_next(struct query *query)
{
    if (query->result == SQLITE_OK || query->result == SQLITE_ROW)
        query->result = sqlite3_step(query->statement);
    return query->result == SQLITE_ROW;
}

void *query_record(struct query *query, int column, const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    const void *data = sqlite3_column_blob(query->statement, column);
    size_t size = (size_t)sqlite3_column_bytes(query->statement, column);
    void *record = sqlite3_column_type(query->statement, column) == SQLITE_BLOB
                       ? record_unpack(type, arena, size ? data : "", size)
                       : NULL;
    if (!record)
        query->result = SQLITE_CORRUPT;
    return record;
}
