/* lines: the syntax that Slurm's config files share: lines of Key=value, comments, continuations and Include.
 *
 * It knows nothing of what the keys mean. Each entry keeps the file and the line on which it stood. A line that cannot
 * be read is reported and passed over. A file that includes itself is refused. */
#pragma once

#include "lib/conf/problems.h"
#include "lib/conf/source.h"

struct line {
    const struct origin *entries; /* at least one */
    size_t count;
};

struct lines {
    struct line *items;
    size_t count, capacity;
};

struct line_reader {
    struct arena *arena;
    struct problems *problems;
    const char *dir; /* of slurm.conf */
    bool confined;   /* an Include outside the directory is looked for inside it, by its base name */
    const struct conf_examiner *examiner;
    struct map *texts;         /* gains what is read; or NULL */
    const struct map *earlier; /* stands in for the files that it has; or NULL */
    const char *cluster_name;  /* for %c in an Include; follows ClusterName= */
    unsigned files_read;
    bool of_words; /* as in plugstack.conf: a line is one entry, whose key and text are its first two words */
};

void lines_done(struct lines *lines);

/* Appends the lines of a file and of those it includes. What cannot be read goes to `problems`. */
void lines_read(struct line_reader *reader, const char *path, struct lines *lines);
/* The same for one line that is in no file. */
void lines_add(struct line_reader *reader, const char *text, struct where at, struct lines *lines);
/* The same for a file that need not be there. The name may be relative to the directory. */
void lines_read_optional(struct line_reader *reader, const char *name, struct lines *lines);
/* The whole of a file that has another syntax. False if it cannot be read, which is reported unless it is missing. */
bool lines_read_text(struct line_reader *reader, const char *path, struct buf *text);
