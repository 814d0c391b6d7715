/* Reading words, numbers and lists. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/buf.h"
#include "lib/base/vec.h"

/* What follows `prefix` in `text`, ignoring case, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);
/* Whether `word` is `full` or a start of it with at least `shortest` letters, ignoring case. */
bool text_abbreviates(const char *word, const char *full, size_t shortest);
const char *text_or(const char *text, const char *if_empty);
const char *text_base_name(const char *path);

/* Reads decimal digits at *cursor and moves past them. False if there are none or the value exceeds `max`. */
bool scan_number(const char **cursor, uint64_t max, uint64_t *number);
/* Moves past `byte` if it is next. */
bool scan_byte(const char **cursor, char byte);
/* The whole text must be a number. */
bool parse_u32(const char *text, uint32_t *number);
bool parse_yes_no(const char *text, bool *yes);

/* Appends the non-empty pieces of `text` between any of `separators`. */
void text_split(struct arena *arena, const char *text, const char *separators, struct words *pieces);
/* Splits as a shell would, with quotes, backslashes and # comments but no expansion. False on an open quote. */
bool text_split_shell(struct arena *arena, const char *line, struct words *pieces);
void text_join(struct buf *out, const char *const *words, size_t count, const char *separator);

/* Whether a comma-separated list holds `word`. */
bool list_has(const char *list, const char *word);
bool list_has_ignoring_case(const char *list, const char *word);

size_t list_count(const char *list);
/* Entries that start with + or - are added to the list or taken from it; any others, or none, replace it. The result is
 * in order. */
void list_change(struct buf *list, const char *changes);

/* `text` may be NULL. */
void text_lower(char *text);
/* For sorting an array of strings. */
int compare_texts(const void *a, const void *b);
/* Orders "n2" before "n10". */
int text_compare_natural(const char *a, const char *b);

/* Finds the candidate that a mistyped word most resembles. Set `typed`, offer each candidate, then read `best`,
 * which stays NULL if none is close. */
struct nearest {
    const char *typed, *best;
    size_t distance;
};

void nearest_offer(struct nearest *nearest, const char *candidate);
