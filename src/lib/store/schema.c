/* A released script never changes. To change the format, add one to each of the two lists, and keep a database of the
 * format before it in tests/cluster/released. */
#include "lib/store/schema.h"

#include <assert.h>

#include "lib/base/util.h"
#include "lib/store/db/postgres.h"

/* Before format 4, nothing kept a row from outliving what it referred to, and a change by hand can still do that. A
 * step or an attempt that has no job is set aside. A spec that is missing gets an empty record, which is read as a
 * damaged one. */
#define SQLITE_MEND_REFERENCES                                                                                         \
    "INSERT INTO set_aside (source, row_key, is_reported, record)"                                                     \
    "  SELECT 'steps', job_id || '/' || attempt || '/' || id, 0, record FROM steps"                                    \
    "  WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = steps.job_id);"                                            \
    "DELETE FROM steps WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = steps.job_id);"                            \
    "INSERT INTO set_aside (source, row_key, is_reported, record)"                                                     \
    "  SELECT 'attempts', id || '/' || attempt, 0, record FROM attempts"                                               \
    "  WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = attempts.id);"                                             \
    "DELETE FROM attempts WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = attempts.id);"                          \
    "INSERT INTO specs (id, record) SELECT DISTINCT spec_id, x''"                                                      \
    "  FROM (SELECT spec_id FROM jobs UNION ALL SELECT spec_id FROM attempts) AS runs"                                 \
    "  WHERE NOT EXISTS (SELECT 1 FROM specs WHERE specs.id = runs.spec_id);"

#define POSTGRES_MEND_REFERENCES                                                                                       \
    "WITH strays AS (DELETE FROM steps WHERE NOT EXISTS (SELECT FROM jobs WHERE jobs.id = steps.job_id)"               \
    "    RETURNING job_id, attempt, id, record)"                                                                       \
    "  INSERT INTO set_aside (source, row_key, is_reported, record)"                                                   \
    "  SELECT 'steps', convert_to(concat_ws('/', job_id, attempt, id), 'UTF8'), 0, record FROM strays;"                \
    "WITH strays AS (DELETE FROM attempts WHERE NOT EXISTS (SELECT FROM jobs WHERE jobs.id = attempts.id)"             \
    "    RETURNING id, attempt, record)"                                                                               \
    "  INSERT INTO set_aside (source, row_key, is_reported, record)"                                                   \
    "  SELECT 'attempts', convert_to(concat_ws('/', id, attempt), 'UTF8'), 0, record FROM strays;"                     \
    "INSERT INTO specs (id, record) SELECT DISTINCT spec_id, ''::bytea"                                                \
    "  FROM (SELECT spec_id FROM jobs UNION ALL SELECT spec_id FROM attempts) AS runs"                                 \
    "  WHERE NOT EXISTS (SELECT FROM specs WHERE specs.id = runs.spec_id);"

const char sqlite_mend_references[] = SQLITE_MEND_REFERENCES;

