/* spelling: the words that sacctmgr and sreport take, which may be cut short as far as Slurm lets them.
 *
 * "GrpS[ubmitJobs],GrpSubmit" lists the spellings of one word. Any start of what is in brackets may follow what is
 * before them, and case is ignored. Where rows of a table overlap, the first counts. */
#pragma once

#include "lib/policy/limit_kinds.h"

bool spelling_matches(const char *spellings, const char *word);
/* The first spelling, in full. */
const char *spelling_in_full(struct arena *arena, const char *spellings);

/* One name of a limit, both as a key that sets it and as a column. */
struct limit_word {
    const char *spellings;
    Limit__Kind kind;
    const char *tres; /* the one resource of an older name, such as GrpCPUs; or NULL */
    const char *title;
    int width;
};

extern const struct limit_word limit_words[];
extern const size_t limit_word_count;

/* NULL if there is none. */
const struct limit_word *limit_word_find(const char *word);
