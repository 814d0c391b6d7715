/* One connection to SQLite or to PostgreSQL. Statements are written in what the two have in common. */
#pragma once

#include "lib/store/store.h"

enum { MAX_NUMBERS = 6 };

/* In every statement ?1 is the record, ?2 the name, and ?3 onwards the numbers. */
struct values {
    const void *record;
    size_t size;
    const char *name;
    int64_t numbers[MAX_NUMBERS];
};

#define NUMBERS(...) (&(struct values){.numbers = {__VA_ARGS__}})

struct db;

/* A statement is known by its address for as long as the connection lasts, unless `once` is set. A call that fails says
 * why in the connection's `trouble`. */
struct db_kind {
    void (*close)(struct db *db);

    bool (*begin)(struct db *db);
    /* A failure may show only at the end. */
    bool (*change)(struct db *db, const char *sql, const struct values *values);
    /* Commits, or else takes it all back. Returns whether it committed. */
    bool (*end)(struct db *db, bool commits);

    void *(*open_rows)(struct db *db, const char *sql, const struct values *values, bool once);
    /* 1 for a row, 0 after the last, -1 for a failure. */
    int (*next_row)(struct db *db, void *rows);
    int64_t (*number)(void *rows, int column);
    /* NULL for NULL. */
    const void *(*bytes)(void *rows, int column, size_t *size);
    void (*close_rows)(void *rows, bool once);

    const char *begin_snapshot;
    /* After a transaction has failed: whether that was for want of room, and the next may need less. May be NULL. */
    bool (*make_room)(struct db *db);
};

struct db {
    const struct db_kind *kind;
    char trouble[256];
};

/* Entry i takes a database from version i to version i + 1. */
struct schema {
    const char *const *migrations;
    size_t count;
};

extern const struct schema store_schema;

/* For writing, it is created or migrated. */
struct db *sqlite_open(const char *path, const struct schema *schema, bool writes, struct error *err);

/* Rows that are let go when they leave scope. */
struct query {
    struct db *db;
    void *rows;
    bool once, failed;
};

void query_done(struct query *query);
/* `values` may be NULL. A query that has failed stays so, and finds nothing more. */
void query_begin(struct query *query, struct db *db, const char *sql, const struct values *values);
void query_begin_once(struct query *query, struct db *db, const char *sql, const struct values *values);
bool query_next(struct query *query);
int64_t query_number(const struct query *query, int column);
/* Unpacks a column as record_unpack() does. If that fails, so does the query. */
void *query_record(struct query *query, int column, const ProtobufCMessageDescriptor *type, struct arena *arena);

void db_close(struct db *db);
/* Returns false. */
bool db_fail(struct db *db, const char *trouble);
