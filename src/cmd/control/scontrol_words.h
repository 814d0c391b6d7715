/* scontrol_words: what Berth makes of each word that Slurm's scontrol takes.
 *
 * The tables of commands, entities and fields have a row for every word of Slurm's, whether Berth acts on it or not.
 * So a word that is lacking is refused by name, and never taken for a shorter form of another. `BERTH_HELP=table
 * scontrol help` prints the rows, and the reference is made from that. */
#pragma once

#include "cmd/common/reference.h"
#include "lib/base/util.h"

/* For a word that is not supported. `before` is the command up to it. Returns the exit status. */
int answer_unsupported(const char *before, const char *name, enum support support, const char *note);

/* Whether the command has between `least` and `most` words after its name. If not, it says so. */
bool has_arguments(const char *keyword, size_t count, size_t least, size_t most);
/* The index of the KEY=VALUE word that sets this key, or `count`. */
size_t find_key(const char *const *words, size_t count, const char *key, size_t shortest);
