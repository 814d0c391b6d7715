/* options: command-line options from a table. One row drives parsing, the environment, --help and the manual.
 *
 * A parser fills in a record of the command's own. It never prints or exits: a failure leaves Slurm's words in `err`,
 * with the kind of complaint and the exit status. It also keeps a journal of all that it has read, so that a site's
 * cli_filter.lua can see and change the options as text. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

enum option_type {
    OPTION_FLAG,    /* bool */
    OPTION_BOOLEAN, /* a record's protobuf_c_boolean */
    OPTION_TEXT,    /* const char * */
    OPTION_LIST,    /* the same; a repeat adds to it, after a comma */
    OPTION_COUNT,   /* uint32_t, at least 1 */
    OPTION_NUMBER,  /* uint32_t */
    OPTION_CUSTOM,
    OPTION_IGNORED,     /* harmless to ignore */
    OPTION_UNSUPPORTED, /* refused by name; `help` may say what to do instead */
};

/* Where a value came from. A later source overrides an earlier one. */
enum option_source {
    NOT_GIVEN,
    FROM_SITE_DEFAULTS,
    FROM_EARLIER_COMPONENT, /* of a heterogeneous job */
    FROM_SCRIPT,
    FROM_ENVIRONMENT,
    FROM_COMMAND_LINE,
    FROM_SITE_FILTER
};

struct parser;

#define BERTHS_OWN "Berth's own"

struct option_row {
    const char *names; /* the long name, then any aliases, separated by commas */
    char letter;
    const char *value; /* its name in --help; in brackets if it is optional; NULL if there is none */
    enum option_type type;
    size_t offset;
    bool (*read)(struct parser *parser, const char *value); /* for OPTION_CUSTOM */
    const char *help;
    const char *variables; /* separated by commas; a leading * stands for the command's prefix */
    unsigned commands;     /* those of a shared table that have it; 0 for all */
    const char *differs;   /* how, from Slurm's; or BERTHS_OWN */
};

struct command_syntax {
    const char *name, *operands, *purpose;
    const struct option_row *rows;
    size_t count;
    const char *prefixes; /* of the environment variables that it reads; the first is for * */
    unsigned command;
    bool stops_at_operand; /* what follows belongs to a script or a command */
    int usage_status;      /* the exit status for a bad option */
    const char *lacks;     /* Slurm's subcommands, of one word or two, that it does not have; with commas between */
};

/* Why parsing stopped. Slurm's commands word and number these in several ways, and scripts see both. */
enum complaint { COMPLAINT_SYNTAX, COMPLAINT_ERROR, COMPLAINT_FATAL, COMPLAINT_BARE, WANTS_HELP, WANTS_VERSION };

enum { MAX_OPTIONS = 256 };

struct option_use {
    const struct option_row *row;
    const char *value; /* "" if it has none */
    enum option_source source;
};

struct option_journal {
    struct option_use *items;
    size_t count, capacity;
};

struct parser {
    const struct command_syntax *syntax;
    void *record;
    struct arena arena;
    struct words operands;
    enum option_source source;
    const struct option_row *row; /* being read */
    uint8_t given[MAX_OPTIONS];
    struct option_journal journal; /* all that has been read, in order */

    struct error err;
    enum complaint complaint;
    int status;
};

void parser_done(struct parser *parser);

/* `words` does not include the command's name. Replaces parser->operands. */
bool parser_read(struct parser *parser, enum option_source source, const char *const *words, size_t count);
/* `only` is a list of long names, or NULL for all. */
bool parser_read_environment(struct parser *parser, const char *only);
bool parser_limit_operands(struct parser *parser, size_t most);
/* For a command that takes only options. */
bool parser_refuse_operands(struct parser *parser);
enum option_source parser_given(const struct parser *parser, const char *name);
/* By its long name. NULL if this command has none. */
const struct option_row *parser_find_row(const struct parser *parser, const char *name);
/* What was last given for it, or NULL. */
const char *parser_text_of(const struct parser *parser, const struct option_row *row);
/* Takes it out of the journal. The record stays as it is. */
void parser_forget(struct parser *parser, const struct option_row *row);
bool parser_apply(struct parser *parser, const struct option_use *use);

/* Both return false. */
bool parser_complain(struct parser *parser, enum complaint complaint, int status, const char *format, ...) PRINTF(4, 5);
/* "Invalid --NAME specification", for the row being read. */
bool parser_reject(struct parser *parser, const char *value, const char *expected);
/* Complains in Slurm's words unless the value is a number in that range. */
bool parser_read_number(struct parser *parser, const char *value, uint32_t least, uint32_t most, uint32_t *number);

static inline bool option_applies(const struct command_syntax *syntax, const struct option_row *row)
{
    return !row->commands || row->commands & syntax->command;
}

static inline bool option_value_is_optional(const struct option_row *row)
{
    return row->value && *row->value == '[';
}

/* The length of its first name. */
static inline int option_name_size(const struct option_row *row)
{
    return (int)strcspn(row->names, ",");
}
