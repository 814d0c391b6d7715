/* Copying a file to each node of a job. */
#pragma once

#include "lib/client/client.h"

/* Some nodes of one job, or of one component of a heterogeneous job. */
struct recipients {
    const Job *job;
    struct words nodes;
};

struct broadcast {
    const struct recipients *to;
    size_t to_count;
    const char *source, *destination; /* the second is absolute */
    bool replaces, preserves;
    uint32_t width, timeout_s; /* 0 for the default */
    Choice send_libs;
    const char *exclude; /* the folders whose libraries are not sent; NULL for the site's */
};

/* A name that ends with a slash is a directory, and one that is not absolute is inside the site's DestDir, or else
 * `dir`. */
const char *broadcast_destination(struct arena *arena, const char *source, const char *given, const char *dir);
/* NULL unless the file's libraries are to be sent too. */
const char *broadcast_library_folder(struct arena *arena, const struct broadcast *broadcast);
bool broadcast_file(const char *state, const struct broadcast *broadcast, struct error *err);
