/* The history of a database's tables, in one kind of database's own SQL. */
#pragma once

#include <stddef.h>

/* Script i takes a database from format i to format i + 1. All the scripts that a database needs run in one
 * transaction, so it is always in the format that it had, or in the last. */
struct migrations {
    const char *const *scripts;
    size_t count;
};
