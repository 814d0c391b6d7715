#include "lib/base/keywords.h"

#include <assert.h>

#include "lib/base/text.h"

const struct keyword *keyword_find(const struct keywords *table, const char *name)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcaseeq(table->rows[i].name, name))
            return &table->rows[i];
    return NULL;
}

const char *keyword_name(const struct keywords *table, uint32_t value)
{
    size_t i = 0;
    while (i < table->count && table->rows[i].value != value)
        i++;
    assert(i < table->count);
    return table->rows[i].name;
}

void keywords_list(struct buf *out, const struct keywords *table)
{
    for (size_t i = 0; i < table->count; i++)
        buf_printf(out, "%s%s", i ? "," : "", table->rows[i].name);
}

uint32_t flags_parse(const struct keywords *table, const char *list)
{
    uint32_t flags = 0;
    for (size_t i = 0; i < table->count; i++)
        if (list_has_ignoring_case(list, table->rows[i].name))
            flags |= table->rows[i].value;
    return flags;
}

void flags_format(struct buf *out, const struct keywords *table, uint32_t flags)
{
    const char *separator = "";
    for (size_t i = 0; i < table->count; i++) {
        uint32_t flag = table->rows[i].value;
        if (__builtin_popcount(flag) != 1 || !(flags & flag))
            continue;
        buf_printf(out, "%s%s", separator, table->rows[i].name);
        separator = ",";
        flags &= ~flag;
    }
}

const char *flags_text(struct arena *arena, const struct keywords *table, uint32_t flags)
{
    SCOPED(buf, text);
    flags_format(&text, table, flags);
    return arena_strdup(arena, buf_text(&text));
}
