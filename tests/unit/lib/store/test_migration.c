/* SQLite's real migrations, stopped at each of their writes in turn: by a kill, and by a disk that has filled. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/store/db/sqlite_file.h"
#include "lib/store/schema.h"
#include "support.h"

enum { FIRST_RELEASED_FORMAT = 2 };
enum mishap { KILL, FULL_DISK };
enum ending { MIGRATED, REFUSED, UNDISTURBED, KILLED };

/* Job 7 has lost its spec, and step 900.0 its job. */
static const char fill[] =
    "CREATE TEMP TABLE ids AS WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 60)"
    "  SELECT id, CAST(printf('%200d', id) AS BLOB) AS record FROM n;"
    "INSERT INTO specs SELECT id, record FROM ids WHERE id <> 7;"
    "INSERT INTO jobs SELECT id, nullif(id % 2, 0), id, 1000, id * 10, record FROM ids;"
    "INSERT INTO attempts SELECT id, 0, NULL, id, 1000, id * 5, record FROM ids WHERE id % 7 = 0;"
    "INSERT INTO outages SELECT printf('%500d', id), id, 0, id + 1, x'cd' FROM ids;"
    "INSERT INTO steps SELECT id, 0, 0, 0, record FROM ids UNION ALL SELECT 900, 0, 0, 0, x'ab';";

static const char list_rows[] =
    "SELECT id, array_id, spec_id, uid, end_time, hex(record) FROM jobs ORDER BY id;"
    "SELECT id, attempt, array_id, spec_id, uid, end_time, hex(record) FROM attempts ORDER BY id;"
    "SELECT job_id, attempt, id, running, hex(record) FROM steps ORDER BY job_id;"
    "SELECT node, end_time FROM outages ORDER BY end_time;"
    "SELECT id, hex(record) FROM specs ORDER BY id;"
    "SELECT sql FROM sqlite_master ORDER BY name;"
    "PRAGMA user_version;"
    "PRAGMA integrity_check;";

static enum mishap mishap;
static int writes_left;

static ssize_t unlucky_pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    if (writes_left-- > 0)
        return pwrite(fd, bytes, size, offset);
    if (mishap == KILL)
        raise(SIGKILL);
    errno = ENOSPC;
    return -1;
}

static ssize_t unlucky_write(int fd, const void *bytes, size_t size)
{
    ssize_t written = unlucky_pwrite(fd, bytes, size, lseek(fd, 0, SEEK_CUR));
    if (written > 0)
        lseek(fd, written, SEEK_CUR);
    return written;
}

/* Which of these SQLite uses depends on how it was built. */
static void intercept_writes(void)
{
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    vfs->xSetSystemCall(vfs, "write", (sqlite3_syscall_ptr)unlucky_write);
    vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)unlucky_pwrite);
    vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)unlucky_pwrite);
}

static bool migrate(void)
{
    sqlite3 *handle = sqlite_file_open("./db", &sqlite_migrations, NULL, &(struct error){0});
    sqlite3_close(handle);
    return handle != NULL;
}

static enum ending migrate_until(int writes, enum mishap what)
{
    int status;
    pid_t child = fork();
    if (!child) {
        mishap = what;
        writes_left = writes;
        intercept_writes();
        bool has_migrated = migrate();
        if (!has_migrated)
            _exit(REFUSED);
        _exit(writes_left >= 0 ? UNDISTURBED : MIGRATED);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    assert_int_equal(WTERMSIG(status), SIGKILL);
    return KILLED;
}

static int add_row(void *out, int count, char **values, UNUSED char **names)
{
    for (int i = 0; i < count; i++)
        buf_printf(out, "%s|", values[i] ? values[i] : "");
    buf_puts(out, "\n");
    return 0;
}

static const char *ask(struct arena *arena, const char *sql)
{
    SCOPED(buf, rows);
    sqlite3 *handle;
    assert_int_equal(sqlite3_open_v2("./db", &handle, SQLITE_OPEN_READONLY, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(handle, sql, add_row, &rows, NULL), SQLITE_OK);
    sqlite3_close(handle);
    return arena_strdup(arena, buf_text(&rows));
}

static void make_old_database(size_t format, struct buf *file)
{
    struct migrations up_to_format = {.scripts = sqlite_migrations.scripts, .count = format};
    sqlite_file_remove("./db");
    sqlite3 *handle = sqlite_file_open("./db", &up_to_format, NULL, &(struct error){0});
    assert_int_equal(sqlite3_exec(handle, "PRAGMA foreign_keys = OFF", NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(handle, fill, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(handle);
    assert_true(file_read("./db", 1 << 20, file));
}

static void try_each_write(size_t format, enum mishap what)
{
    SCOPED(arena, arena);
    SCOPED(buf, file);
    make_old_database(format, &file);
    const char *old = ask(&arena, list_rows);
    assert_true(migrate());
    const char *new = ask(&arena, list_rows);
    size_t left_old = 0, left_new = 0;
    for (int writes = 0;; writes++) {
        SCOPED(arena, scratch);
        sqlite_file_remove("./db");
        assert_true(file_replace_bytes("./db", file.data, file.size, 0600));
        enum ending ending = migrate_until(writes, what);
        if (ending == UNDISTURBED)
            break;
        const char *rows = ask(&scratch, list_rows);
        bool is_old = streq(rows, old);
        if (ending != KILLED)
            assert_int_equal(ending, is_old ? REFUSED : MIGRATED);
        left_old += is_old;
        left_new += !is_old;
        if (is_old) {
            assert_true(migrate());
            rows = ask(&scratch, list_rows);
        }
        assert_string_equal(rows, new);
        assert_string_equal(ask(&scratch, "SELECT source, row_key, hex(record) FROM set_aside"), "steps|900/0/0|AB|\n");
    }
    assert_true(left_old > 10 && left_new > 10);
}

TEST(a_kill_at_any_write_leaves_the_old_format_or_the_new)
{
    for (size_t format = FIRST_RELEASED_FORMAT; format < sqlite_migrations.count; format++)
        try_each_write(format, KILL);
}

TEST(so_does_a_disk_that_fills_at_any_write)
{
    try_each_write(FIRST_RELEASED_FORMAT, FULL_DISK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_kill_at_any_write_leaves_the_old_format_or_the_new),
        CASE(so_does_a_disk_that_fills_at_any_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
