/* crontab_text: reads a table for scrontab into its entries.
 *
 * A line is blank, a comment, NAME=value, #SCRON with options for the next entry, or an entry: a time and a command.
 * $NAME is replaced in the commands that follow its line, and any other $ is left for the shell. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

/* Lines count from 0. */
struct crontab_entry {
    const char *time;   /* as written */
    const char *fields; /* the same as five fields */
    const char *command;
    struct words directives; /* its #SCRON lines */
    struct numbers lines;    /* of those, and then its own */
};

struct crontab_entries {
    struct crontab_entry *items;
    size_t count, capacity;
    struct arena arena;
};

#define CRON_DIRECTIVE "#SCRON"

void crontab_entries_done(struct crontab_entries *entries);
/* An error names the line. */
bool crontab_text_read(const char *text, struct crontab_entries *entries, struct error *err);
