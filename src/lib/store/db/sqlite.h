/* The driver for SQLite. */
#pragma once

#include "lib/store/db/db.h"
#include "lib/store/db/migrations.h"
#include "lib/store/db/sqlite_check.h"

/* The database must be there. It is neither checked nor migrated. */
struct db *sqlite_open_reader(const char *path, struct error *err);
/* These two create or migrate the database, as sqlite_file.h says. The first is for a cluster's own. The second is for
 * a copy, which takes rows as they are, whatever foreign keys they break. */
struct db *sqlite_open_writer(const char *path, const struct migrations *migrations, struct sqlite_check **later,
                              struct error *err);
struct db *sqlite_open_copy(const char *path, const struct migrations *migrations, struct error *err);

/* Runs several statements, which take no values. */
bool sqlite_run_script(struct db *db, const char *script);
/* Moves all that has been committed from the log to the database's own file, which can then stand alone. Closing the
 * last connection tries that too, but says nothing if it fails. */
bool sqlite_empty_log(struct db *db);
