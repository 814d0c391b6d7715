#include "lib/options/options.h"

#include <getopt.h>

/* Values that getopt_long() returns for long options. */
enum { HELP = 256, VERSION, FIRST_ROW };
/* And for an operand, where options may follow operands. */
enum { OPERAND = 1 };
enum { LARGEST_COUNT = 4000000 };

void parser_done(struct parser *parser)
{
    words_done(&parser->operands);
    VEC_FREE(&parser->journal);
    arena_done(&parser->arena);
}

bool parser_complain(struct parser *parser, enum complaint complaint, int status, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    error_set(&parser->err, "%s", buf_text(&text));
    parser->complaint = complaint;
    parser->status = status;
    return false;
}

bool parser_reject(struct parser *parser, const char *value, const char *expected)
{
    parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "Invalid --%.*s specification",
                    option_name_size(parser->row), parser->row->names);
    error_hint(&parser->err, "cannot use \"%s\"; write %s", value, expected);
    return false;
}

enum option_source parser_given(const struct parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->syntax->count; i++)
        if (parser->given[i] && list_has(parser->syntax->rows[i].names, name))
            return parser->given[i];
    return NOT_GIVEN;
}

/* Blanks may come first, since programs that start a command often give "-n 2" as one word. */
bool parser_read_number(struct parser *parser, const char *value, uint32_t least, uint32_t most, uint32_t *number)
{
    if (parse_u32(value + strspn(value, " "), number) && *number >= least && *number <= most)
        return true;
    parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid numeric value \"%s\" for --%.*s.", value,
                    option_name_size(parser->row), parser->row->names);
    if (strchr(value, '$') && parser->source == FROM_SCRIPT)
        error_hint(&parser->err, "variables are not expanded in #SBATCH lines");
    return false;
}

/* `value` is NULL if there is none. */
static bool apply(struct parser *parser, const struct option_row *row, const char *value)
{
    void *field = (char *)parser->record + row->offset;
    const char **text = field;
    const char *given = value ? arena_strdup(&parser->arena, value) : "";
    uint8_t *source = &parser->given[row - parser->syntax->rows];
    bool repeated = *source == parser->source;
    parser->row = row;
    *source = parser->source;
    VEC_PUSH(&parser->journal, (struct option_use){.row = row, .value = given, .source = parser->source});
    switch (row->type) {
    case OPTION_FLAG:
        *(bool *)field = true;
        return true;
    case OPTION_BOOLEAN:
        *(int *)field = true;
        return true;
    case OPTION_LIST:
        *text = repeated ? arena_printf(&parser->arena, "%s,%s", *text, given) : given;
        return true;
    case OPTION_TEXT:
        *text = given;
        return true;
    case OPTION_COUNT:
        return parser_read_number(parser, given, 1, LARGEST_COUNT, field);
    case OPTION_NUMBER:
        return parser_read_number(parser, given, 0, UINT32_MAX, field);
    case OPTION_CUSTOM:
        return row->read(parser, given);
    case OPTION_UNSUPPORTED:
        parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "Berth does not support --%.*s",
                        option_name_size(row), row->names);
        error_hint(&parser->err, "%s", row->help ? row->help : "");
        return false;
    default:
        return true;
    }
}

bool parser_apply(struct parser *parser, const struct option_use *use)
{
    parser->source = use->source;
    return apply(parser, use->row, use->value);
}

const struct option_row *parser_find_row(const struct parser *parser, const char *name)
{
    const struct command_syntax *syntax = parser->syntax;
    for (const struct option_row *row = syntax->rows; row < syntax->rows + syntax->count; row++)
        if (option_applies(syntax, row) && list_has(row->names, name))
            return row;
    return NULL;
}

const char *parser_text_of(const struct parser *parser, const struct option_row *row)
{
    for (size_t i = parser->journal.count; i--;)
        if (parser->journal.items[i].row == row)
            return parser->journal.items[i].value;
    return NULL;
}

