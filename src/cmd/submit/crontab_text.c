#include "cmd/submit/crontab_text.h"

#include <ctype.h>

#include "lib/base/cron.h"
#include "lib/base/map.h"
#include "lib/model/crontab.h"

#define BLANKS " \t"

enum { TIME_FIELDS = 5, LONGEST_COMMAND = 64 << 10 };

struct reading {
    struct crontab_entries *entries;
    struct crontab_entry next;
    struct map variables;
};

static void entry_done(struct crontab_entry *entry)
{
    words_done(&entry->directives);
    numbers_done(&entry->lines);
}

static void reading_done(struct reading *reading)
{
    entry_done(&reading->next);
    map_done(&reading->variables);
}

void crontab_entries_done(struct crontab_entries *entries)
{
    VEC_EACH (entry, entries)
        entry_done(entry);
    VEC_FREE(entries);
    arena_done(&entries->arena);
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

static size_t measure_name(const char *text)
{
    size_t size = 0;
    while (text[size] == '_' || (size ? isalnum : isalpha)((unsigned char)text[size]))
        size++;
    return size;
}

/* False for a line that sets no variable. */
static bool take_variable(struct reading *reading, const char *line)
{
    size_t name_size = measure_name(line);
    const char *value = skip_blanks(line + name_size);
    if (!name_size || !scan_byte(&value, '='))
        return false;
    value = skip_blanks(value);
    size_t size = strlen(value);
    while (size && strchr(BLANKS, value[size - 1]))
        size--;
    size_t quotes = size > 1 && strchr("\"'", *value) && value[size - 1] == *value;
    map_put(&reading->variables, line, name_size,
            arena_copy(&reading->entries->arena, value + quotes, size - 2 * quotes));
    return true;
}

static bool expand(struct reading *reading, const char *command, struct error *err)
{
    SCOPED(buf, expanded);
    for (const char *at = command; *at && expanded.size <= LONGEST_COMMAND; at++) {
        size_t size = *at == '$' ? measure_name(at + 1) : 0;
        const char *value = size ? map_get(&reading->variables, at + 1, size) : NULL;
        if (value) {
            buf_puts(&expanded, value);
            at += size;
        } else {
            buf_add(&expanded, at, 1);
        }
    }
    reading->next.command = arena_strdup(&reading->entries->arena, skip_blanks(buf_text(&expanded)));
    if (!*reading->next.command)
        return FAIL(err, "an entry needs a command after its time");
    return expanded.size <= LONGEST_COMMAND || FAIL(err, "a command can have %d bytes", LONGEST_COMMAND);
}

static bool take_entry(struct reading *reading, const char *line, struct error *err)
{
    struct crontab_entry *entry = &reading->next;
    struct cron cron;
    const char *end = line;
    for (size_t i = 0; i < (*line == '@' ? 1 : TIME_FIELDS); i++) {
        end = skip_blanks(end);
        end += strcspn(end, BLANKS);
    }
    entry->time = arena_copy(&reading->entries->arena, line, (size_t)(end - line));
    entry->fields = *line == '@' ? cron_find_shortcut(entry->time) : entry->time;
    if (!entry->fields)
        return FAIL(err, "there is no time \"%.64s\"; write @hourly, @daily, @weekly, @monthly or @yearly",
                    entry->time);
    if (!cron_parse(entry->fields, &cron, err) || !expand(reading, end, err))
        return false;
    if (reading->entries->count == MAX_CRONTAB_ENTRIES)
        return FAIL(err, "a crontab can have %d entries", MAX_CRONTAB_ENTRIES);
    VEC_PUSH(reading->entries, *entry);
    *entry = (struct crontab_entry){0};
    return true;
}

static bool take_line(struct reading *reading, const char *line, uint32_t number, struct error *err)
{
    bool is_directive = strncmp(line, CRON_DIRECTIVE, strlen(CRON_DIRECTIVE)) == 0;
    if (!is_directive && (!*line || *line == '#' || take_variable(reading, line)))
        return true;
    VEC_PUSH(&reading->next.lines, number);
    if (!is_directive)
        return take_entry(reading, line, err);
    VEC_PUSH(&reading->next.directives, line);
    return true;
}

bool crontab_text_read(const char *text, struct crontab_entries *entries, struct error *err)
{
    SCOPED(reading, reading);
    reading.entries = entries;
    for (uint32_t number = 0; *text; number++) {
        size_t size = strcspn(text, "\n");
        if (!take_line(&reading, skip_blanks(arena_copy(&entries->arena, text, size)), number, err)) {
            error_prefix(err, "line %u: ", number + 1);
            return false;
        }
        text += size + (text[size] == '\n');
    }
    return true;
}
