#include "lib/options/directives.h"

static bool read_directive(struct parser *parser, const char *text, bool *ends_component)
{
    SCOPED(words, words);
    int status = parser->syntax->usage_status;
    if (!text_split_shell(&parser->arena, text, &words))
        return parser_complain(parser, COMPLAINT_FATAL, 1, "Unmatched quote in a #SBATCH line");
    *ends_component = words.count && list_has_ignoring_case("hetjob,packjob", words.items[0]);
    if (*ends_component)
        return true;
    if (!parser_read(parser, FROM_SCRIPT, words.items, words.count))
        return false;
    if (!parser->operands.count)
        return true;
    const char *stray = parser->operands.items[0];
    parser_complain(parser, COMPLAINT_ERROR, status, "Invalid directive found in batch script: %s", stray);
    error_hint(&parser->err,
               (unsigned char)*stray >= 0x80
                   ? "options start with plain hyphens, not dashes"
                   : "write --option=value, with quotes round a value that has spaces and # before a comment");
    return false;
}

static bool blame_line(struct parser *parser, unsigned number)
{
    const char *hint = arena_strdup(&parser->arena, parser->err.hint);
    error_hint(&parser->err, "line %u of the script%s%s", number, *hint ? ": " : "", hint);
    return false;
}

static bool starts(const char *line, const char *mark)
{
    return strncmp(line, mark, strlen(mark)) == 0;
}

/* How many bytes at the start look blank. Text that is pasted from a web page has no-break spaces and the like. */
static size_t measure_indent(const char *line)
{
    static const char *const blanks[] = {
        " ",      "\t",     "\v",     "\f",     "\r",     "\u00a0", "\u2002",
        "\u2003", "\u2007", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff",
    };
    size_t indent = 0;
    for (size_t i = 0; i < COUNT(blanks);) {
        if (starts(line + indent, blanks[i])) {
            indent += strlen(blanks[i]);
            i = 0;
        } else {
            i++;
        }
    }
    return indent;
}

/* What follows the mark, if the line is a directive; or NULL. Slurm takes a backslash at the end for nothing. It still
 * obeys its old mark too, and here that counts only before an option, since it may begin a comment. */
static const char *find_directive(struct parser *parser, const char *line, size_t size)
{
    const char *rest = text_after(line, "#SLURM");
    if (starts(line, "#SBATCH"))
        rest = line + strlen("#SBATCH");
    else if (starts(line, "#SLURM") && rest[strspn(rest, " \t")] == '-')
        ((struct job_options *)parser->record)->warning = "#SLURM lines are obeyed, but should be changed to #SBATCH";
    else
        return NULL;
    size -= (size_t)(rest - line);
    size_t backslashes = 0;
    while (backslashes < size && rest[size - 1 - backslashes] == '\\')
        backslashes++;
    return arena_copy(&parser->arena, rest, size - backslashes % 2);
}

bool job_options_read_script(struct parser *parser, struct directives *script)
{
    script->has_more = false;
    while (*script->rest && !script->has_more) {
        const char *line = script->rest;
        size_t size = strcspn(line, "\n");
        size_t indent = measure_indent(line);
        if (indent < size && line[indent] != '#')
            break;
        script->rest += size + (line[size] == '\n');
        script->lines_read++;
        if (starts(line, "#PBS ") || starts(line, "#BSUB "))
            script->has_foreign = true;
        const char *text = find_directive(parser, line, size);
        if (!text)
            continue;
        script->has_own = true;
        if (!read_directive(parser, text, &script->has_more))
            return blame_line(parser, script->lines_read);
    }
    parser->source = FROM_SCRIPT;
    if (script->has_foreign && !script->has_own && !script->ignore_pbs) {
        parser_complain(parser, COMPLAINT_ERROR, parser->syntax->usage_status,
                        "Berth does not support #PBS or #BSUB lines");
        error_hint(&parser->err, "write them as #SBATCH lines, or add --ignore-pbs");
        return false;
    }
    return job_options_reconcile(parser);
}
