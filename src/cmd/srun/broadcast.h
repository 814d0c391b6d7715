/* Copying a file to each node of a job. */
#pragma once

#include "lib/client/client.h"

struct broadcast {
    const char *source, *destination; /* the second is absolute */
    bool replaces, preserves;
    uint32_t width, timeout_s; /* 0 for the default */
};

/* A name that ends with a slash is a directory, and one that is not absolute is inside `directory`. */
const char *broadcast_destination(struct arena *arena, const char *source, const char *given, const char *dir);
bool broadcast_file(const char *state, const Job *job, const struct words *nodes, const struct broadcast *broadcast,
                    struct error *err);
