/* Creating, opening and migrating a SQLite database.
 *
 * A file that fails its check (see sqlite_check.h) is refused before anything is written to it. A migration is one
 * transaction, so a kill or a full disk at any moment leaves the database in the format that it had. */
#pragma once

#include <sqlite3.h>

#include "lib/base/error.h"
#include "lib/store/db/migrations.h"
#include "lib/store/db/sqlite_check.h"

/* Scripts and environments hold secrets, which should not outlast their jobs in the file. */
#define WIPE_FREED_PAGES "PRAGMA secure_delete = ON;"

/* A connection for writing, to a database in the last format. Its commits are flushed, and keep the foreign keys.
 * `later` is as for sqlite_check_file(), and the caller frees that check even if this fails. */
sqlite3 *sqlite_file_open(const char *path, const struct migrations *migrations, struct sqlite_check **later,
                          struct error *err);
/* Deletes a database that nobody has open, with its log. */
void sqlite_file_remove(const char *path);
