/* One connection to SQLite or to PostgreSQL, for one thread at a time. sqlite.h and postgres.h open them.
 *
 * Statements are written in what the two have in common. They name their parameters (see value.h) and their columns.
 * A statement is prepared once and known by the address of its text, so that text must be a constant. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"
#include "lib/model/record.h"
#include "lib/store/db/value.h"

struct db;

void db_close(struct db *db);
/* The cause of the last failure, in the database's words. */
const char *db_trouble(const struct db *db);

/* A transaction. db_end() must follow db_begin(), even one that failed. */
bool db_begin(struct db *db);
/* A failure may show only at the end. */
bool db_change(struct db *db, const char *sql, struct db_values values);
/* The same, with a cheaper UPDATE that does all that `sql` would, if it finds a row. SQLite rewrites the index, and
 * checks the foreign key, of every column that a statement sets, even to the value that it had. PostgreSQL does not,
 * and takes no short cut. */
bool db_change_by_short_cut(struct db *db, const char *short_cut, const char *sql, struct db_values values);
/* Commits, or else takes it all back. Returns whether it committed. */
bool db_end(struct db *db, bool commits);
/* After a transaction has failed: if that was for want of room, arranges that the next needs less, and returns true. */
bool db_make_room(struct db *db);

/* Between these two, every query sees the database as it stood at one moment. */
bool db_begin_snapshot(struct db *db);
void db_end_snapshot(struct db *db);

/* The rows of one statement after another. Zeroed means that none has begun.
 *
 * Once a query has failed, it stays so and finds nothing more. So several statements can be run in a row, and
 * query_check() called once. Until that is done, "no row" may mean "could not read". */
struct query {
    struct db *db;
    struct statement *statement;
    void *cursor;
    bool owns_statement, failed;
};

void query_done(struct query *query);
/* The values' bytes must last until the last row has been read. */
void query_begin(struct query *query, struct db *db, const char *sql, struct db_values values);
/* The same for text that is not a constant. */
void query_begin_once(struct query *query, struct db *db, const char *sql, struct db_values values);
bool query_next(struct query *query);
/* Runs a statement that gives one number. 0 if it gives no row, or NULL. */
int64_t query_one_number(struct query *query, struct db *db, const char *sql, struct db_values values);
/* False if the query has failed, with an error that says that the state cannot be read. */
bool query_check(const struct query *query, struct error *err);

/* These read the row that query_next() has found. SQL's NULL is 0, or no bytes. */
const struct words *query_columns(const struct query *query);
int64_t query_number(const struct query *query, const char *column);
/* Never NULL. They last until the next row. */
const void *query_bytes(const struct query *query, const char *column, size_t *size);
char *query_name(const struct query *query, const char *column, struct arena *arena);
/* Unpacks the column as record_unpack() does. NULL if the record is damaged, which is no failure of the query. */
void *query_record(const struct query *query, const char *column, const ProtobufCMessageDescriptor *type,
                   struct arena *arena);
