/* Statements on SQLite. */
#include "lib/store/sqlite.h"

#include "lib/base/map.h"

enum { READ_TIMEOUT_MS = 5000, GROWTH_BYTES = 256 << 10 };

/* Once the disk has been full. The rest of the log's room goes back to the other files on it, such as jobs' scripts. */
#define KEEP_LOG_SHORT "PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 1048576"

struct sqlite {
    struct db db;
    sqlite3 *handle;
    struct map statements;
    int64_t page_size;
    bool was_full;   /* at the last failure */
    bool is_sparing; /* the next transaction does not wipe the pages that it frees */
};

static bool fail(struct sqlite *sqlite)
{
    sqlite->was_full = sqlite3_errcode(sqlite->handle) == SQLITE_FULL;
    return db_fail(&sqlite->db, sqlite3_errmsg(sqlite->handle));
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

static void close_db(struct db *db)
{
    struct sqlite *sqlite = (struct sqlite *)db;
    map_clear(&sqlite->statements, finalize);
    sqlite3_close(sqlite->handle);
    free(sqlite);
}

static void *open_rows(struct db *db, const char *sql, const struct values *values, bool once)
{
    struct sqlite *sqlite = (struct sqlite *)db;
    sqlite3_stmt *statement = once ? NULL : map_get(&sqlite->statements, (const void *)&sql, sizeof(sql));
    bool is_new = !statement;
    if (is_new && sqlite3_prepare_v2(sqlite->handle, sql, -1, &statement, NULL) != SQLITE_OK) {
        fail(sqlite);
        return NULL;
    }
    if (is_new && !once)
        map_put(&sqlite->statements, (const void *)&sql, sizeof(sql), statement);
    if (values->record)
        sqlite3_bind_blob64(statement, 1, values->record, values->size, SQLITE_STATIC);
    if (values->name)
        sqlite3_bind_text(statement, 2, values->name, -1, SQLITE_STATIC);
    for (int i = sqlite3_bind_parameter_count(statement); i >= 3; i--)
        sqlite3_bind_int64(statement, i, values->numbers[i - 3]);
    return statement;
}

static int next_row(struct db *db, void *rows)
{
    int result = sqlite3_step(rows);
    return result == SQLITE_ROW ? 1 : result == SQLITE_DONE || fail((struct sqlite *)db) ? 0 : -1;
}

static int64_t number(void *rows, int column)
{
    return sqlite3_column_int64(rows, column);
}

static const void *bytes(void *rows, int column, size_t *size)
{
    int type = sqlite3_column_type(rows, column);
    const void *data = sqlite3_column_blob(rows, column);
    *size = (size_t)sqlite3_column_bytes(rows, column);
    return type != SQLITE_BLOB && type != SQLITE_TEXT ? NULL : data ? data : "";
}

static void close_rows(void *rows, bool once)
{
    sqlite3_reset(rows);
    sqlite3_clear_bindings(rows);
    if (once)
        sqlite3_finalize(rows);
}

static bool change(struct db *db, const char *sql, const struct values *values)
{
    void *rows = open_rows(db, sql, values, false);
    bool ok = rows && next_row(db, rows) == 0;
    if (rows)
        close_rows(rows, false);
    return ok;
}

static bool begin(struct db *db)
{
    return change(db, "BEGIN IMMEDIATE", &(struct values){0});
}

/* New pages go to the log first. If the disk filled before they reached the file, the log could never be emptied, and
 * nothing could be deleted. So the file is given their room before they are committed. */
static bool reserve_room(struct sqlite *sqlite)
{
    void *rows = open_rows(&sqlite->db, "PRAGMA page_count", &(struct values){0}, false);
    sqlite3_int64 size = rows && next_row(&sqlite->db, rows) == 1 ? number(rows, 0) * sqlite->page_size : -1;
    if (rows)
        close_rows(rows, false);
    if (size < 0)
        return false;
    if (sqlite3_file_control(sqlite->handle, "main", SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK)
        return true;
    return db_fail(&sqlite->db, sqlite3_errstr(SQLITE_FULL));
}

static bool end(struct db *db, bool commits)
{
    struct sqlite *sqlite = (struct sqlite *)db;
    bool committed = commits && reserve_room(sqlite) && change(db, "COMMIT", &(struct values){0});
    if (!committed && !sqlite3_get_autocommit(sqlite->handle))
        sqlite3_exec(sqlite->handle, "ROLLBACK", NULL, NULL, NULL);
    if (sqlite->is_sparing)
        sqlite3_exec(sqlite->handle, WIPE_FREED_PAGES, NULL, NULL, NULL);
    sqlite->is_sparing = false;
    return committed;
}

/* A checkpoint lets the log start again from its beginning. Wiping a freed page writes it to the log, so without
 * this a full disk would refuse the very deletions that could empty it. */
static bool make_room(struct db *db)
{
    struct sqlite *sqlite = (struct sqlite *)db;
    if (!sqlite->was_full)
        return false;
    sqlite3_exec(sqlite->handle, KEEP_LOG_SHORT, NULL, NULL, NULL);
    sqlite3_wal_checkpoint(sqlite->handle, NULL);
    sqlite->is_sparing = sqlite3_exec(sqlite->handle, "PRAGMA secure_delete = FAST", NULL, NULL, NULL) == SQLITE_OK;
    return true;
}

static sqlite3 *open_reader(const char *path, struct error *err)
{
    sqlite3 *handle = NULL;
    if (sqlite3_open_v2(path, &handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(handle, READ_TIMEOUT_MS) == SQLITE_OK)
        return handle;
    error_set(err, "cannot use the database %s: %s", path, sqlite3_errmsg(handle));
    sqlite3_close(handle);
    return NULL;
}

/* SQLite acts on a hint of size only for a file that grows by chunks. */
static void prepare_to_reserve(struct sqlite *sqlite)
{
    void *rows = open_rows(&sqlite->db, "PRAGMA page_size", &(struct values){0}, true);
    if (rows && next_row(&sqlite->db, rows) == 1)
        sqlite->page_size = number(rows, 0);
    if (rows)
        close_rows(rows, true);
    sqlite3_file_control(sqlite->handle, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){GROWTH_BYTES});
}

struct db *sqlite_open(const char *path, const struct schema *schema, bool writes, struct error *err)
{
    static const struct db_kind kind = {close_db, begin, change,     end,     open_rows, next_row,
                                        number,   bytes, close_rows, "BEGIN", make_room};
    sqlite3 *handle = writes ? schema_open(path, schema, err) : open_reader(path, err);
    if (!handle)
        return NULL;
    struct sqlite *sqlite = xcalloc(1, sizeof(*sqlite));
    *sqlite = (struct sqlite){{&kind}, handle};
    if (writes)
        prepare_to_reserve(sqlite);
    return &sqlite->db;
}
