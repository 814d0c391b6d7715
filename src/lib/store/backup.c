#include "lib/store/backup.h"

#include <errno.h>

#include "lib/base/files.h"
#include "lib/store/copy.h"
#include "lib/store/counters.h"
#include "lib/store/db/postgres.h"
#include "lib/store/db/postgres_lead.h"
#include "lib/store/db/sqlite.h"
#include "lib/store/db/sqlite_file.h"
#include "lib/store/schema.h"
#include "lib/store/store.h"

enum { FIRST_RELEASED_FORMAT = 2 };

static bool read_format(struct db *db, const char *place, size_t *format, struct error *err)
{
    SCOPED(query, query);
    if (store_is_shared(place)) {
        if (!postgres_read_format(db, postgres_migrations.count, format, err))
            return false;
        if (!*format)
            return FAIL(err, "the StateStore is empty");
        return true;
    }
    *format = (size_t)query_one_number(&query, db, "PRAGMA user_version", DB_NO_VALUES);
    if (query.failed)
        return FAIL(err, "cannot read %s: %s", place, db_trouble(db));
    if (*format < FIRST_RELEASED_FORMAT || *format > sqlite_migrations.count)
        return FAIL(err, "%s is not a database of this release of Berth, or of an earlier one", place);
    return true;
}

static bool write_draft(struct db *from, size_t format, const char *draft, int64_t now, size_t *jobs, struct error *err)
{
    SCOPED(batch, dating);
    struct migrations up_to_format = {.scripts = sqlite_migrations.scripts, .count = format};
    struct db *to = sqlite_open_copy(draft, &up_to_format, err);
    if (!to)
        return false;
    counter_put(&dating, COUNTER_BACKUP_TIME, now);
    bool ok = copy_database(from, to, format, jobs, err) && batch_commit(&dating, to, err);
    if (ok && !sqlite_empty_log(to))
        ok = FAIL(err, "cannot write %s: %s", draft, db_trouble(to));
    db_close(to);
    return ok;
}

bool store_back_up(const char *place, const char *path, int64_t now, size_t *jobs, struct error *err)
{
    SCOPED(arena, arena);
    const char *draft = arena_printf(&arena, "%s.part", path);
    struct db *from =
        store_is_shared(place) ? postgres_open(place, POSTGRES_STAYS_BROKEN, err) : sqlite_open_reader(place, err);
    if (!from)
        return false;
    size_t format;
    sqlite_file_remove(draft);
    bool ok = read_format(from, place, &format, err) && write_draft(from, format, draft, now, jobs, err);
    db_close(from);
    if (ok && !file_install(draft, path))
        ok = FAIL(err, "cannot write %s: %s", path, strerror(errno));
    sqlite_file_remove(draft);
    return ok;
}
