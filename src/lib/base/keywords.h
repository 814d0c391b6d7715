/* Words that stand for the values of an enum, or for the bits of a set of flags.
 *
 * Text is turned into these once, where it enters the program, so that a misspelt state or flag does not compile. Case
 * is ignored. Several words may have one value, and the first of them is the one that is printed. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/buf.h"

struct keyword {
    const char *name;
    uint32_t value;
};

struct keywords {
    const struct keyword *rows;
    size_t count;
};

/* const struct keywords colours = KEYWORDS({"red", RED}, {"blue", BLUE}); */
#define KEYWORDS(...)                                                                                                  \
    {                                                                                                                  \
        (const struct keyword[]){__VA_ARGS__}, COUNT(((const struct keyword[]){__VA_ARGS__}))                          \
    }

/* NULL if there is no such word. */
const struct keyword *keyword_find(const struct keywords *table, const char *name);
/* The value must be in the table. */
const char *keyword_name(const struct keywords *table, uint32_t value);
/* Every word, with commas between, to tell a user what may be written. */
void keywords_list(struct buf *out, const struct keywords *table);

/* The flags of a comma-separated list. Words that the table lacks add nothing. */
uint32_t flags_parse(const struct keywords *table, const char *list);
/* In the table's order, with commas between. A word that stands for several flags is never printed. */
void flags_format(struct buf *out, const struct keywords *table, uint32_t flags);
const char *flags_text(struct arena *arena, const struct keywords *table, uint32_t flags);
