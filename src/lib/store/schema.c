/* The tables, in SQLite's words. postgres_lead.c translates the types. */
#include "lib/store/db.h"

/* A released entry never changes: add another. Each `record` is a packed protobuf record; the other columns
 * repeat what queries select by. */
static const char *const migrations[] = {
    "CREATE TABLE payloads (id INTEGER PRIMARY KEY, record BLOB NOT NULL);"
    "CREATE TABLE specs (id INTEGER PRIMARY KEY, record BLOB NOT NULL);"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, array_id INTEGER, spec_id INTEGER NOT NULL, uid INTEGER NOT NULL,"
    "  end_time INTEGER NOT NULL, record BLOB NOT NULL);"
    "CREATE INDEX jobs_by_end ON jobs (end_time);"
    "CREATE INDEX jobs_by_array ON jobs (array_id) WHERE array_id IS NOT NULL;"
    "CREATE TABLE attempts (id INTEGER, attempt INTEGER, array_id INTEGER, spec_id INTEGER NOT NULL,"
    "  uid INTEGER NOT NULL, end_time INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (id, attempt));"
    "CREATE TABLE steps (job_id INTEGER, attempt INTEGER, id INTEGER, running INTEGER NOT NULL, record BLOB NOT NULL,"
    "  PRIMARY KEY (job_id, attempt, id)) WITHOUT ROWID;"
    "CREATE TABLE nodes (name TEXT PRIMARY KEY, record BLOB NOT NULL);"
    "CREATE TABLE amendments (id INTEGER PRIMARY KEY, of_partition INTEGER NOT NULL, record BLOB NOT NULL);",

    "CREATE TABLE documents (name TEXT PRIMARY KEY, record BLOB NOT NULL);"
    "CREATE TABLE meters (name TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE outages (node TEXT, start_time INTEGER, planned INTEGER, end_time INTEGER NOT NULL,"
    "  record BLOB NOT NULL, PRIMARY KEY (node, start_time, planned)) WITHOUT ROWID;"
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);",

    "CREATE INDEX jobs_by_spec ON jobs (spec_id);"
    "CREATE INDEX attempts_by_spec ON attempts (spec_id);"
    "CREATE TABLE purged_runs (id INTEGER PRIMARY KEY, submit_time INTEGER NOT NULL, end_time INTEGER NOT NULL,"
    "  record BLOB NOT NULL);"
    "CREATE TABLE capacities (node TEXT, start_time INTEGER, end_time INTEGER NOT NULL, record BLOB NOT NULL,"
    "  PRIMARY KEY (node, start_time)) WITHOUT ROWID;"
    "INSERT INTO counters SELECT 'specs_unchecked', 1 FROM jobs LIMIT 1;",
};

const struct schema store_schema = {migrations, COUNT(migrations)};
