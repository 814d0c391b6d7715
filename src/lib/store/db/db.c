#include "lib/store/db/db.h"

#include "lib/store/db/driver.h"

static void forget_statement(void *db, void *entry)
{
    struct statement *statement = entry;
    ((struct db *)db)->driver->unprepare(statement->prepared);
    statement_free(statement);
}

void db_close(struct db *db)
{
    if (!db)
        return;
    map_visit(&db->statements, forget_statement, db);
    map_done(&db->statements);
    db->driver->close(db);
}

const char *db_trouble(const struct db *db)
{
    return db->trouble;
}

static struct statement *find_statement(struct db *db, const char *sql)
{
    struct statement *statement = map_get(&db->statements, (const void *)&sql, sizeof(sql));
    if (!statement) {
        statement = statement_new(sql, db->driver->parameter_mark);
        map_put(&db->statements, (const void *)&sql, sizeof(sql), statement);
    }
    return statement;
}

bool db_begin(struct db *db)
{
    return db->driver->begin(db);
}

bool db_change(struct db *db, const char *sql, struct db_values values)
{
    struct statement *statement = find_statement(db, sql);
    struct arguments arguments;
    statement_arrange(statement, values, &arguments);
    return db->driver->change(db, statement, &arguments);
}

bool db_change_by_short_cut(struct db *db, const char *short_cut, const char *sql, struct db_values values)
{
    if (db->driver->changed_a_row) {
        if (!db_change(db, short_cut, values))
            return false;
        if (db->driver->changed_a_row(db))
            return true;
    }
    return db_change(db, sql, values);
}

bool db_end(struct db *db, bool commits)
{
    return db->driver->end(db, commits);
}

bool db_make_room(struct db *db)
{
    return db->driver->make_room && db->driver->make_room(db);
}

static bool run_for_effect(struct db *db, const char *sql)
{
    SCOPED(query, query);
    query_begin(&query, db, sql, DB_NO_VALUES);
    query_next(&query);
    return !query.failed;
}

bool db_begin_snapshot(struct db *db)
{
    db->is_in_snapshot = run_for_effect(db, db->driver->begin_snapshot);
    return db->is_in_snapshot;
}

void db_end_snapshot(struct db *db)
{
    db->is_in_snapshot = false;
    run_for_effect(db, "ROLLBACK");
}

void query_done(struct query *query)
{
    if (!query->statement)
        return;
    if (query->cursor)
        query->db->driver->close_cursor(query->cursor);
    query->statement->is_running = false;
    if (query->owns_statement)
        forget_statement(query->db, query->statement);
    query->statement = NULL;
    query->cursor = NULL;
}

static void learn_columns(const struct query *query)
{
    struct statement *statement = query->statement;
    for (const char *name; (name = query->db->driver->column_name(query->cursor, (int)statement->columns.count));)
        VEC_PUSH(&statement->columns, arena_strdup(&statement->arena, name));
}

static void open_cursor(struct query *query, struct db_values values)
{
    struct arguments arguments;
    assert(!query->statement->is_running); /* SQLite has one cursor for each statement */
    query->statement->is_running = true;
    statement_arrange(query->statement, values, &arguments);
    query->cursor = query->db->driver->open_cursor(query->db, query->statement, &arguments);
    if (!query->cursor)
        query->failed = true;
    else if (!query->statement->columns.count)
        learn_columns(query);
}

void query_begin(struct query *query, struct db *db, const char *sql, struct db_values values)
{
    query_done(query);
    if (query->failed)
        return;
    *query = (struct query){.db = db, .statement = find_statement(db, sql)};
    open_cursor(query, values);
}

void query_begin_once(struct query *query, struct db *db, const char *sql, struct db_values values)
{
    query_done(query);
    if (query->failed)
        return;
    *query =
        (struct query){.db = db, .statement = statement_new(sql, db->driver->parameter_mark), .owns_statement = true};
    open_cursor(query, values);
}

bool query_next(struct query *query)
{
    enum fetch fetched = query->cursor ? query->db->driver->fetch(query->db, query->cursor) : FETCH_END;
    if (fetched == FETCH_ROW)
        return true;
    if (fetched == FETCH_FAILED)
        query->failed = true;
    query_done(query);
    return false;
}

int64_t query_one_number(struct query *query, struct db *db, const char *sql, struct db_values values)
{
    query_begin(query, db, sql, values);
    if (!query_next(query))
        return 0;
    assert(query->statement->columns.count == 1);
    int64_t number = db->driver->number(query->cursor, 0);
    query_done(query);
    return number;
}

bool query_check(const struct query *query, struct error *err)
{
    if (query->failed)
        return FAIL(err, "cannot read the state: %s", query->db->trouble);
    return true;
}

const struct words *query_columns(const struct query *query)
{
    return &query->statement->columns;
}

int64_t query_number(const struct query *query, const char *column)
{
    return query->db->driver->number(query->cursor, statement_find_column(query->statement, column));
}

const void *query_bytes(const struct query *query, const char *column, size_t *size)
{
    const void *bytes = query->db->driver->bytes(query->cursor, statement_find_column(query->statement, column), size);
    if (bytes)
        return bytes;
    *size = 0;
    return "";
}

char *query_name(const struct query *query, const char *column, struct arena *arena)
{
    size_t size;
    const void *bytes = query_bytes(query, column, &size);
    return arena_copy(arena, bytes, size);
}

void *query_record(const struct query *query, const char *column, const ProtobufCMessageDescriptor *type,
                   struct arena *arena)
{
    size_t size;
    const void *bytes = query_bytes(query, column, &size);
    return record_unpack(type, arena, bytes, size);
}
