/* Creating, checking and migrating a SQLite database. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/store/sqlite.h"

enum { APPLICATION_ID = 0x42727468 /* "Brth" */, BUSY_TIMEOUT_MS = 5000, DEFAULT_LOG_SIZE = 1024 * (4096 + 24) };

static bool read_number(sqlite3 *db, const char *sql, int64_t *number)
{
    sqlite3_stmt *statement = NULL;
    bool found =
        sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW;
    *number = found ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return found;
}

static bool refuse_damaged(const char *path, const char *cause, struct error *err)
{
    error_set(err, "the database %s is damaged (%s), and was left as it is", path, cause);
    err->code = ERR_STORE_DAMAGED;
    error_hint(err,
               "restore it from a backup, or move it and its -wal file aside to start with no jobs and no history");
    return false;
}

static bool inspect(sqlite3 *db, const char *path, const struct schema *schema, int64_t *version, struct error *err)
{
    int64_t application, sound;
    if (!read_number(db, "PRAGMA application_id", &application) || !read_number(db, "PRAGMA user_version", version))
        return sqlite3_errcode(db) == SQLITE_CORRUPT || sqlite3_errcode(db) == SQLITE_NOTADB
                   ? refuse_damaged(path, sqlite3_errmsg(db), err)
                   : FAIL(err, "cannot read %s: %s", path, sqlite3_errmsg(db));
    if (application != APPLICATION_ID || *version < 1)
        return refuse_damaged(path, "it is empty, or not Berth's", err);
    if ((size_t)*version > schema->count) {
        error_set(err, "the database %s has format %d, from a newer Berth, and was left as it is", path, (int)*version);
        error_hint(err, "this release reads formats up to %zu; run the newer one", schema->count);
        return false;
    }
    return (read_number(db, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound) && sound) ||
           refuse_damaged(path, "its pages fail SQLite's check", err);
}

/* Through a connection that cannot write, not even to tidy up the log. */
static bool check(const char *path, const struct schema *schema, int64_t *version, struct error *err)
{
    sqlite3 *db = NULL;
    bool ok = sqlite3_open_v2(path, &db, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK
                  ? inspect(db, path, schema, version, err)
                  : FAIL(err, "cannot open %s: %s", path, sqlite3_errmsg(db));
    sqlite3_close(db);
    return ok;
}

static bool migrate(sqlite3 *db, const struct schema *schema, size_t version)
{
    if (version == schema->count)
        return true;
    SCOPED(buf, sql);
    buf_puts(&sql, "BEGIN IMMEDIATE;");
    for (size_t i = version; i < schema->count; i++)
        buf_puts(&sql, schema->migrations[i]);
    buf_printf(&sql, "PRAGMA application_id = %d; PRAGMA user_version = %zu; COMMIT;", APPLICATION_ID, schema->count);
    return sqlite3_exec(db, sql.data, NULL, NULL, NULL) == SQLITE_OK;
}

static sqlite3 *open_at(const char *path, const struct schema *schema, size_t version, const char *modes,
                        struct error *err)
{
    sqlite3 *db = NULL;
    if (sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS) == SQLITE_OK &&
        sqlite3_exec(db, modes, NULL, NULL, NULL) == SQLITE_OK && migrate(db, schema, version))
        return db;
    error_set(err, "cannot set up %s: %s", path, sqlite3_errmsg(db));
    sqlite3_close(db);
    return NULL;
}

/* Under another name first, so that an empty or half-made database is never taken for a new one. */
static bool create(const char *path, const struct schema *schema, struct error *err)
{
    SCOPED(arena, arena);
    const char *draft = arena_printf(&arena, "%s.new", path);
    unlink(draft);
    SCOPED_FD fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    SCOPED_FD dir = open(path_parent(&arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || dir < 0)
        return FAIL(err, "cannot create %s: %s", path, strerror(errno));
    sqlite3 *db = open_at(draft, schema, 0, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;", err);
    if (!db)
        return false;
    sqlite3_close(db);
    return (fsync(fd) == 0 && rename(draft, path) == 0 && fsync(dir) == 0) ||
           FAIL(err, "cannot create %s: %s", path, strerror(errno));
}

/* A flush of a file that has grown must also record its size, which takes about twice as long. So the log is given
 * from the start the size that it has at a checkpoint. SQLite reads no further than its last sound frame. */
static void lengthen_log(sqlite3 *db, const char *log_path)
{
    enum { PIECE = 4096 };
    static const char zeros[PIECE];
    int64_t version;
    SCOPED_FD fd = read_number(db, "PRAGMA user_version", &version) /* which makes the file */
                       ? open(log_path, O_WRONLY | O_APPEND | O_CLOEXEC)
                       : -1;
    off_t size = fd < 0 ? DEFAULT_LOG_SIZE : lseek(fd, 0, SEEK_END);
    while (size < DEFAULT_LOG_SIZE && fd_write_all(fd, zeros, PIECE))
        size += PIECE;
}

sqlite3 *schema_open(const char *path, const struct schema *schema, struct error *err)
{
    SCOPED(arena, arena);
    int64_t version = (int64_t)schema->count;
    bool is_new = access(path, F_OK) != 0 && errno == ENOENT;
    const char *log_path = arena_printf(&arena, "%s-wal", path);
    if (is_new && access(log_path, F_OK) == 0) {
        refuse_damaged(path, "it is missing, but its -wal file is there", err);
        return NULL;
    }
    if (is_new ? !create(path, schema, err) : !check(path, schema, &version, err))
        return NULL;
    /* A large commit lengthens the log only until the next checkpoint. The limit leaves room for an ordinary one. */
    const char *modes = arena_printf(&arena,
                                     "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" WIPE_FREED_PAGES
                                     "PRAGMA journal_size_limit = %d;",
                                     DEFAULT_LOG_SIZE + DEFAULT_LOG_SIZE / 4);
    sqlite3 *db = open_at(path, schema, (size_t)version, modes, err);
    if (db)
        lengthen_log(db, log_path);
    return db;
}
