#include "cmd/accounting/sacctmgr_words.h"

#include <string.h>

const char *unquoted(struct arena *arena, const char *text)
{
    size_t size = strlen(text);
    if (size < 2 || !strchr("\"'", *text) || text[size - 1] != *text)
        return text;
    return arena_copy(arena, text + 1, size - 2);
}

struct keyed_word keyed_word_read(struct arena *arena, const char *word)
{
    word = unquoted(arena, word);
    const char *equals = strchr(word, '=');
    if (!equals)
        return (struct keyed_word){.value = word};
    return (struct keyed_word){.key = arena_copy(arena, word, (size_t)(equals - word)),
                               .value = unquoted(arena, equals + 1)};
}
