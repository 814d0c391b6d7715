/* Opening the files that --input, --output and --error name. Only a child that has become the user may call this. */
#pragma once

#include "lib/base/error.h"
#include "lib/launch/pattern.h"

struct stream_files {
    const char *dir; /* that relative names are in */
    struct pattern_values values;
    bool appends;
};

/* Makes the file that the pattern names this process's standard input, output or error. Does nothing for "". For
 * writing, missing directories are made. */
bool stream_files_redirect(const struct stream_files *files, const char *pattern, int stream, struct error *err);
/* Adds to a file that is there already, without waiting for the reader of a pipe. */
bool stream_files_append(const struct stream_files *files, const char *pattern, const struct buf *text,
                         struct error *err);
