/* Making and restoring a backup without reading the network as root.
 *
 * Where root asks for either and the store is reached over TCP, a child does the work. It has given up root for the
 * controller's reserved id, and can still read root's files, such as ~/.pgpass. It writes only in a directory that is
 * made for it and removed afterwards, even if the command is interrupted. Anywhere else the work is done in this
 * process. */
#pragma once

#include "lib/base/error.h"

/* It may make `file`, in one step, and use the directory of that for scratch. It may leave a count in `*jobs`. */
typedef bool store_work(void *context, const char *file, size_t *jobs, struct error *err);

struct store_copy {
    const char *place; /* of the store */
    const char *file;  /* the work's file is here in the end, even if the work failed after making it */
    store_work *work;
    void *context;
};

bool store_copy_run(const struct store_copy *copy, size_t *jobs, struct error *err);
