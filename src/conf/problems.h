/* What is wrong with a config, gathered so that it can all be reported at once. */
#pragma once

#include "model/cluster.h"

struct problem {
    bool is_error; /* or a warning, which does not stop the config from loading */
    struct where at;
    const char *culprit, *text, *hint;
};

struct problems {
    struct arena arena;
    VEC(struct problem) list;
    size_t errors;
    struct map seen;
};

void problems_done(struct problems *problems);

/* `about` gives the place and the offending text. A repeat of an earlier problem is dropped. */
void problem_error(struct problems *problems, const struct origin *about, const char *hint, const char *format, ...)
    PRINTF(4, 5);
void problem_warning(struct problems *problems, const struct origin *about, const char *hint, const char *format, ...)
    PRINTF(4, 5);

/* "FILE:LINE: error: Key=value: what is wrong", with any hint on the next line. Errors come last. */
void problems_format(struct buf *out, const struct problems *problems);
