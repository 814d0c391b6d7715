#include "lib/store/db/sqlite.h"

#include "lib/store/db/driver.h"
#include "lib/store/db/sqlite_file.h"
#include "lib/store/db/sqlite_room.h"

enum { READ_TIMEOUT_MS = 5000 };

struct sqlite {
    struct db db;
    sqlite3 *handle;
    int64_t page_size;
    bool was_full;     /* at the last failure */
    bool skips_wiping; /* the next transaction does not wipe the pages that it frees */
};

static struct sqlite *sqlite_of(struct db *db)
{
    return CONTAINER_OF(db, struct sqlite, db);
}

static void note_failure(struct sqlite *sqlite)
{
    sqlite->was_full = sqlite3_errcode(sqlite->handle) == SQLITE_FULL;
    db_note_trouble(&sqlite->db, sqlite3_errmsg(sqlite->handle));
}

static void close_db(struct db *db)
{
    struct sqlite *sqlite = sqlite_of(db);
    sqlite3_close(sqlite->handle);
    free(sqlite);
}

static void unprepare(void *prepared)
{
    sqlite3_finalize(prepared);
}

static int bind_value(sqlite3_stmt *prepared, int number, const struct db_value *value)
{
    if (value->type == DB_NUMBER)
        return sqlite3_bind_int64(prepared, number, value->number);
    if (value->type == DB_NAME)
        return sqlite3_bind_text64(prepared, number, value->bytes, value->size, SQLITE_STATIC, SQLITE_UTF8);
    return sqlite3_bind_blob64(prepared, number, value->bytes, value->size, SQLITE_STATIC);
}

/* The cursor is the prepared statement itself. */
static void *open_cursor(struct db *db, struct statement *statement, const struct arguments *arguments)
{
    struct sqlite *sqlite = sqlite_of(db);
    sqlite3_stmt *prepared = statement->prepared;
    int code = prepared ? SQLITE_OK : sqlite3_prepare_v2(sqlite->handle, statement->sql, -1, &prepared, NULL);
    statement->prepared = prepared;
    for (size_t i = 0; code == SQLITE_OK && i < arguments->count; i++)
        code = bind_value(prepared, (int)i + 1, arguments->items[i]);
    if (code == SQLITE_OK)
        return prepared;
    note_failure(sqlite);
    return NULL;
}

static enum fetch fetch(struct db *db, void *cursor)
{
    int code = sqlite3_step(cursor);
    if (code == SQLITE_ROW)
        return FETCH_ROW;
    if (code == SQLITE_DONE)
        return FETCH_END;
    note_failure(sqlite_of(db));
    return FETCH_FAILED;
}

static void close_cursor(void *cursor)
{
    sqlite3_reset(cursor);
    sqlite3_clear_bindings(cursor);
}

static const char *column_name(void *cursor, int column)
{
    return column < sqlite3_column_count(cursor) ? sqlite3_column_name(cursor, column) : NULL;
}

static int64_t number(void *cursor, int column)
{
    return sqlite3_column_int64(cursor, column);
}

static const void *bytes(void *cursor, int column, size_t *size)
{
    const void *data = sqlite3_column_blob(cursor, column);
    *size = (size_t)sqlite3_column_bytes(cursor, column);
    return data;
}

static bool change(struct db *db, struct statement *statement, const struct arguments *arguments)
{
    void *cursor = open_cursor(db, statement, arguments);
    if (!cursor)
        return false;
    bool ok = fetch(db, cursor) != FETCH_FAILED;
    close_cursor(cursor);
    return ok;
}

static bool changed_a_row(struct db *db)
{
    return sqlite3_changes(sqlite_of(db)->handle) > 0;
}

bool sqlite_run_script(struct db *db, const char *script)
{
    struct sqlite *sqlite = sqlite_of(db);
    if (sqlite3_exec(sqlite->handle, script, NULL, NULL, NULL) == SQLITE_OK)
        return true;
    note_failure(sqlite);
    return false;
}

bool sqlite_empty_log(struct db *db)
{
    struct sqlite *sqlite = sqlite_of(db);
    if (sqlite3_wal_checkpoint_v2(sqlite->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) == SQLITE_OK)
        return true;
    note_failure(sqlite);
    return false;
}

