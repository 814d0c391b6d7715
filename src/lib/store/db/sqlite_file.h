/* Creating, checking and migrating a SQLite database.
 *
 * A file that is damaged (ERR_STORE_DAMAGED), or from a newer Berth, is refused before anything is written to it. A
 * migration is one transaction, so a kill or a full disk at any moment leaves the database in the format that it had.
 */
#pragma once

#include <sqlite3.h>

#include "lib/base/error.h"
#include "lib/store/db/migrations.h"

/* Scripts and environments hold secrets, which should not outlast their jobs in the file. */
#define WIPE_FREED_PAGES "PRAGMA secure_delete = ON;"

/* A connection for writing, to a database in the last format. Its commits are flushed, and keep the foreign keys. */
sqlite3 *sqlite_file_open(const char *path, const struct migrations *migrations, struct error *err);
/* Deletes a database that nobody has open, with its log. */
void sqlite_file_remove(const char *path);