static const char *const sqlite_scripts[] = {
    /* Format 1 */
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

    /* Format 2, of release 0.1.0 */
    "CREATE TABLE documents (name TEXT PRIMARY KEY, record BLOB NOT NULL);"
    "CREATE TABLE meters (name TEXT PRIMARY KEY, record BLOB NOT NULL) WITHOUT ROWID;"
    "CREATE TABLE outages (node TEXT, start_time INTEGER, planned INTEGER, end_time INTEGER NOT NULL,"
    "  record BLOB NOT NULL, PRIMARY KEY (node, start_time, planned)) WITHOUT ROWID;"
    "CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);",

    /* Format 3. For the counter, see repair.h. */
    "CREATE INDEX jobs_by_spec ON jobs (spec_id);"
    "CREATE INDEX attempts_by_spec ON attempts (spec_id);"
    "CREATE TABLE purged_runs (id INTEGER PRIMARY KEY, submit_time INTEGER NOT NULL, end_time INTEGER NOT NULL,"
    "  record BLOB NOT NULL);"
    "CREATE TABLE capacities (node TEXT, start_time INTEGER, end_time INTEGER NOT NULL, record BLOB NOT NULL,"
    "  PRIMARY KEY (node, start_time)) WITHOUT ROWID;"
    "INSERT INTO counters (name, value) SELECT 'specs_unchecked', 1 FROM jobs LIMIT 1;",

    /* Format 4: foreign keys. SQLite adds one only by making the table again. Those that refer to a job are served by
     * their table's primary key, and those that refer to a spec by the two indexes of format 3. */
    "CREATE TABLE set_aside (id INTEGER PRIMARY KEY, source TEXT NOT NULL, row_key TEXT NOT NULL,"
    "  is_reported INTEGER NOT NULL, record BLOB NOT NULL);" SQLITE_MEND_REFERENCES

    "CREATE TABLE new_jobs (id INTEGER PRIMARY KEY, array_id INTEGER,"
    "  spec_id INTEGER NOT NULL REFERENCES specs (id) DEFERRABLE INITIALLY DEFERRED,"
    "  uid INTEGER NOT NULL, end_time INTEGER NOT NULL, record BLOB NOT NULL);"
    "INSERT INTO new_jobs (id, array_id, spec_id, uid, end_time, record)"
    "  SELECT id, array_id, spec_id, uid, end_time, record FROM jobs;"
    "DROP TABLE jobs;"
    "ALTER TABLE new_jobs RENAME TO jobs;"
    "CREATE INDEX jobs_by_end ON jobs (end_time);"
    "CREATE INDEX jobs_by_array ON jobs (array_id) WHERE array_id IS NOT NULL;"
    "CREATE INDEX jobs_by_spec ON jobs (spec_id);"

    "CREATE TABLE new_attempts (id INTEGER NOT NULL REFERENCES jobs (id) DEFERRABLE INITIALLY DEFERRED,"
    "  attempt INTEGER NOT NULL, array_id INTEGER,"
    "  spec_id INTEGER NOT NULL REFERENCES specs (id) DEFERRABLE INITIALLY DEFERRED,"
    "  uid INTEGER NOT NULL, end_time INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (id, attempt));"
    "INSERT INTO new_attempts (id, attempt, array_id, spec_id, uid, end_time, record)"
    "  SELECT id, attempt, array_id, spec_id, uid, end_time, record FROM attempts;"
    "DROP TABLE attempts;"
    "ALTER TABLE new_attempts RENAME TO attempts;"
    "CREATE INDEX attempts_by_spec ON attempts (spec_id);"

    "CREATE TABLE new_steps (job_id INTEGER REFERENCES jobs (id) DEFERRABLE INITIALLY DEFERRED,"
    "  attempt INTEGER, id INTEGER, running INTEGER NOT NULL, record BLOB NOT NULL,"
    "  PRIMARY KEY (job_id, attempt, id)) WITHOUT ROWID;"
    "INSERT INTO new_steps (job_id, attempt, id, running, record)"
    "  SELECT job_id, attempt, id, running, record FROM steps;"
    "DROP TABLE steps;"
    "ALTER TABLE new_steps RENAME TO steps;",

    /* Format 5. Each of SQLite's indexes of jobs ends with the id, unasked. */
    "CREATE INDEX jobs_by_uid ON jobs (uid);"
    "CREATE INDEX outages_by_end ON outages (end_time);" SQLITE_MEND_REFERENCES,
};

