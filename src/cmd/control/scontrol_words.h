/* scontrol_words: what Berth makes of each word that Slurm's scontrol takes.
 *
 * The tables of commands, entities and fields have a row for every word of Slurm's, whether Berth acts on it or not.
 * So a word that is lacking is refused by name, and never taken for a shorter form of another. `BERTH_HELP=table
 * scontrol help` prints the rows, and the reference is made from that. */
#pragma once

enum support {
    WORD_SUPPORTED,
    WORD_PLUMBING, /* only about Slurm's own workings: accepted, with no effect */
    WORD_MISSING,  /* refused by name */
};

/* `note` may be NULL. It says how a supported word differs, or what to do in place of another. */
void print_word_row(const char *group, const char *name, enum support support, const char *note);
/* For a word that is not supported. `before` is the command up to it. Returns the exit status. */
int answer_unsupported(const char *before, const char *name, enum support support, const char *note);
