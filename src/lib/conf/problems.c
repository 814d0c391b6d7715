#include "lib/conf/problems.h"

enum { LONGEST_CULPRIT = 100, MAX_SHOWN = 200 };

void problems_done(struct problems *problems)
{
    VEC_FREE(&problems->list);
    map_done(&problems->seen);
    arena_done(&problems->arena);
}

static const char *quote(struct arena *arena, const struct origin *about)
{
    const char *key = about->key ? about->key : "";
    const char *text = about->text ? about->text : "";
    const char *equals = about->key && about->text ? "=" : "";
    const char *ellipsis = strlen(text) > LONGEST_CULPRIT ? "..." : "";
    return arena_printf(arena, "%.*s%s%.*s%s", LONGEST_CULPRIT, key, equals, LONGEST_CULPRIT, text, ellipsis);
}

enum problem_kind { PROBLEM_ERROR, PROBLEM_WARNING, PROBLEM_UNSUPPORTED };

PRINTF(5, 0)
static void add(struct problems *problems, enum problem_kind kind, const struct origin *about, const char *hint,
                const char *format, va_list args)
{
    static const char *const default_ids[] = {
        [PROBLEM_ERROR] = "invalid-line",
        [PROBLEM_WARNING] = "inconsistent",
        [PROBLEM_UNSUPPORTED] = "not-supported",
    };
    const char *key = text_or(about->key, "");
    SCOPED(buf, identity);
    buf_printf(&identity, "%s:%u:%s:%s", about->at.file, about->at.line, key, format);
    problems->last_was_repeat = map_get_text(&problems->seen, identity.data) != NULL;
    if (problems->last_was_repeat)
        return;
    map_put_text(&problems->seen, identity.data, problems);

    SCOPED(buf, text);
    struct arena *arena = &problems->arena;
    buf_vprintf(&text, format, args);
    struct problem problem = {
        .is_error = kind == PROBLEM_ERROR,
        .at = {arena_strdup(arena, about->at.file), about->at.line},
        .culprit = quote(arena, about),
        .text = arena_strdup(arena, buf_text(&text)),
        .hint = arena_strdup(arena, hint),
        .id = default_ids[kind],
        .key = arena_strdup(arena, key),
    };
    VEC_PUSH(&problems->list, problem);
    if (problem.is_error)
        problems->errors++;
}

void problem_error(struct problems *problems, const struct origin *about, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(problems, PROBLEM_ERROR, about, hint, format, args);
    va_end(args);
}

void problem_warning(struct problems *problems, const struct origin *about, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add(problems, PROBLEM_WARNING, about, hint, format, args);
    va_end(args);
}

void problem_unsupported(struct problems *problems, const struct origin *about, const char *hint, const char *format,
                         ...)
{
    va_list args;
    va_start(args, format);
    add(problems, PROBLEM_UNSUPPORTED, about, hint, format, args);
    va_end(args);
}

void problem_unenforced(struct problems *problems, const struct origin *about, const char *name,
                        const char *consequence)
{
    SCOPED(buf, hint);
    buf_printf(&hint, "a real cluster does not start with it: remove it, or accept that with IgnoreKeys=%s", name);
    problem_unsupported(problems, about, hint.data, "Berth does not act on this: %s", consequence);
    if (!problems->last_was_repeat)
        problems->list.items[problems->list.count - 1].unenforced = arena_strdup(&problems->arena, name);
}

void problems_refuse_unenforced(struct problems *problems, const struct settings *settings)
{
    VEC_EACH (problem, &problems->list) {
        if (!problem->unenforced || problem->is_error)
            continue;
        if (list_has_ignoring_case(settings->ignored_keys, problem->unenforced)) {
            problem->hint = "";
        } else {
            problem->is_error = true;
            problems->errors++;
        }
    }
}

void problem_name(struct problems *problems, const char *id, const struct node *node, const char *better)
{
    if (problems->last_was_repeat)
        return;
    struct problem *problem = &problems->list.items[problems->list.count - 1];
    problem->id = id;
    problem->node = node ? arena_strdup(&problems->arena, node->name) : NULL;
    problem->better = better ? arena_strdup(&problems->arena, better) : NULL;
}

static void format_one(struct buf *out, const struct problem *problem)
{
    SCOPED(buf, line);
    buf_puts(&line, problem->at.file);
    if (problem->at.line)
        buf_printf(&line, ":%u", problem->at.line);
    buf_printf(&line, ": %s: %s%s%s", problem->is_error ? "error" : "warning", problem->culprit,
               *problem->culprit ? ": " : "", problem->text);
    buf_puts_printable(out, line.data);
    if (*problem->hint) {
        buf_puts(out, "\n    ");
        buf_puts_printable(out, problem->hint);
    }
    buf_puts(out, "\n");
}

static void format_kind(struct buf *out, const struct problems *problems, bool errors)
{
    size_t count = 0;
    VEC_EACH (problem, &problems->list)
        if (problem->is_error == errors && ++count <= MAX_SHOWN)
            format_one(out, problem);
    if (count > MAX_SHOWN)
        buf_printf(out, "and %zu more %s\n", count - MAX_SHOWN, errors ? "errors" : "warnings");
}

void problems_format(struct buf *out, const struct problems *problems)
{
    format_kind(out, problems, false);
    format_kind(out, problems, true);
}
