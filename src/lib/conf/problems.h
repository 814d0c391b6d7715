/* problems: what is wrong with a config, gathered so that it can all be reported at once.
 *
 * Each problem has a place, the offending text and a hint, and an id by which the doctor knows what to mend. One line
 * often stands for thousands of nodes, so a problem is kept once for each line, key and kind of message. */
#pragma once

#include "lib/model/cluster.h"

struct problem {
    bool is_error; /* or a warning, which does not stop the config from loading */
    struct where at;
    const char *culprit, *text, *hint;
    /* For the doctor. The last two may be NULL. */
    const char *id, *key, *node, *better;
    const char *unenforced; /* the name by which IgnoreKeys accepts it; or NULL */
};

struct problems {
    struct arena arena;
    VEC(struct problem) list;
    size_t errors;
    struct map seen;
    bool last_was_repeat;
};

void problems_done(struct problems *problems);

/* `about` gives the place and the offending text. A repeat of an earlier problem is dropped. */
void problem_error(struct problems *problems, const struct origin *about, const char *hint, const char *format, ...)
    PRINTF(4, 5);
void problem_warning(struct problems *problems, const struct origin *about, const char *hint, const char *format, ...)
    PRINTF(4, 5);

/* A warning of something that Slurm does and Berth does not. */
void problem_unsupported(struct problems *problems, const struct origin *about, const char *hint, const char *format,
                         ...) PRINTF(4, 5);
/* The same for a rule that isolates users or limits access, and that Berth does not keep. */
void problem_unenforced(struct problems *problems, const struct origin *about, const char *name,
                        const char *consequence);
/* Makes an error of each of those that IgnoreKeys does not name. */
void problems_refuse_unenforced(struct problems *problems, const struct settings *settings);

/* Gives the latest problem its id, the node on which it showed, and the key or "Key=value ..." to write instead. */
void problem_name(struct problems *problems, const char *id, const struct node *node, const char *better);

/* "FILE:LINE: error: Key=value: what is wrong", with any hint on the next line. Errors come last. */
void problems_format(struct buf *out, const struct problems *problems);
