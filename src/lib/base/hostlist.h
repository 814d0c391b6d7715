/* Host lists such as "gpu[009-016]t,r2i[4-7]n[0-8]". */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

enum { HOSTLIST_MAX_NAMES = 200000, HOSTLIST_LONGEST_NAME = 255 };

/* Appends every name, in the order written. Commas and white space separate entries. */
bool hostlist_expand(struct arena *arena, const char *list, struct words *names, struct error *err);

enum fold {
    FOLD_FOR_PROGRAMS, /* only a number that ends the name: launchers misread anything else */
    FOLD_FOR_PEOPLE,   /* also a number before a suffix */
};

/* Writes the names in the order given, folding neighbours into ranges. */
void hostlist_fold(struct buf *out, const char *const *names, size_t count, enum fold fold);
void hostlist_sort(struct words *names);

/* Apart from their domains and letter case. */
bool hostnames_match(const char *a, const char *b);
