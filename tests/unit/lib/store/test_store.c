#include <sys/stat.h>

#include "lib/store/db/sqlite_file.h"
#include "lib/store/db/statement.h"
#include "lib/store/lookup.h"
#include "support.h"

static const char *const migrations[] = {
    "CREATE TABLE t (a); INSERT INTO t VALUES (7);",
    "ALTER TABLE t ADD COLUMN b DEFAULT 8;",
    "UPDATE t SET a = 0; THIS FAILS;",
};

static sqlite3 *open_version(size_t version, struct error *err)
{
    return sqlite_file_open("./db", &(struct migrations){.scripts = migrations, .count = version}, NULL, err);
}

static int64_t number(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(db, sql, -1, &statement, NULL);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return value;
}

TEST(a_migration_keeps_the_data_and_one_that_fails_changes_nothing)
{
    struct error err;
    sqlite3_close(open_version(1, &err));
    assert_null(open_version(3, &err));
    sqlite3 *db = open_version(1, &err);
    assert_int_equal(number(db, "SELECT a FROM t"), 7);
    sqlite3_close(db);

    db = open_version(2, &err);
    assert_int_equal(number(db, "SELECT a * 10 + b FROM t"), 78);
    assert_int_equal(number(db, "PRAGMA user_version"), 2);
    assert_int_equal(number(db, "PRAGMA synchronous"), 2); /* FULL */
    sqlite3_close(db);

    assert_null(open_version(1, &err));
    assert_contains(err.text, "from a newer Berth");
}

TEST(a_batch_is_stored_whole_or_not_at_all)
{
    SCOPED(arena, arena);
    SCOPED(batch, first);
    SCOPED(batch, second);
    struct error err;
    Payload payload = PAYLOAD__INIT;
    struct store *store = store_open("./db", &err);
    batch_put_payload(&first, 1, &payload);
    assert_true(store_commit(store, &first, &err));
    batch_put_payload(&second, 2, &payload);
    batch_put_payload(&second, 1, &payload);
    assert_false(store_commit(store, &second, &err));
    const Payload *found;
    assert_true(store_read_payload(store, 1, &arena, &found, &err));
    assert_non_null(found);
    assert_true(store_read_payload(store, 2, &arena, &found, &err));
    assert_null(found);
    store_close(store);
}

static bool commit(struct store *store, struct batch *batch)
{
    bool ok = store_commit(store, batch, &(struct error){0});
    batch_done(batch);
    return ok;
}

static JobSpec spec_of(char *user)
{
    JobSpec spec = JOB_SPEC__INIT;
    spec.user = user;
    return spec;
}

TEST(a_commit_that_would_leave_a_row_dangling_is_refused_and_order_in_a_batch_is_free)
{
    SCOPED(batch, batch);
    Job job = JOB__INIT;
    Step step = STEP__INIT;
    JobSpec spec = spec_of("ann");
    job.id = step.job_id = 5;
    struct store *store = store_open("./db", &(struct error){0});
    batch_put_job(&batch, &job, 1, 0);
    assert_false(commit(store, &batch));
    batch_put_step(&batch, &step);
    assert_false(commit(store, &batch));
    batch_put_spec(&batch, 1, &spec);
    batch_put_attempt(&batch, &job, 1, 0);
    assert_false(commit(store, &batch));

    batch_put_step(&batch, &step);
    batch_put_attempt(&batch, &job, 1, 0);
    batch_put_job(&batch, &job, 1, 0);
    batch_put_spec(&batch, 1, &spec);
    assert_true(commit(store, &batch));

    batch_move_to_spec(&batch, 5, 2);
    assert_false(commit(store, &batch));
    batch_put_attempt(&batch, &job, 2, 0);
    assert_false(commit(store, &batch));
    batch_add(&batch, "DELETE FROM specs", DB_NO_VALUES);
    assert_false(commit(store, &batch));
    store_close(store);
}

TEST(not_there_and_damaged_and_unreadable_are_three_answers)
{
    SCOPED(arena, arena);
    SCOPED(batch, batch);
    struct error err;
    const JobSpec *found;
    Job job = JOB__INIT;
    JobSpec spec = spec_of("ann");
    job.id = 5;
    struct store *store = store_open("./db", &err);
    batch_put_spec(&batch, 1, &spec);
    batch_put_job(&batch, &job, 1, 0);
    assert_true(commit(store, &batch));
    assert_true(store_read_spec(store, 5, &arena, &found, &err));
    assert_string_equal(found->user, "ann");
    assert_true(store_read_spec(store, 6, &arena, &found, &err));
    assert_null(found);

    /* No bytes would unpack, as a spec of root's. */
    batch_add(&batch, "UPDATE specs SET record = x''", DB_NO_VALUES);
    assert_true(commit(store, &batch));
    assert_false(store_read_spec(store, 5, &arena, &found, &err));
    assert_int_equal(err.code, ERR_STORE_DAMAGED);

    batch_add(&batch, "ALTER TABLE specs RENAME TO away", DB_NO_VALUES);
    assert_true(commit(store, &batch));
    assert_false(store_read_spec(store, 6, &arena, &found, &err));
    assert_int_equal(err.code, ERR_OTHER);
    store_close(store);
}

static off_t size_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_size;
}

TEST(the_log_has_its_length_from_the_start_and_the_database_does_not_pay_for_it)
{
    SCOPED(batch, batch);
    JobSpec spec = spec_of("ann");
    struct store *store = store_open("./db", &(struct error){0});
    off_t log_size = size_of("./db-wal");
    assert_in_range(log_size, 4 << 20, 5 << 20);
    for (int64_t id = 1; id <= 1500; id++) { /* which goes round the log once */
        batch_put_spec(&batch, id, &spec);
        assert_true(commit(store, &batch));
    }
    assert_int_equal(size_of("./db-wal"), log_size);
    store_close(store);
    assert_true(size_of("./db") < 1 << 20);
}

TEST(parameters_are_numbered_by_name_and_values_may_come_in_any_order)
{
    struct arguments arguments;
    struct statement *statement = statement_new("SELECT :job_id, ':no', x'', oid::int, :id WHERE :job_id", '$');
    assert_string_equal(statement->sql, "SELECT $1, ':no', x'', oid::int, $2 WHERE $1");
    struct db_values values = DB_VALUES(db_number("id", 7), db_number("job_id", 8));
    statement_arrange(statement, values, &arguments);
    assert_int_equal(arguments.items[0]->number, 8);
    assert_int_equal(arguments.items[1]->number, 7);
    statement_free(statement);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_migration_keeps_the_data_and_one_that_fails_changes_nothing),
        CASE(a_batch_is_stored_whole_or_not_at_all),
        CASE(a_commit_that_would_leave_a_row_dangling_is_refused_and_order_in_a_batch_is_free),
        CASE(not_there_and_damaged_and_unreadable_are_three_answers),
        CASE(the_log_has_its_length_from_the_start_and_the_database_does_not_pay_for_it),
        CASE(parameters_are_numbered_by_name_and_values_may_come_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
