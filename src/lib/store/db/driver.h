/* What SQLite and PostgreSQL each provide, so that db.h can treat them alike. Only db.c and the drivers include this.
 */
#pragma once

#include "lib/base/map.h"
#include "lib/store/db/statement.h"

/* A driver's own connection has this as a member. */
struct db {
    const struct db_driver *driver;
    struct map statements; /* by the address of their text */
    bool is_in_snapshot;   /* which a new connection would not have */
    char trouble[256];     /* the cause of the last failure */
};

enum fetch { FETCH_ROW, FETCH_END, FETCH_FAILED };

/* A call that fails says why with db_note_trouble(). */
struct db_driver {
    char parameter_mark;
    const char *begin_snapshot; /* the statement that does that */

    void (*close)(struct db *db);
    /* Frees what the driver has put in a statement's `prepared`. */
    void (*unprepare)(void *prepared);

    /* As db_begin(), db_change(), db_end() and db_make_room(). The last may be NULL. */
    bool (*begin)(struct db *db);
    bool (*change)(struct db *db, struct statement *statement, const struct arguments *arguments);
    bool (*end)(struct db *db, bool commits);
    bool (*make_room)(struct db *db);

    /* Whether the last change found a row. NULL for a driver that does not wait for the answers to changes. */
    bool (*changed_a_row)(struct db *db);

    /* NULL if it fails. */
    void *(*open_cursor)(struct db *db, struct statement *statement, const struct arguments *arguments);
    enum fetch (*fetch)(struct db *db, void *cursor);
    void (*close_cursor)(void *cursor);
    /* NULL past the last column. */
    const char *(*column_name)(void *cursor, int column);
    /* 0 for SQL's NULL. */
    int64_t (*number)(void *cursor, int column);
    /* NULL for SQL's NULL, and for no bytes. */
    const void *(*bytes)(void *cursor, int column, size_t *size);
};

/* Keeps the first line of `cause`. */
void db_note_trouble(struct db *db, const char *cause);
