/* Copying every row of one database to another, of either kind. Records are not unpacked, so they arrive as they are.
 */
#pragma once

#include "lib/store/db/db.h"

/* Both are in `format`. `to` loses what it held and gets all of `from` as that stood at one moment, or does not change.
 * `*jobs` is how many of them there were. */
bool copy_database(struct db *from, struct db *to, size_t format, size_t *jobs, struct error *err);