static bool begin(struct db *db)
{
    return db_change(db, "BEGIN IMMEDIATE", DB_NO_VALUES);
}

static bool commit(struct sqlite *sqlite)
{
    int code = sqlite_room_reserve(sqlite->handle, sqlite->page_size);
    if (code == SQLITE_OK)
        return db_change(&sqlite->db, "COMMIT", DB_NO_VALUES);
    sqlite->was_full = code == SQLITE_FULL;
    db_note_trouble(&sqlite->db, sqlite3_errstr(code));
    return false;
}

static bool end(struct db *db, bool commits)
{
    struct sqlite *sqlite = sqlite_of(db);
    bool committed = commits && commit(sqlite);
    if (!committed && !sqlite3_get_autocommit(sqlite->handle))
        sqlite3_exec(sqlite->handle, "ROLLBACK", NULL, NULL, NULL);
    if (sqlite->skips_wiping)
        sqlite3_exec(sqlite->handle, WIPE_FREED_PAGES, NULL, NULL, NULL);
    sqlite->skips_wiping = false;
    return committed;
}

/* Wiping a freed page writes it to the log, so a full disk would refuse the very deletions that could empty it. */
static bool make_room(struct db *db)
{
    struct sqlite *sqlite = sqlite_of(db);
    if (!sqlite->was_full)
        return false;
    sqlite_room_shorten_log(sqlite->handle);
    sqlite->skips_wiping = sqlite3_exec(sqlite->handle, "PRAGMA secure_delete = FAST", NULL, NULL, NULL) == SQLITE_OK;
    return true;
}

static struct sqlite *sqlite_new(sqlite3 *handle)
{
    static const struct db_driver driver = {
        .parameter_mark = '?',
        .begin_snapshot = "BEGIN",
        .close = close_db,
        .unprepare = unprepare,
        .begin = begin,
        .change = change,
        .end = end,
        .make_room = make_room,
        .changed_a_row = changed_a_row,
        .open_cursor = open_cursor,
        .fetch = fetch,
        .close_cursor = close_cursor,
        .column_name = column_name,
        .number = number,
        .bytes = bytes,
    };
    struct sqlite *sqlite = xcalloc(1, sizeof(*sqlite));
    sqlite->db.driver = &driver;
    sqlite->handle = handle;
    return sqlite;
}

static struct db *refuse(sqlite3 *handle, const char *path, struct error *err)
{
    error_set(err, "cannot use the database %s: %s", path, sqlite3_errmsg(handle));
    sqlite3_close(handle);
    return NULL;
}

/* Counting its memory has SQLite take a lock, which all the threads share, for each allocation. Once the library is
 * in use it ignores this. */
static void configure_library(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

struct db *sqlite_open_reader(const char *path, struct error *err)
{
    sqlite3 *handle = NULL;
    configure_library();
    if (sqlite3_open_v2(path, &handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return refuse(handle, path, err);
    sqlite3_busy_timeout(handle, READ_TIMEOUT_MS);
    return &sqlite_new(handle)->db;
}

static struct db *open_for_writing(const char *path, const struct migrations *migrations, struct sqlite_check **later,
                                   struct error *err)
{
    configure_library();
    sqlite3 *handle = sqlite_file_open(path, migrations, later, err);
    if (!handle)
        return NULL;
    int64_t page_size = sqlite_room_set_up(handle);
    if (!page_size)
        return refuse(handle, path, err);
    struct sqlite *sqlite = sqlite_new(handle);
    sqlite->page_size = page_size;
    return &sqlite->db;
}

struct db *sqlite_open_writer(const char *path, const struct migrations *migrations, struct sqlite_check **later,
                              struct error *err)
{
    struct db *db = open_for_writing(path, migrations, later, err);
    if (db)
        sqlite_room_lengthen_log(sqlite_of(db)->handle);
    return db;
}

struct db *sqlite_open_copy(const char *path, const struct migrations *migrations, struct error *err)
{
    struct db *db = open_for_writing(path, migrations, NULL, err);
    if (db)
        sqlite3_db_config(sqlite_of(db)->handle, SQLITE_DBCONFIG_ENABLE_FKEY, 0, NULL);
    return db;
}
