#include "cmd/doctor/texts.h"

#include <errno.h>

#include "lib/base/files.h"
#include "lib/base/textfile.h"

enum { LARGEST_FILE = 64 << 20, CONTEXT = 3 };

void texts_done(struct texts *texts)
{
    VEC_EACH (text, &texts->list) {
        VEC_FREE(&(*text)->first);
        VEC_FREE(&(*text)->now);
    }
    VEC_FREE(&texts->list);
    arena_done(&texts->arena);
}

static bool has_lone_return(const char *text)
{
    for (const char *at = text; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            return true;
    return false;
}

struct text *texts_get(struct texts *texts, const char *path)
{
    SCOPED(buf, raw);
    SCOPED(buf, plain);
    VEC_EACH (known, &texts->list)
        if (streq((*known)->path, path))
            return *known;
    bool exists = file_read(path, LARGEST_FILE, &raw);
    if (exists ? !textfile_decode(&raw, &plain) : errno != ENOENT && errno != ENOTDIR)
        return NULL;
    struct text *text = ARENA_NEW(&texts->arena, struct text, 1);
    *text = (struct text){
        .path = arena_strdup(&texts->arena, path),
        .existed = exists,
        .converted = strlen(buf_text(&raw)) < raw.size || has_lone_return(buf_text(&raw)),
    };
    for (const char *at = buf_text(text->converted ? &plain : &raw), *end; *at; at = end) {
        end = strchrnul(at, '\n');
        end += *end != '\0';
        struct text_line line = {arena_copy(&texts->arena, at, (size_t)(end - at)), text->first.count + 1};
        VEC_PUSH(&text->first, line);
        VEC_PUSH(&text->now, line);
    }
    VEC_PUSH(&texts->list, text);
    return text;
}

bool texts_read(struct texts *texts, const char *path, struct buf *out)
{
    SCOPED(buf, raw);
    const struct text *text = texts_get(texts, path);
    if (!text)
        return false;
    VEC_EACH (line, &text->now)
        buf_puts(&raw, line->text);
    errno = ENOENT;
    return (text->existed || text->now.count) && textfile_decode(&raw, out);
}

const char *text_line(const struct text *text, size_t number, struct arena *arena)
{
    const char *line = number && number <= text->now.count ? text->now.items[number - 1].text : "";
    return arena_copy(arena, line, strcspn(line, "\r\n"));
}

/* Adding at the end counts as touching the last line, so that nothing is added twice. */
static struct text_line *span(const struct edit *edit, size_t *count)
{
    size_t first = MIN(edit->first, edit->text->now.count);
    *count = first ? MAX(edit->count, 1) : 0;
    return first ? &edit->text->now.items[first - 1] : NULL;
}

bool edit_clashes(const struct edit *edit)
{
    size_t count;
    const struct text_line *lines = span(edit, &count);
    for (size_t i = 0; i < count; i++)
        if (lines[i].touched)
            return true;
    return false;
}

void edit_reserve(const struct edit *edit)
{
    size_t count;
    struct text_line *lines = span(edit, &count);
    for (size_t i = 0; i < count; i++)
        lines[i].touched = true;
}

void edit_apply(struct texts *texts, const struct edit *edit)
{
    struct text_lines *now = &edit->text->now;
    struct text_lines next = {0};
    const char *line_end = now->count && strstr(now->items[0].text, "\r\n") ? "\r\n" : "\n";
    for (size_t i = 0; i + 1 < edit->first; i++)
        VEC_PUSH(&next, (struct text_line){now->items[i].text, now->items[i].was});
    if (next.count && !strchr(next.items[next.count - 1].text, '\n'))
        next.items[next.count - 1] =
            (struct text_line){arena_printf(&texts->arena, "%s%s", next.items[next.count - 1].text, line_end)};
    for (const char *at = edit->lines; *at; at = strchr(at, '\n') + 1)
        VEC_PUSH(&next,
                 (struct text_line){arena_printf(&texts->arena, "%.*s%s", (int)strcspn(at, "\n"), at, line_end)});
    for (size_t i = edit->first - 1 + edit->count; i < now->count; i++)
        VEC_PUSH(&next, (struct text_line){now->items[i].text, now->items[i].was});
    VEC_FREE(now);
    *now = next;
}

struct diff_line {
    char mark;
    const char *text;
    size_t old_before, new_before; /* counts of lines */
};

struct diff {
    struct diff_line *items;
    size_t count, capacity;
};

static void list_steps(const struct text *text, struct diff *steps)
{
    for (size_t old = 0, new = 0, kept = 0; old < text->first.count || new < text->now.count;) {
        for (kept = MAX(kept, new); kept < text->now.count && !text->now.items[kept].was;)
            kept++;
        bool dropped = old < text->first.count && (kept == text->now.count || text->now.items[kept].was > old + 1);
        struct diff_line step = {
            .mark = (char)(dropped      ? '-'
                           : kept > new ? '+'
                                        : ' '),
            .text = dropped ? text->first.items[old].text : text->now.items[new].text,
            .old_before = old,
            .new_before = new,
        };
        VEC_PUSH(steps, step);
        old += step.mark != '+';
        new += step.mark != '-';
    }
}

static void format_hunk(struct buf *out, const struct diff_line *first, const struct diff_line *end)
{
    size_t old = 0, new = 0;
    for (const struct diff_line *step = first; step < end; step++) {
        old += step->mark != '+';
        new += step->mark != '-';
    }
    buf_printf(out, "@@ -%zu,%zu +%zu,%zu @@\n", first->old_before + (old > 0), old, first->new_before + (new > 0),
               new);
    for (const struct diff_line *step = first; step < end; step++)
        buf_printf(out, "%c%s%s", step->mark, step->text,
                   strchr(step->text, '\n') ? "" : "\n\\ No newline at end of file\n");
}

static void format_hunks(struct buf *out, const struct text *text)
{
    struct diff steps = {0};
    list_steps(text, &steps);
    for (size_t first = 0; first < steps.count; first++) {
        size_t last = first;
        if (steps.items[first].mark == ' ')
            continue;
        for (size_t i = first; i < steps.count && i <= last + 2 * CONTEXT + 1; i++)
            if (steps.items[i].mark != ' ')
                last = i;
        format_hunk(out, steps.items + first - MIN(first, CONTEXT), steps.items + MIN(last + CONTEXT + 1, steps.count));
        first = last;
    }
    VEC_FREE(&steps);
}

void texts_format_patch(struct buf *out, const struct texts *texts, const char *dir)
{
    VEC_EACH (entry, &texts->list) {
        const struct text *text = *entry;
        SCOPED(buf, hunks);
        const char *name = text_after(text->path, dir);
        format_hunks(&hunks, text);
        if (!hunks.size)
            continue;
        if (text->converted || !name || *name != '/')
            buf_printf(out, "# %s must be changed by hand: it is %s.\n", text->path,
                       text->converted ? "not UTF-8 with LF or CRLF line ends" : "outside the config's folder");
        else
            buf_printf(out, "--- %s%s\n+++ b%s\n%s", text->existed ? "a" : "/dev/null", text->existed ? name : "", name,
                       hunks.data);
    }
}
