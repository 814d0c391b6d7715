#include "cmd/doctor/fixes/edits.h"

#include <ctype.h>

#include "lib/base/files.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static size_t size_before_comment(const char *line)
{
    size_t size = 0;
    while (line[size] && (line[size] != '#' || (size && line[size - 1] == '\\')))
        size++;
    while (size && strchr(BLANKS, line[size - 1]))
        size--;
    return size;
}

static bool is_continued(const struct text *text, size_t number, struct arena *arena)
{
    const char *line = text_line(text, number, arena);
    size_t size = size_before_comment(line);
    return size && line[size - 1] == '\\' && number < text->now.count;
}

/* An edit of the line with its continuations, which as yet leaves them as they are. */
static struct edit whole_line(struct exam *exam, struct where at)
{
    struct arena *arena = &exam->findings.arena;
    struct edit edit = {.text = texts_get(&exam->texts, at.file), .first = at.line, .count = 1, .lines = ""};
    if (!edit.text || !at.line || at.line > edit.text->now.count)
        return (struct edit){0};
    while (edit.first > 1 && is_continued(edit.text, edit.first - 1, arena))
        edit.first--;
    while (is_continued(edit.text, edit.first + edit.count - 1, arena))
        edit.count++;
    for (size_t i = 0; i < edit.count; i++)
        edit.lines = arena_printf(arena, "%s%s\n", edit.lines, text_line(edit.text, edit.first + i, arena));
    return edit;
}

struct entry {
    size_t start, key_end, end; /* offsets */
};

static const char *skip_value(const char *at)
{
    const char *close = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;
    if (close)
        at = close;
    size_t size = strcspn(at, BLANKS "\n#");
    if (size && at[size - 1] == '\\') /* which continues the line */
        size--;
    return at + size;
}

/* The last of that name, since it is the one that counts. */
static bool find_entry(const char *lines, const char *keys, struct entry *entry)
{
    SCOPED(arena, arena);
    bool found = false;
    for (const char *at = text_or(text_after(lines, BYTE_ORDER_MARK), lines); *(at += strspn(at, BLANKS "\n\\"));) {
        const char *start = at;
        const char *key_end = at + strcspn(at, BLANKS "=\n#");
        at = *at == '#' ? strchrnul(at, '\n') : key_end + strspn(key_end, BLANKS);
        if (*start == '#' || !scan_byte(&at, '='))
            continue;
        at = skip_value(at + strspn(at, BLANKS));
        if (list_has_ignoring_case(keys, arena_copy(&arena, start, (size_t)(key_end - start)))) {
            *entry = (struct entry){
                .start = (size_t)(start - lines),
                .key_end = (size_t)(key_end - lines),
                .end = (size_t)(at - lines),
            };
            found = true;
        }
    }
    return found;
}

static const char *splice(struct arena *arena, const char *text, size_t start, size_t end, const char *instead)
{
    return arena_printf(arena, "%.*s%s%s", (int)start, text, instead, text + end);
}

static const char *set_one(struct arena *arena, const char *lines, const char *setting)
{
    const char *value = strchr(setting, '=') + 1;
    const char *keys = arena_copy(arena, setting, (size_t)(value - setting - 1));
    const char *text = *value ? arena_printf(arena, "%.*s=%s", (int)strcspn(keys, ","), keys, value) : "";
    struct entry entry;
    if (find_entry(lines, keys, &entry)) {
        while (!*text && entry.start && strchr(BLANKS, lines[entry.start - 1]))
            entry.start--;
        return splice(arena, lines, entry.start, entry.end, text);
    }
    const char *before = memrchr(lines, '\n', strlen(lines) - 1);
    const char *last = before ? before + 1 : lines;
    size_t end = (size_t)(last - lines) + size_before_comment(arena_copy(arena, last, strlen(last) - 1));
    return *text ? splice(arena, lines, end, end, arena_printf(arena, " %s", text)) : lines;
}

void fix_set(struct exam *exam, struct finding *finding, struct where at, const char *settings)
{
    SCOPED(words, list);
    struct arena *arena = &exam->findings.arena;
    struct edit edit = whole_line(exam, at);
    const char *before = edit.lines;
    if (!finding || !edit.text)
        return;
    text_split(arena, settings, " ", &list);
    VEC_EACH (setting, &list)
        edit.lines = set_one(arena, edit.lines, *setting);
    if (!edit.lines[strspn(edit.lines, BLANKS "\n")])
        edit.lines = "";
    if (!streq(edit.lines, before))
        VEC_PUSH(&finding->edits, edit);
}

void fix_rename(struct exam *exam, struct finding *finding, struct where at, const char *key, const char *better)
{
    struct edit edit = whole_line(exam, at);
    struct entry entry;
    if (!finding || !edit.text || !find_entry(edit.lines, key, &entry))
        return;
    edit.lines = splice(&exam->findings.arena, edit.lines, entry.start, entry.key_end, better);
    VEC_PUSH(&finding->edits, edit);
}

bool line_has_key(struct exam *exam, struct where at, const char *key)
{
    struct edit edit = whole_line(exam, at);
    return edit.text && find_entry(edit.lines, key, &(struct entry){0});
}

/* A comment at the end of the line is kept, above the new ones. */
void fix_replace(struct exam *exam, struct finding *finding, struct where at, const char *lines)
{
    struct edit edit = whole_line(exam, at);
    if (!finding || !edit.text)
        return;
    const char *comment = strchr(edit.lines, '#');
    edit.lines = arena_printf(&exam->findings.arena, "%.*s%s", comment ? (int)strcspn(comment, "\n") + 1 : 0,
                              comment ? comment : "", lines);
    VEC_PUSH(&finding->edits, edit);
}

void fix_append(struct exam *exam, struct finding *finding, const char *name, const char *lines)
{
    struct text *text = texts_get(&exam->texts, path_join(&exam->findings.arena, exam->dir, name));
    if (finding && text)
        VEC_PUSH(&finding->edits, (struct edit){.text = text,
                                                .first = text->now.count + 1,
                                                .count = 0,
                                                .lines = arena_strdup(&exam->findings.arena, lines)});
}

void fix_site_key(struct exam *exam, struct finding *finding, const char *key, const char *value)
{
    const struct origin *own = origin_find(exam->cluster->settings.origins, key);
    const struct origin *near = origin_find(exam->cluster->settings.origins, "SelectTypeParameters");
    const char *setting = arena_printf(&exam->findings.arena, "%s=%s", key, value);
    struct edit edit = whole_line(exam, near ? near->at : exam->cluster->nodes.items[0].at);
    if (own)
        fix_set(exam, finding, own->at, setting);
    else if (finding && edit.text)
        VEC_PUSH(&finding->edits, (struct edit){.text = edit.text,
                                                .first = edit.first + (near || edit.first == 1 ? edit.count : 0),
                                                .count = 0,
                                                .lines = arena_printf(&exam->findings.arena, "%s\n", setting)});
}
