/* sacctmgr_words: the words of a command of sacctmgr or sreport, each of which is Key=value or stands alone. */
#pragma once

#include "lib/base/arena.h"

struct keyed_word {
    const char *key; /* NULL if it has no = */
    const char *value;
};

/* As in Slurm, quotes round the word or its value are dropped: they arrive from a program that uses no shell. */
struct keyed_word keyed_word_read(struct arena *arena, const char *word);
/* Without the quotes around it, if it has any. */
const char *unquoted(struct arena *arena, const char *text);
