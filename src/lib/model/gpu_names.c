#include "lib/model/gpu_names.h"

#include <ctype.h>

#include "lib/base/text.h"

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
        const char *type = *word;
        if (isdigit((unsigned char)**word) && word > words.items)
            type = arena_printf(arena, "%s_%s", word[-1], *word);
        const char *last = words.items[words.count - 1];
        bool is_mig_profile = strstr(last, "g.") && last != *word;
        return is_mig_profile ? arena_printf(arena, "%s_%s", type, last) : type;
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
        const char *after;
        if (text_after(end, "gb"))
            after = end + 2;
        else if (text_after(end, "g") && end[1] != '.')
            after = end + 1;
        else
            after = NULL;
        if (after && !isalnum((unsigned char)*after))
            mb = gb * 1024;
    }
    return mb;
}

const char *gpu_profile(const char *name)
{
    const char *start = name + strlen(name);
    while (start > name && !strchr(" _", start[-1]))
        start--;
    return isdigit((unsigned char)*start) && strcasestr(start, "g.") ? start : "";
}

bool gpu_type_fits(struct arena *arena, const char *type, const char *model)
{
    if (!*type)
        return true;
    if (*gpu_profile(type) || *gpu_profile(model))
        return strcaseeq(gpu_profile(type), gpu_profile(model));
    return strcasestr(gpu_long_type(arena, model), type) || strcaseeq(gpu_short_type(arena, model), type);
}

void gpu_format_gres(struct buf *out, const Hardware *hardware)
{
    SCOPED(arena, arena);
    SCOPED(words, types);
    size_t start = out->size;
    for (size_t i = 0; i < hardware->n_gpus; i++)
        if (!hardware->gpus[i]->absent)
            VEC_PUSH(&types, gpu_short_type(&arena, hardware->gpus[i]->model));
    for (size_t i = 0; i < types.count; i++) {
        const char *type = types.items[i];
        size_t count = 0;
        for (size_t j = i; type && j < types.count; j++) {
            if (types.items[j] && streq(types.items[j], type)) {
                count++;
                types.items[j] = NULL;
            }
        }
        if (type)
            buf_printf(out, "%sgpu:%s%s%zu", out->size > start ? "," : "", type, *type ? ":" : "", count);
    }
}
