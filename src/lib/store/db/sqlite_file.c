#include "lib/store/db/sqlite_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/store/db/sqlite_room.h"

enum { BUSY_TIMEOUT_MS = 5000 };

static bool run(sqlite3 *handle, const char *script)
{
    return sqlite3_exec(handle, script, NULL, NULL, NULL) == SQLITE_OK;
}

/* A table that gains a foreign key is made again and the old one dropped, which SQLite allows only while the keys are
 * not enforced. So they are checked here, before the commit. Returns one of SQLite's codes; if it is not SQLITE_OK,
 * closing the connection takes everything back. */
static int migrate(sqlite3 *handle, const struct migrations *migrations, size_t format)
{
    SCOPED(buf, script);
    int64_t page_size = sqlite_room_set_up(handle), broken_keys;
    buf_puts(&script, "PRAGMA foreign_keys = OFF; BEGIN IMMEDIATE;");
    for (size_t i = format; i < migrations->count; i++)
        buf_puts(&script, migrations->scripts[i]);
    buf_printf(&script, "PRAGMA application_id = %d; PRAGMA user_version = %zu;", SQLITE_APPLICATION_ID,
               migrations->count);
    if (!page_size || !run(handle, script.data))
        return sqlite3_errcode(handle);
    if (!sqlite_ask_number(handle, "SELECT count(*) FROM pragma_foreign_key_check", &broken_keys))
        return sqlite3_errcode(handle);
    if (broken_keys)
        return SQLITE_CONSTRAINT;
    /* A new database has no log that could be left holding its pages. */
    int code = format ? sqlite_room_reserve(handle, page_size) : SQLITE_OK;
    if (code == SQLITE_OK && !run(handle, "COMMIT"))
        return sqlite3_errcode(handle);
    return code;
}

static const char *describe(sqlite3 *handle, int code)
{
    return code == sqlite3_errcode(handle) ? sqlite3_errmsg(handle) : sqlite3_errstr(code);
}

static sqlite3 *open_for_writing(const char *path, const char *settings, struct error *err)
{
    sqlite3 *handle = NULL;
    if (sqlite3_open_v2(path, &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK &&
        sqlite3_busy_timeout(handle, BUSY_TIMEOUT_MS) == SQLITE_OK && run(handle, settings))
        return handle;
    error_set(err, "cannot set up %s: %s", path, sqlite3_errmsg(handle));
    sqlite3_close(handle);
    return NULL;
}

/* Under another name first, so that an empty or half-made database is never taken for a new one. */
static bool create(const char *path, const struct migrations *migrations, struct error *err)
{
    SCOPED(arena, arena);
    const char *draft = arena_printf(&arena, "%s.new", path);
    unlink(draft);
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL(err, "cannot create %s: %s", path, strerror(errno));
    close(fd);
    sqlite3 *handle = open_for_writing(draft, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;", err);
    if (!handle)
        return false;
    int code = migrate(handle, migrations, 0);
    if (code == SQLITE_OK && !run(handle, "PRAGMA journal_mode = WAL")) /* later, this would take four flushes */
        code = sqlite3_errcode(handle);
    if (code != SQLITE_OK)
        error_set(err, "cannot set up %s: %s", draft, describe(handle, code));
    sqlite3_close(handle);
    if (code != SQLITE_OK)
        return false;
    if (!file_install(draft, path))
        return FAIL(err, "cannot create %s: %s", path, strerror(errno));
    return true;
}

static bool upgrade(sqlite3 *handle, const char *path, const struct migrations *migrations, size_t format,
                    struct error *err)
{
    int code = migrate(handle, migrations, format);
    if (code == SQLITE_OK) {
        /* The log may now be larger than the database was. */
        sqlite3_wal_checkpoint_v2(handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        return true;
    }
    error_set(err, "cannot bring %s from format %zu to format %zu, so it was left as it is: %s", path, format,
              migrations->count, describe(handle, code));
    if (code == SQLITE_FULL)
        error_hint(err, "that needs free room of up to three times the database's size");
    return false;
}

static bool is_missing(const char *path)
{
    return access(path, F_OK) != 0 && errno == ENOENT;
}

sqlite3 *sqlite_file_open(const char *path, const struct migrations *migrations, struct sqlite_check **later,
                          struct error *err)
{
    SCOPED(arena, arena);
    size_t format = migrations->count;
    bool is_new = is_missing(path);
    if (is_new && access(arena_printf(&arena, "%s-wal", path), F_OK) == 0) {
        sqlite_refuse_damaged(path, "it is missing, but its -wal file is there", err);
        return NULL;
    }
    if (is_new && !create(path, migrations, err))
        return NULL;
    if (!is_new && !sqlite_check_file(path, migrations->count, &format, later, err))
        return NULL;

    sqlite3 *handle =
        open_for_writing(path, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" WIPE_FREED_PAGES, err);
    if (!handle)
        return NULL;
    bool ok = format == migrations->count || upgrade(handle, path, migrations, format, err);
    /* Once one statement's journal has gone to a file, so do those of all the others in its transaction. The
     * kernel has the pages too, so a small cache costs no time. */
    if (ok && !run(handle, "PRAGMA foreign_keys = ON; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -512"))
        ok = FAIL(err, "cannot set up %s: %s", path, sqlite3_errmsg(handle));
    if (!ok) {
        sqlite3_close(handle);
        return NULL;
    }
    return handle;
}

void sqlite_file_remove(const char *path)
{
    SCOPED(arena, arena);
    unlink(path);
    unlink(arena_printf(&arena, "%s-wal", path));
    unlink(arena_printf(&arena, "%s-shm", path));
}
