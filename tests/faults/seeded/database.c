/* The store's file, read with plain SQL and none of the store's own code. */
#include <sqlite3.h>

#include "world.h"

static sqlite3 *db;

static sqlite3_stmt *ask(const char *sql)
{
    sqlite3_stmt *rows = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &rows, NULL) != SQLITE_OK)
        broken("the database is damaged: %s", sqlite3_errmsg(db));
    return rows;
}

/* The first number that it selects, or 0. */
static int64_t ask_number(const char *sql)
{
    sqlite3_stmt *rows = ask(sql);
    int64_t number = sqlite3_step(rows) == SQLITE_ROW ? sqlite3_column_int64(rows, 0) : 0;
    sqlite3_finalize(rows);
    return number;
}

static void *read_record(sqlite3_stmt *row, const ProtobufCMessageDescriptor *type)
{
    const uint8_t *bytes = sqlite3_column_blob(row, 0);
    void *record = protobuf_c_message_unpack(type, NULL, (size_t)sqlite3_column_bytes(row, 0), bytes);
    if (!record)
        broken("the database is damaged: a %s cannot be read", type->name);
    return record;
}

void database_open(void)
{
    static const char sql[] = "CREATE TABLE purged_jobs (id INTEGER, end_time INTEGER, record BLOB);"
                              "CREATE TRIGGER keep_copy AFTER DELETE ON jobs BEGIN"
                              " INSERT INTO purged_jobs VALUES (old.id, old.end_time, old.record); END";
    if (sqlite3_open("./berth.db", &db) != SQLITE_OK || sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        broken("the database cannot be opened: %s", sqlite3_errmsg(db));
}

void database_hide_tables(bool hides)
{
    const char *sql = hides ? "ALTER TABLE payloads RENAME record TO away; ALTER TABLE jobs RENAME record TO away"
                            : "ALTER TABLE payloads RENAME away TO record; ALTER TABLE jobs RENAME away TO record";
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        broken("the tables cannot be hidden: %s", sqlite3_errmsg(db));
}

void database_visit_jobs(void (*visit)(void *context, const Job *job), void *context)
{
    sqlite3_stmt *rows = ask("SELECT record, id FROM jobs UNION ALL SELECT record, id FROM purged_jobs ORDER BY id");
    while (sqlite3_step(rows) == SQLITE_ROW) {
        Job *job = read_record(rows, &job__descriptor);
        visit(context, job);
        job__free_unpacked(job, NULL);
    }
    sqlite3_finalize(rows);
}

static void check_owners(void)
{
    sqlite3_stmt *rows = ask("SELECT specs.record, runs.id, uid FROM (SELECT id, spec_id, uid FROM jobs UNION ALL"
                             " SELECT id, spec_id, uid FROM attempts) AS runs JOIN specs ON specs.id = spec_id");
    while (sqlite3_step(rows) == SQLITE_ROW) {
        JobSpec *spec = read_record(rows, &job_spec__descriptor);
        if (spec->uid != sqlite3_column_int64(rows, 2) || !streq(spec->user, name_of(spec->uid)) ||
            !streq(spec->group, name_of(spec->gid)))
            broken("a job has the wrong owner: %d is stored under %s:%s", sqlite3_column_int(rows, 1), spec->user,
                   spec->group);
        job_spec__free_unpacked(spec, NULL);
    }
    sqlite3_finalize(rows);
}

/* Statements select by these columns, so each must say what the record does. */
static void check_columns(void)
{
    sqlite3_stmt *rows = ask("SELECT record, id, array_id, end_time,"
                             " (SELECT max(attempt) + 1 FROM attempts WHERE attempts.id = jobs.id) FROM jobs");
    while (sqlite3_step(rows) == SQLITE_ROW) {
        Job *job = read_record(rows, &job__descriptor);
        bool is_over = job_has_ended(job) && !job->completing;
        if (job->id != sqlite3_column_int64(rows, 1) || job_first_id(job) != sqlite3_column_int64(rows, 2))
            broken("the database is damaged: job %u is stored under another id", job->id);
        if ((is_over ? job->end_time : INT64_MAX) != sqlite3_column_int64(rows, 3))
            broken("the database is damaged: job %u is stored under another end", job->id);
        if (job->attempt != sqlite3_column_int64(rows, 4))
            broken("the database is damaged: the attempts of job %u do not follow each other", job->id);
        job__free_unpacked(job, NULL);
    }
    sqlite3_finalize(rows);
}

void database_check(void)
{
    static const struct {
        const char *fault, *sql;
    } rules[] = {
        {"has no spec", "SELECT id FROM jobs WHERE spec_id NOT IN (SELECT id FROM specs)"},
        {"has an attempt with no spec", "SELECT id FROM attempts WHERE spec_id NOT IN (SELECT id FROM specs)"},
        {"has left an attempt behind", "SELECT id FROM attempts WHERE id NOT IN (SELECT id FROM jobs)"},
        {"has left a step behind", "SELECT job_id FROM steps WHERE job_id NOT IN (SELECT id FROM jobs)"},
        {"has an earlier attempt that is not its owner's",
         "SELECT id FROM attempts JOIN jobs USING (id) WHERE attempts.uid <> jobs.uid"},
        {"is live and has no script", "SELECT id FROM jobs WHERE end_time = 9223372036854775807 AND"
                                      " coalesce(array_id, id) NOT IN (SELECT id FROM payloads)"},
        {"has no script for sacct", "SELECT id FROM jobs WHERE coalesce(array_id, id) + (1 << 32) NOT IN"
                                    " (SELECT id FROM payloads)"},
        {"has left its script for sacct behind", "SELECT id - (1 << 32) FROM payloads WHERE id >= 1 << 32 AND"
                                                 " id - (1 << 32) NOT IN (SELECT id FROM jobs)"},
        {"is what is left of an array", "SELECT id FROM jobs WHERE array_id IN (SELECT id FROM purged_jobs) OR"
                                        " (array_id = id AND id + 1 IN (SELECT id FROM purged_jobs))"},
        {"is both stored and purged", "SELECT id FROM jobs WHERE id IN (SELECT id FROM purged_jobs)"},
    };
    for (size_t i = 0; i < COUNT(rules); i++) {
        int64_t id = ask_number(rules[i].sql);
        if (id)
            broken("the database is damaged: job %d %s", (int)id, rules[i].fault);
    }
    if (ask_number("SELECT max(end_time) FROM purged_jobs") >= MAX(1, world.purged_before))
        broken("a job is lost: one is purged before its time");
    if (ask_number("SELECT count(*) FROM pragma_foreign_key_check"))
        broken("the database is damaged: a foreign key is not kept");
    if (ask_number("SELECT count(*) FROM set_aside"))
        broken("the database is damaged: the store has set a record aside");
    check_owners();
    check_columns();
}

void database_check_rest(void)
{
    if (ask_number("SELECT count(*) FROM payloads WHERE id < 1 << 32"))
        broken("the database keeps the script of job %d for good", (int)ask_number("SELECT id FROM payloads"));
    if (ask_number("SELECT count(*) FROM outages WHERE end_time = 9223372036854775807"))
        broken("an outage never ends");
    if (!ask_number("SELECT integrity_check = 'ok' FROM pragma_integrity_check"))
        broken("the database is damaged: it fails SQLite's check");
    world.tally.purged = (uint64_t)ask_number("SELECT count(*) FROM purged_jobs");
}
