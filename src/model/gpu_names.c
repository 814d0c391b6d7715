#include "model/gpu_names.h"

#include <ctype.h>

#include "base/text.h"

const char *gpu_long_type(struct arena *arena, const char *model)
{
    char *type = arena_strdup(arena, model);
    for (char *at = type; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) || strchr(".-+", *at) ? tolower((unsigned char)*at) : '_');
    return type;
}

const char *gpu_short_type(struct arena *arena, const char *model)
{
    SCOPED(words, words);
    text_split(arena, gpu_long_type(arena, model), "_-", &words);
    VEC_EACH (word, &words) {
        if (!strpbrk(*word, "0123456789"))
            continue;
        /* A number alone, as in "RTX 4090", means little without the word before it. */
        bool bare = isdigit((unsigned char)**word) && word > words.items;
        const char *last = words.items[words.count - 1], *slice = strstr(last, "g.") && last != *word ? last : "";
        return arena_printf(arena, "%s%s%s%s%s", bare ? word[-1] : "", bare ? "_" : "", *word, *slice ? "_" : "",
                            slice);
    }
    return "";
}

uint64_t gpu_named_memory_mb(const char *name)
{
    enum { LARGEST_GB = 4096 };
    uint64_t mb = 0, gb;
    for (const char *at = name; *at; at++) {
        const char *end = at;
        if ((at != name && isalnum((unsigned char)at[-1])) || !scan_number(&end, LARGEST_GB, &gb))
            continue;
        /* The 3 of "3g.20gb" counts compute slices. */
        const char *after = text_after(end, "gb") ? end + 2 : text_after(end, "g") && end[1] != '.' ? end + 1 : NULL;
        mb = after && !isalnum((unsigned char)*after) ? gb * 1024 : mb;
    }
    return mb;
}