void parser_forget(struct parser *parser, const struct option_row *row)
{
    size_t kept = 0;
    VEC_EACH (use, &parser->journal)
        if (use->row != row)
            parser->journal.items[kept++] = *use;
    parser->journal.count = kept;
}

/* What getopt_long() needs. */
struct tables {
    struct arena arena;
    struct buf letters;
    VEC(struct option) names;
};

static void tables_done(struct tables *tables)
{
    arena_done(&tables->arena);
    buf_done(&tables->letters);
    VEC_FREE(&tables->names);
}

static void make_tables(const struct command_syntax *syntax, struct tables *tables)
{
    buf_puts(&tables->letters, syntax->stops_at_operand ? "+:" : "-:");
    for (const struct option_row *row = syntax->rows; row < syntax->rows + syntax->count; row++) {
        if (!option_applies(syntax, row))
            continue;
        SCOPED(words, names);
        int argument = row->value ? required_argument : no_argument;
        if (option_value_is_optional(row))
            argument = optional_argument;
        text_split(&tables->arena, row->names, ",", &names);
        VEC_EACH (name, &names)
            VEC_PUSH(&tables->names, (struct option){*name, argument, NULL, FIRST_ROW + (int)(row - syntax->rows)});
        /* getopt marks a required value with one colon and an optional one with two, which are those constants. */
        if (row->letter)
            buf_printf(&tables->letters, "%c%.*s", row->letter, argument, "::");
    }
    buf_puts(&tables->letters, "hV");
    VEC_PUSH(&tables->names, (struct option){"help", no_argument, NULL, HELP});
    VEC_PUSH(&tables->names, (struct option){"usage", no_argument, NULL, HELP});
    VEC_PUSH(&tables->names, (struct option){"version", no_argument, NULL, VERSION});
    VEC_PUSH(&tables->names, (struct option){0});
}

static const struct option_row *find_row(const struct command_syntax *syntax, int code)
{
    if (code >= FIRST_ROW)
        return &syntax->rows[code - FIRST_ROW];
    for (size_t i = 0; i < syntax->count; i++)
        if (syntax->rows[i].letter == code && option_applies(syntax, &syntax->rows[i]))
            return &syntax->rows[i];
    return NULL;
}

static bool complain_of_name(struct parser *parser, struct tables *tables, const char *word)
{
    const char *name = arena_copy(&tables->arena, word + 2, strcspn(word + 2, "="));
    struct nearest nearest = {.typed = name};
    SCOPED(buf, matches);
    for (const struct option *option = tables->names.items; option->name; option++) {
        nearest_offer(&nearest, option->name);
        if (strncmp(option->name, name, strlen(name)) == 0)
            buf_printf(&matches, " '--%s'", option->name);
    }
    if (matches.size)
        return parser_complain(parser, COMPLAINT_SYNTAX, parser->syntax->usage_status,
                               "option '%s' is ambiguous; possibilities:%s", word, matches.data);
    parser_complain(parser, COMPLAINT_SYNTAX, parser->syntax->usage_status, "unrecognized option '%s'", word);
    bool of_sibling = false;
    for (size_t i = 0; i < parser->syntax->count; i++)
        if (list_has(parser->syntax->rows[i].names, name))
            of_sibling = true;
    if (of_sibling)
        error_hint(&parser->err, "--%s belongs to another command, not to %s", name, parser->syntax->name);
    else if (nearest.best)
        error_hint(&parser->err, "did you mean --%s?", nearest.best);
    else
        error_hint(&parser->err, "%s --help lists the options", parser->syntax->name);
    return false;
}

/* In getopt's own words. */
static bool complain(struct parser *parser, struct tables *tables, int code, const char *word)
{
    int status = parser->syntax->usage_status;
    if (!optopt)
        return complain_of_name(parser, tables, word);
    if (optopt >= HELP)
        return parser_complain(parser, COMPLAINT_SYNTAX, status, "option '%.*s' %s an argument",
                               (int)strcspn(word, "="), word, code == ':' ? "requires" : "doesn't allow");
    parser_complain(parser, COMPLAINT_SYNTAX, status, "%s -- '%c'",
                    code == ':' ? "option requires an argument" : "invalid option", optopt);
    error_hint(&parser->err, "%s --help lists the options", parser->syntax->name);
    return false;
}

