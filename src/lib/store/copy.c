/* Backups, which are SQLite files whatever the store. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/store/internal.h"
#include "lib/store/postgres.h"

enum { FIRST_RELEASED_FORMAT = 2 };

/* Each selects the values of the change that puts a row back. */
static const struct table {
    enum change_kind put;
    int numbers;
    const char *select;
    size_t since_format;
} tables[] = {
    {PUT_PAYLOAD, 1, "SELECT record, NULL, id FROM payloads"},
    {PUT_SPEC, 1, "SELECT record, NULL, id FROM specs"},
    {PUT_JOB, 5, "SELECT record, NULL, id, array_id, spec_id, uid, end_time FROM jobs"},
    {PUT_ATTEMPT, 6, "SELECT record, NULL, id, array_id, spec_id, uid, end_time, attempt FROM attempts"},
    {PUT_STEP, 4, "SELECT record, NULL, job_id, attempt, id, running FROM steps"},
    {PUT_NODE, 0, "SELECT record, name FROM nodes"},
    {PUT_AMENDMENT, 1, "SELECT record, NULL, of_partition FROM amendments ORDER BY id"},
    {PUT_DOCUMENT, 0, "SELECT record, name FROM documents", 2},
    {PUT_METER, 0, "SELECT record, name FROM meters", 2},
    {PUT_OUTAGE, 3, "SELECT record, node, start_time, planned, end_time FROM outages", 2},
    {PUT_COUNTER, 1, "SELECT NULL, name, value FROM counters", 2},
    {PUT_CAPACITY, 2, "SELECT record, node, start_time, end_time FROM capacities", 3},
    {PUT_PURGED_RUNS, 2, "SELECT record, NULL, submit_time, end_time FROM purged_runs ORDER BY id", 3},
};

static bool copy_row(const struct query *row, const struct table *table, struct db *to)
{
    SCOPED(arena, arena);
    struct values values = {0};
    size_t size;
    const char *name = row->db->kind->bytes(row->rows, 1, &size);
    values.name = name ? arena_copy(&arena, name, size) : NULL;
    values.record = row->db->kind->bytes(row->rows, 0, &values.size);
    for (int i = 0; i < table->numbers; i++)
        values.numbers[i] = query_number(row, 2 + i);
    return to->kind->change(to, change_statements[table->put], &values);
}

/* All of it as it stood at one moment, or nothing. */
static bool copy(struct db *from, struct db *to, size_t format, size_t *jobs, struct error *err)
{
    SCOPED(query, rows);
    query_begin(&rows, from, from->kind->begin_snapshot, NULL);
    query_next(&rows);
    bool ok = to->kind->begin(to);
    for (const struct table *table = tables; ok && table < tables + COUNT(tables); table++) {
        if (table->since_format > format)
            continue;
        for (query_begin(&rows, from, table->select, NULL); ok && query_next(&rows); *jobs += table->put == PUT_JOB)
            ok = copy_row(&rows, table, to);
    }
    return to->kind->end(to, ok && !rows.failed) ||
           FAIL(err, rows.failed ? "cannot read the state: %s" : "cannot write the state: %s",
                rows.failed ? from->trouble : to->trouble);
}

/* A controller may be running on it, so it is not migrated here. Its backup has the same format. */
static bool read_format(struct db *db, const char *place, size_t *format, struct error *err)
{
    SCOPED(query, query);
    if (store_is_shared(place))
        return postgres_read_format(db, &store_schema, format, err);
    query_begin(&query, db, "PRAGMA user_version", NULL);
    *format = query_next(&query) ? (size_t)query_number(&query, 0) : 0;
    return (*format >= FIRST_RELEASED_FORMAT && *format <= store_schema.count) ||
           FAIL(err, "%s is not a database of this release of Berth, or of an earlier one", place);
}

static void remove_database(const char *path)
{
    SCOPED(arena, arena);
    unlink(path);
    unlink(arena_printf(&arena, "%s-wal", path));
    unlink(arena_printf(&arena, "%s-shm", path));
}

bool store_back_up(const char *place, const char *path, int64_t now, size_t *jobs, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(batch, dating);
    struct schema schema = {.migrations = store_schema.migrations};
    const char *draft = arena_printf(&arena, "%s.part", path);
    struct db *from = store_is_shared(place) ? postgres_open(place, false, err) : sqlite_open(place, NULL, false, err);
    remove_database(draft);
    struct db *to =
        from && read_format(from, place, &schema.count, err) ? sqlite_open(draft, &schema, true, err) : NULL;
    batch_add(&dating, PUT_COUNTER, NULL, (struct values){.name = BACKUP_TIME, .numbers = {now}});
    bool ok = to && copy(from, to, schema.count, jobs, err) && batch_commit(to, &dating, err);
    db_close(from);
    db_close(to);
    SCOPED_FD dir = open(path_parent(&arena, path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ok = ok &&
         ((rename(draft, path) == 0 && fsync(dir) == 0) || FAIL(err, "cannot write %s: %s", path, strerror(errno)));
    remove_database(draft);
    return ok;
}

static bool copy_file(const char *from, const char *to, struct error *err)
{
    char bytes[1 << 16];
    SCOPED_FD in = open(from, O_RDONLY | O_CLOEXEC);
    SCOPED_FD out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t size = -1;
    while (out >= 0 && (size = read(in, bytes, sizeof(bytes))) > 0 && fd_write_all(out, bytes, (size_t)size))
        continue;
    return size == 0 || FAIL(err, "cannot copy %s: %s", from, strerror(errno));
}

static bool is_unused(struct store *store, struct error *err)
{
    SCOPED(query, query);
    query_begin(&query, store->reader,
                "SELECT 1 FROM jobs UNION ALL SELECT 1 FROM counters UNION ALL SELECT 1 FROM documents WHERE name <> "
                "'Network' LIMIT 1",
                NULL);
    if (query_next(&query))
        return FAIL_HINTED(err, "the store already holds a cluster's jobs or accounts, and was left as it is",
                           "restore into a new state folder or an empty database");
    return !query.failed || FAIL(err, "cannot read the state: %s", store->reader->trouble);
}

/* Through a copy, since a backup from an earlier release is migrated and the file itself must not change. */
bool store_restore(const char *place, const char *path, const char *scratch, int64_t now_ms, struct restored *restored,
                   struct error *err)
{
    remove_database(scratch);
    struct db *from = copy_file(path, scratch, err) ? sqlite_open(scratch, &store_schema, true, err) : NULL;
    if (!from && err->code == ERR_STORE_DAMAGED)
        error_set(err, "%s is damaged, or is not a backup of Berth's", path);
    struct store *store = from ? store_open(place, err) : NULL;
    enum lead lead = store ? store_lead(store, err) : LEAD_FAILED;
    if (lead == LEAD_IS_TAKEN)
        error_set(err, "a controller is running on the StateStore; stop it with `berth down --keep-jobs`");
    bool ok = lead == LEAD_WON && is_unused(store, err) && rollback_prepare(from, now_ms, restored, err) &&
              copy(from, store->writer, store_schema.count, &restored->jobs, err);
    store_close(store);
    db_close(from);
    remove_database(scratch);
    return ok;
}
