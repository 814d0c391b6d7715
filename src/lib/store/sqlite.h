/* For SQLite's two files. */
#pragma once

#include <sqlite3.h>

#include "lib/store/db.h"

/* Scripts and environments hold secrets, which should not outlast their jobs in the file. */
#define WIPE_FREED_PAGES "PRAGMA secure_delete = ON;"

/* A connection for writing, to a database at the schema's last version. */
sqlite3 *schema_open(const char *path, const struct schema *schema, struct error *err);
