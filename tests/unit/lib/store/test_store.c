#include "lib/store/db/sqlite_file.h"
#include "lib/store/lookup.h"
#include "support.h"

static const char *const migrations[] = {
    "CREATE TABLE t (a); INSERT INTO t VALUES (7);",
    "ALTER TABLE t ADD COLUMN b DEFAULT 8;",
    "UPDATE t SET a = 0; THIS FAILS;",
};

static sqlite3 *open_version(size_t version, struct error *err)
{
    return sqlite_file_open("./db", &(struct migrations){.scripts = migrations, .count = version}, err);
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

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(a_migration_keeps_the_data_and_one_that_fails_changes_nothing),
                                       CASE(a_batch_is_stored_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
