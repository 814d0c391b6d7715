/* reference: the rows of docs/slurm-table.md for a command's own words, such as its subcommands and their fields.
 *
 * `BERTH_HELP=table COMMAND help` prints them, from the tables by which the command reads those words. */
#pragma once

enum support {
    WORD_SUPPORTED,
    WORD_PLUMBING, /* only about Slurm's own workings: accepted, with no effect */
    WORD_MISSING,  /* refused by name; a field is blank */
};

/* `note` may be NULL. It says how a supported word differs, or what to do in place of another. */
void print_word_row(const char *group, const char *name, enum support support, const char *note);
/* The same for a word that has spellings, as in lib/policy/sacctmgr/spelling.h. */
void print_spelt_row(const char *group, const char *spellings, enum support support, const char *note);