bool parser_read(struct parser *parser, enum option_source source, const char *const *words, size_t count)
{
    SCOPED(tables, tables);
    make_tables(parser->syntax, &tables);
    char **argv = ARENA_NEW(&tables.arena, char *, count + 2);
    argv[0] = "";
    for (size_t i = 0; i < count; i++)
        argv[i + 1] = (char *)words[i];
    parser->source = source;
    parser->operands.count = 0;
    optind = opterr = 0;
    for (int code; (code = getopt_long((int)count + 1, argv, tables.letters.data, tables.names.items, NULL)) != -1;) {
        const struct option_row *row = find_row(parser->syntax, code);
        if (code == OPERAND)
            VEC_PUSH(&parser->operands, optarg);
        else if (code == '?' || code == ':')
            return complain(parser, &tables, code, argv[optind - 1]);
        else if (!row)
            return parser_complain(parser, code == 'V' || code == VERSION ? WANTS_VERSION : WANTS_HELP, 0, "%s", "");
        else if (!apply(parser, row, optarg))
            return false;
    }
    for (size_t i = (size_t)optind; i <= count; i++)
        VEC_PUSH(&parser->operands, argv[i]);
    return true;
}

bool parser_limit_operands(struct parser *parser, size_t most)
{
    if (parser->operands.count > most)
        return parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status, "Unknown arguments: %s",
                               parser->operands.items[most]);
    return true;
}

bool parser_refuse_operands(struct parser *parser)
{
    return parser_limit_operands(parser, 0);
}

/* A table is shared by several commands, and each reads only the variables with its prefixes. */
static bool is_read(const char *prefixes, const char *variable, struct arena *arena)
{
    if (list_has("SLURM_CLUSTERS,SLURM_HINT", variable))
        return true;
    return list_has(prefixes, arena_copy(arena, variable, strcspn(variable, "_")));
}

/* An empty variable gives no value, and one that says no does not set a flag. */
static bool sets_option(const struct option_row *row, const char *value)
{
    if (row->value)
        return *value || option_value_is_optional(row);
    bool yes;
    return !parse_yes_no(value, &yes) || yes;
}

static bool read_variable(struct parser *parser, const struct option_row *row, const char *name)
{
    const char *prefixes = parser->syntax->prefixes;
    if (*name == '*')
        name = arena_printf(&parser->arena, "%.*s%s", (int)strcspn(prefixes, ","), prefixes, name + 1);
    const char *value = is_read(prefixes, name, &parser->arena) ? getenv(name) : NULL;
    if (!value || !sets_option(row, value))
        return true;
    parser->given[row - parser->syntax->rows] = NOT_GIVEN;
    if (apply(parser, row, value))
        return true;
    error_hint(&parser->err, "%s",
               arena_printf(&parser->arena, "it comes from the variable %s=%s%s%s", name, value,
                            *parser->err.hint ? "; " : "", parser->err.hint));
    return false;
}

bool parser_read_environment(struct parser *parser, const char *only)
{
    const struct command_syntax *syntax = parser->syntax;
    parser->source = FROM_ENVIRONMENT;
    for (const struct option_row *row = syntax->rows; row < syntax->rows + syntax->count; row++) {
        if (!row->variables || !option_applies(syntax, row))
            continue;
        if (only && !list_has(only, arena_copy(&parser->arena, row->names, (size_t)option_name_size(row))))
            continue;
        SCOPED(words, names);
        text_split(&parser->arena, row->variables, ",", &names);
        VEC_EACH (name, &names)
            if (!read_variable(parser, row, *name))
                return false;
    }
    return true;
}
