/* complaints: what could not be done to a job's GPUs as it asked, gathered into one warning.
 *
 * GPUs with the same complaint share it, as in "GPUs 0-3: cannot set the core clock". Zeroed means empty. */
#pragma once

#include "lib/base/text.h"

struct complaint {
    const char *text;
    struct numbers gpus;
};

struct complaints {
    struct arena arena;
    VEC(struct complaint) list;
};

void complaints_done(struct complaints *complaints);
/* Does nothing if `complaints` is NULL. */
void complaints_add(struct complaints *complaints, uint32_t gpu, const char *format, ...) PRINTF(3, 4);
void complaints_format(struct buf *out, const struct complaints *complaints);
