#include "lib/options/help.h"

static void format_row(struct buf *out, const struct option_row *row)
{
    enum { HELP_COLUMN = 34 };
    size_t start = out->size;
    buf_printf(out, row->letter ? "  -%c, " : "      ", row->letter);
    buf_printf(out, "--%.*s", option_name_size(row), row->names);
    if (option_value_is_optional(row))
        buf_printf(out, "[=%s", row->value + 1);
    else if (row->value)
        buf_printf(out, "=%s", row->value);
    buf_fill(out, ' ', out->size - start < HELP_COLUMN ? HELP_COLUMN - (out->size - start) : 1);
    buf_printf(out, "%s\n", row->help);
}

static void format_names(struct buf *out, const struct command_syntax *syntax, enum option_type type,
                         const char *heading)
{
    enum { WIDTH = 100 };
    size_t line = 0;
    for (const struct option_row *row = syntax->rows; row && row < syntax->rows + syntax->count; row++) {
        if (row->type != type || !option_applies(syntax, row))
            continue;
        if (!line)
            buf_printf(out, "\n%s", heading);
        if (!line || out->size - line + (size_t)option_name_size(row) > WIDTH) {
            buf_puts(out, "\n ");
            line = out->size;
        }
        buf_printf(out, " --%.*s", option_name_size(row), row->names);
    }
    if (line)
        buf_puts(out, "\n");
}

static const char *status_of(const struct option_row *row)
{
    if (row->type == OPTION_IGNORED)
        return "ignored";
    return row->type == OPTION_UNSUPPORTED ? "missing" : "supported";
}

static void format_table(struct buf *out, const struct command_syntax *syntax)
{
    buf_printf(out, "command\t%s\t%s\t%s\t", syntax->name, syntax->operands, text_or(syntax->lacks, ""));
    for (const char *at = syntax->purpose; *at; at++)
        buf_add(out, *at == '\n' ? "\t" : at, 1);
    buf_printf(out, "\nprefixes\t%s\n", syntax->prefixes);
    for (const struct option_row *row = syntax->rows; row && row < syntax->rows + syntax->count; row++)
        if (option_applies(syntax, row))
            buf_printf(out, "option\t%s\t%.1s\t%s\t%s\t%s\t%s\t%s\n", row->names, (char[]){row->letter, 0},
                       text_or(row->value, ""), status_of(row), text_or(row->help, ""), text_or(row->variables, ""),
                       text_or(row->differs, ""));
}

bool help_is_table(void)
{
    return streq(text_or(getenv("BERTH_HELP"), ""), "table");
}

void format_help(struct buf *out, const struct command_syntax *syntax)
{
    if (help_is_table()) {
        format_table(out, syntax);
        return;
    }
    buf_printf(out, "Usage: %s [OPTIONS]%s%s\n%s\n\n", syntax->name, *syntax->operands ? " " : "", syntax->operands,
               syntax->purpose);
    for (const struct option_row *row = syntax->rows; row && row < syntax->rows + syntax->count; row++)
        if (row->type < OPTION_IGNORED && option_applies(syntax, row))
            format_row(out, row);
    format_row(out, &(struct option_row){.names = "help", .help = "show this help"});
    format_row(out, &(struct option_row){.names = "version", .letter = 'V', .help = "show the version"});
    format_names(out, syntax, OPTION_IGNORED, "Accepted, with no effect:");
    format_names(out, syntax, OPTION_UNSUPPORTED, "Not supported:");
}

const char *syntax_find_lack(struct arena *arena, const struct command_syntax *syntax, const struct words *words)
{
    enum { SHORTEST = 4 };
    SCOPED(words, entries);
    const char *first = words->count ? words->items[0] : "";
    if (strcaseeq(first, "list"))
        first = "show";
    const char *second = words->count > 1 ? arena_copy(arena, words->items[1], strcspn(words->items[1], "=")) : "";
    text_split(arena, text_or(syntax->lacks, ""), ",", &entries);
    VEC_EACH (entry, &entries) {
        const char *rest = *first ? text_after(*entry, first) : NULL;
        if (rest && (!*rest || (*rest == ' ' && text_abbreviates(second, rest + 1, SHORTEST))))
            return *entry;
    }
    return NULL;
}
