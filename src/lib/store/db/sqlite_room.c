#include "lib/store/db/sqlite_room.h"

#include "lib/base/arena.h"

enum {
    GROWTH_BYTES = 256 << 10,
    /* SQLite empties the log once it has 1,000 pages of 4 KiB, and then writes it again from the start. */
    LOG_BYTES = 1024 * 4096,
    /* A large commit lengthens the log only until then. This leaves room for an ordinary one. */
    LOG_LIMIT_BYTES = LOG_BYTES + LOG_BYTES / 4,
};

bool sqlite_ask_number(sqlite3 *handle, const char *sql, int64_t *number)
{
    sqlite3_stmt *statement = NULL;
    *number = 0;
    if (sqlite3_prepare_v2(handle, sql, -1, &statement, NULL) != SQLITE_OK)
        return false;
    if (sqlite3_step(statement) == SQLITE_ROW)
        *number = sqlite3_column_int64(statement, 0);
    return sqlite3_finalize(statement) == SQLITE_OK;
}

int64_t sqlite_room_set_up(sqlite3 *handle)
{
    int64_t page_size;
    /* SQLite acts on a hint of size only for a file that grows by chunks. */
    sqlite3_file_control(handle, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){GROWTH_BYTES});
    return sqlite_ask_number(handle, "PRAGMA page_size", &page_size) ? page_size : 0;
}

int sqlite_room_reserve(sqlite3 *handle, int64_t page_size)
{
    int64_t pages;
    if (!sqlite_ask_number(handle, "PRAGMA page_count", &pages))
        return sqlite3_errcode(handle);
    sqlite3_int64 size = pages * page_size;
    /* SQLite has only one code for a hint that fails, whatever the cause. */
    return sqlite3_file_control(handle, "main", SQLITE_FCNTL_SIZE_HINT, &size) == SQLITE_OK ? SQLITE_OK : SQLITE_FULL;
}

/* 0 if it is not known. */
static int64_t measure_log(sqlite3 *handle)
{
    sqlite3_file *log = NULL;
    sqlite3_int64 size = 0;
    if (sqlite3_file_control(handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&log) != SQLITE_OK)
        return 0;
    if (!log || !log->pMethods || log->pMethods->xFileSize(log, &size) != SQLITE_OK)
        return 0;
    return size;
}

/* SQLite writes the log itself: a transaction of that size is flushed to the log, and then taken back. That leaves the
 * database as it was, and the log's file as long as it has become. */
void sqlite_room_lengthen_log(sqlite3 *handle)
{
    SCOPED(arena, arena);
    sqlite3_exec(handle, arena_printf(&arena, "PRAGMA journal_size_limit = %d", LOG_LIMIT_BYTES), NULL, NULL, NULL);
    if (sqlite3_exec(handle, "BEGIN IMMEDIATE", NULL, NULL, NULL) != SQLITE_OK)
        return;
    /* A small cache spills as it goes, so that the filler is never all in memory. */
    const char *fill = arena_printf(&arena,
                                    "PRAGMA cache_size = 16;"
                                    "CREATE TABLE log_filler (zeros BLOB);"
                                    "INSERT INTO log_filler (zeros) VALUES (zeroblob(%d))",
                                    LOG_BYTES);
    int64_t cache_size;
    if (measure_log(handle) < LOG_BYTES && sqlite_ask_number(handle, "PRAGMA cache_size", &cache_size)) {
        if (sqlite3_exec(handle, fill, NULL, NULL, NULL) == SQLITE_OK)
            sqlite3_db_cacheflush(handle);
        sqlite3_exec(handle, arena_printf(&arena, "PRAGMA cache_size = %d", (int)cache_size), NULL, NULL, NULL);
    }
    if (!sqlite3_get_autocommit(handle))
        sqlite3_exec(handle, "ROLLBACK", NULL, NULL, NULL);
}

void sqlite_room_shorten_log(sqlite3 *handle)
{
    sqlite3_exec(handle, "PRAGMA wal_autocheckpoint = 200; PRAGMA journal_size_limit = 1048576", NULL, NULL, NULL);
    sqlite3_wal_checkpoint(handle, NULL); /* which lets the log start again from its beginning */
}
