/* Running one of the site's programs, with a deadline. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

struct program {
    const char *title; /* "Prolog" */
    const char *paths; /* one on each line, run in turn; a pattern stands for its files, in reverse order of name */
    char *const *arguments;
    size_t argument_count;
    char **environment;
    uint32_t timeout_s; /* for all of them; or UNLIMITED */
    struct buf *output; /* gets what they print; if it is NULL, that goes to `output_fd` */
    int output_fd;
    char *const *locks; /* files that are locked first, in this order; waiting for them is not timed */
    size_t lock_count;
};

/* Waits for them. False, with what happened, at the first that cannot be run, fails or is stopped. */
bool program_run(const struct program *program, struct error *err);
