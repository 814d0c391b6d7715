/* Config files held in memory, so that fixes can be tried on them and printed as a patch. */
#pragma once

#include "lib/base/text.h"

struct text_line {
    const char *text; /* as in the file, with its line end */
    size_t was;       /* its number in the file, or 0 if it is new */
    bool touched;     /* by this round's edits */
};

struct text_lines {
    struct text_line *items;
    size_t count, capacity;
};

struct text {
    const char *path;
    struct text_lines first, now;
    bool existed;
    bool converted; /* from UTF-16 or lone CRs, so that no patch would fit the file */
};

struct texts {
    struct arena arena;
    VEC(struct text *) list;
};

void texts_done(struct texts *texts);
/* An empty one if there is no such file. NULL, with errno set, if it cannot be read. */
struct text *texts_get(struct texts *texts, const char *path);
/* As textfile_read() would give it. */
bool texts_read(struct texts *texts, const char *path, struct buf *out);
/* Without its line end. `number` counts from 1. */
const char *text_line(const struct text *text, size_t number, struct arena *arena);

/* Replaces `count` lines from `first`, which may be one past the end. */
struct edit {
    struct text *text;
    size_t first, count;
    const char *lines; /* each ends with \n */
};

/* Whether it meets a line that another edit has been given. */
bool edit_clashes(const struct edit *edit);
void edit_reserve(const struct edit *edit);
/* Edits of one text must be applied from the last line to the first. */
void edit_apply(struct texts *texts, const struct edit *edit);

/* A unified diff of all that has changed, with paths relative to the directory. */
void texts_format_patch(struct buf *out, const struct texts *texts, const char *dir);
