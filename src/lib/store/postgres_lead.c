/* Becoming the one controller that writes, and staying so. */
#include <inttypes.h>
#include <poll.h>

#include "lib/base/dates.h"
#include "lib/store/postgres.h"

/* A controller whose own loop has hung for the last of these lets the lead go. */
enum { TICK_MS = 50, BEAT_MS = 500, LONGEST_HANG_MS = 60000 };

/* One lock for each schema, so that clusters can share a database. The number spells "Brth". */
#define LOCK_CLASS "1114797160"
#define LOCK_ID "(SELECT oid::int FROM pg_namespace WHERE nspname = current_schema())"

/* A leader that is frozen or cut off keeps its session, and so the lock. The server's own timeouts miss one that stops
 * in the middle of a batch. */
static const char depose_if_stalled[] =
    "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
    " WHERE locktype = 'advisory' AND granted AND classid = " LOCK_CLASS " AND objid = " LOCK_ID
    " AND datname = current_database() AND wait_event_type = 'Client'"
    " AND clock_timestamp() - state_change > ?3 * interval '1 ms'";

static bool ask_number(struct db *db, const char *sql, int64_t first, int64_t *number)
{
    SCOPED(query, query);
    query_begin(&query, db, sql, NUMBERS(first));
    *number = query_next(&query) ? query_number(&query, 0) : 0;
    return !query.failed;
}

static bool read_version(struct db *db, const struct schema *schema, int64_t *version, struct error *err)
{
    if (!ask_number(db, "SELECT to_regclass('berth_leader') IS NOT NULL", 0, version) ||
        (*version && !ask_number(db, "SELECT version FROM berth_leader", 0, version)))
        return FAIL(err, "cannot read the StateStore: %s", db->trouble);
    if ((uint64_t)*version <= schema->count)
        return true;
    error_set(err, "the StateStore has format %" PRId64 ", from a newer Berth, and was left as it is", *version);
    error_hint(err, "this release reads formats up to %zu; run the newer one", schema->count);
    return false;
}

bool postgres_read_format(struct db *db, const struct schema *schema, size_t *format, struct error *err)
{
    int64_t version;
    if (!read_version(db, schema, &version, err))
        return false;
    *format = (size_t)version;
    return version || FAIL(err, "the StateStore is empty");
}

/* Names are kept as bytes, since they need not be valid in the server's encoding. */
static void add_migration(struct buf *sql, const char *text)
{
    static const char *const words[][2] = {
        {"INTEGER", "BIGINT"}, {"BLOB", "BYTEA"}, {"TEXT", "BYTEA"}, {"WITHOUT ROWID", ""}};
    while (*text) {
        size_t i = 0;
        while (i < COUNT(words) && strncmp(text, words[i][0], strlen(words[i][0])) != 0)
            i++;
        buf_add(sql, i < COUNT(words) ? words[i][1] : text, i < COUNT(words) ? strlen(words[i][1]) : 1);
        text += i < COUNT(words) ? strlen(words[i][0]) : 1;
    }
}

/* Statements that are sent together are one transaction. */
static bool migrate(struct postgres *postgres, const struct schema *schema, struct error *err)
{
    SCOPED(buf, sql);
    int64_t version;
    if (!read_version(&postgres->db, schema, &version, err))
        return false;
    buf_puts(
        &sql,
        "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';");
    if (!version)
        buf_puts(&sql, "CREATE TABLE berth_leader (version BIGINT NOT NULL, epoch BIGINT NOT NULL);"
                       "INSERT INTO berth_leader VALUES (0, 0);");
    for (size_t i = (size_t)version; i < schema->count; i++)
        add_migration(&sql, schema->migrations[i]);
    buf_printf(&sql, "UPDATE berth_leader SET version = %zu", schema->count);
    return postgres_run(postgres, sql.data) || FAIL(err, "cannot set up the StateStore: %s", postgres->db.trouble);
}

static void *beat(void *context)
{
    struct postgres *postgres = context;
    for (unsigned tick = 1; postgres->beats && clock_steady_ms() - postgres->wanted_at_ms < LONGEST_HANG_MS; tick++) {
        poll(NULL, 0, TICK_MS);
        if (tick % (BEAT_MS / TICK_MS) || pthread_mutex_trylock(&postgres->lock) != 0)
            continue;
        postgres_run(postgres, "SELECT");
        pthread_mutex_unlock(&postgres->lock);
    }
    return NULL;
}

enum lead postgres_lead(struct db *db, const struct schema *schema, struct error *err)
{
    struct postgres *postgres = (struct postgres *)db;
    int64_t has_lock, epoch = 0, unused;
    bool ok = ask_number(db, "SELECT pg_try_advisory_lock(" LOCK_CLASS ", " LOCK_ID ")", 0, &has_lock);
    if (ok && !has_lock && ask_number(db, depose_if_stalled, STALL_MS, &unused))
        return LEAD_IS_TAKEN;
    if (has_lock && !migrate(postgres, schema, err))
        return LEAD_FAILED;
    /* No less than the time, so that it is also higher after a move to another database. */
    if (!has_lock ||
        !ask_number(db, "UPDATE berth_leader SET epoch = greatest(epoch + 1, ?3) RETURNING epoch", clock_wall_ms(),
                    &epoch) ||
        !postgres_run(postgres, "SELECT")) {
        error_set(err, "cannot use the StateStore: %s", db->trouble);
        return LEAD_FAILED;
    }
    postgres->epoch = epoch;
    postgres->beats = true;
    postgres->wanted_at_ms = clock_steady_ms();
    if (pthread_create(&postgres->heart, NULL, beat, postgres) != 0)
        abort();
    return LEAD_WON;
}

bool postgres_leads(struct db *db)
{
    struct postgres *postgres = (struct postgres *)db;
    postgres->wanted_at_ms = clock_steady_ms();
    return postgres->beats && postgres->wanted_at_ms < postgres->lease_end_ms;
}