/* Names are kept as bytes, since they need not be valid in the server's encoding. */
static const char *const postgres_scripts[] = {
    /* Format 1 */
    "CREATE TABLE payloads (id BIGINT PRIMARY KEY, record BYTEA NOT NULL);"
    "CREATE TABLE specs (id BIGINT PRIMARY KEY, record BYTEA NOT NULL);"
    "CREATE TABLE jobs (id BIGINT PRIMARY KEY, array_id BIGINT, spec_id BIGINT NOT NULL, uid BIGINT NOT NULL,"
    "  end_time BIGINT NOT NULL, record BYTEA NOT NULL);"
    "CREATE INDEX jobs_by_end ON jobs (end_time);"
    "CREATE INDEX jobs_by_array ON jobs (array_id) WHERE array_id IS NOT NULL;"
    "CREATE TABLE attempts (id BIGINT, attempt BIGINT, array_id BIGINT, spec_id BIGINT NOT NULL,"
    "  uid BIGINT NOT NULL, end_time BIGINT NOT NULL, record BYTEA NOT NULL, PRIMARY KEY (id, attempt));"
    "CREATE TABLE steps (job_id BIGINT, attempt BIGINT, id BIGINT, running BIGINT NOT NULL, record BYTEA NOT NULL,"
    "  PRIMARY KEY (job_id, attempt, id));"
    "CREATE TABLE nodes (name BYTEA PRIMARY KEY, record BYTEA NOT NULL);"
    "CREATE TABLE amendments (id BIGINT PRIMARY KEY, of_partition BIGINT NOT NULL, record BYTEA NOT NULL);",

    /* Format 2, of release 0.1.0 */
    "CREATE TABLE documents (name BYTEA PRIMARY KEY, record BYTEA NOT NULL);"
    "CREATE TABLE meters (name BYTEA PRIMARY KEY, record BYTEA NOT NULL);"
    "CREATE TABLE outages (node BYTEA, start_time BIGINT, planned BIGINT, end_time BIGINT NOT NULL,"
    "  record BYTEA NOT NULL, PRIMARY KEY (node, start_time, planned));"
    "CREATE TABLE counters (name BYTEA PRIMARY KEY, value BIGINT NOT NULL);",

    /* Format 3 */
    "CREATE INDEX jobs_by_spec ON jobs (spec_id);"
    "CREATE INDEX attempts_by_spec ON attempts (spec_id);"
    "CREATE TABLE purged_runs (id BIGINT PRIMARY KEY, submit_time BIGINT NOT NULL, end_time BIGINT NOT NULL,"
    "  record BYTEA NOT NULL);"
    "CREATE TABLE capacities (node BYTEA, start_time BIGINT, end_time BIGINT NOT NULL, record BYTEA NOT NULL,"
    "  PRIMARY KEY (node, start_time));"
    "INSERT INTO counters (name, value) SELECT 'specs_unchecked', 1 FROM jobs LIMIT 1;",

    /* Format 4 */
    "CREATE TABLE set_aside (id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, source BYTEA NOT NULL,"
    "  row_key BYTEA NOT NULL, is_reported BIGINT NOT NULL, record BYTEA NOT NULL);" POSTGRES_MEND_REFERENCES

    "ALTER TABLE jobs ADD FOREIGN KEY (spec_id) REFERENCES specs (id) DEFERRABLE INITIALLY DEFERRED;"
    "ALTER TABLE attempts ADD FOREIGN KEY (id) REFERENCES jobs (id) DEFERRABLE INITIALLY DEFERRED;"
    "ALTER TABLE attempts ADD FOREIGN KEY (spec_id) REFERENCES specs (id) DEFERRABLE INITIALLY DEFERRED;"
    "ALTER TABLE steps ADD FOREIGN KEY (job_id) REFERENCES jobs (id) DEFERRABLE INITIALLY DEFERRED;"

    /* Each transaction begins with this. Its lock on the epoch's row makes a new leader wait for the transaction. */
    "CREATE FUNCTION berth_check_epoch(own BIGINT) RETURNS void LANGUAGE plpgsql AS $$ BEGIN"
    "  PERFORM FROM berth_leader WHERE epoch = own FOR SHARE;"
    "  IF NOT FOUND THEN RAISE 'another controller leads now' USING ERRCODE = '" SQLSTATE_DEPOSED "'; END IF;"
    " END $$;",

    /* Format 5 */
    "CREATE INDEX jobs_by_uid ON jobs (uid, id);"
    "CREATE INDEX outages_by_end ON outages (end_time);" POSTGRES_MEND_REFERENCES,
};

static_assert(COUNT(sqlite_scripts) == COUNT(postgres_scripts), "each format has a script for both databases");

const struct migrations sqlite_migrations = {.scripts = sqlite_scripts, .count = COUNT(sqlite_scripts)};
const struct migrations postgres_migrations = {.scripts = postgres_scripts, .count = COUNT(postgres_scripts)};
