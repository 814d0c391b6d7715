/* Checking a SQLite database through a connection that cannot write, not even to tidy up the log.
 *
 * Its header is checked before it is opened. So are all its pages if that takes no time to speak of, or if it is to be
 * migrated. Otherwise the pages are left for later, so that a start takes no longer as the history grows. If they then
 * turn out to be damaged, a file PATH-damaged says so, and they are checked before each opening until they pass. */
#pragma once

#include <stdatomic.h>

#include "lib/base/error.h"

enum { SQLITE_APPLICATION_ID = 0x42727468 /* "Brth" */ };

struct sqlite_check;

/* Fails for a database that is damaged (ERR_STORE_DAMAGED), or has a later format. If the pages are left for later,
 * `*later` is set to their check. With NULL for `later`, they never are. */
bool sqlite_check_file(const char *path, size_t last_format, size_t *format, struct sqlite_check **later,
                       struct error *err);
/* As store_check_pages(). */
bool sqlite_check_run(struct sqlite_check *check, const atomic_bool *is_unwanted, struct error *err);
void sqlite_check_free(struct sqlite_check *check);

/* Sets the error for a damaged database, with its advice, and returns false. */
bool sqlite_refuse_damaged(const char *path, const char *cause, struct error *err);
