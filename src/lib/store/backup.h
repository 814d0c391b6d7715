/* Backups, which are SQLite files whatever the store. */
#pragma once

#include "lib/base/error.h"

/* Copies the database at `place` as it stands at one moment, and in the format that it has: a controller may be running
 * on it. The file at `path` is replaced only once the copy is whole and on disk. `*jobs` is how many it holds. */
bool store_back_up(const char *place, const char *path, int64_t now, size_t *jobs, struct error *err);
