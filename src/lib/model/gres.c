#include "lib/model/gres.h"

#include <inttypes.h>

#include "lib/base/units.h"
#include "lib/model/gpu_parts.h"

void gres_list_done(struct gres_list *list)
{
    VEC_FREE(list);
}

static bool parse_entry(struct arena *arena, const char *entry, const char *implied_name, struct gres *gres)
{
    SCOPED(words, parts);
    const char *bare = text_or(text_after(entry, "gres/"), text_or(text_after(entry, "gres:"), entry));
    text_split(arena, bare, ":=", &parts);
    if (!parts.count || strchr(":=", bare[strlen(bare) - 1]))
        return false;

    size_t next = 0;
    size_t end = parts.count;
    *gres = (struct gres){.name = implied_name ? implied_name : parts.items[next++], .type = "", .count = 1};
    if (end > next && parse_count(parts.items[end - 1], &gres->count))
        end--;
    else if (implied_name)
        return false;
    if (end > next && strcaseeq(parts.items[end - 1], "no_consume")) {
        gres->no_consume = true;
        end--;
    }
    if (end > next)
        gres->type = parts.items[next++];
    return next == end && gres->type[0] != '-';
}

bool gres_parse(struct arena *arena, const char *text, const char *implied_name, struct gres_list *list)
{
    SCOPED(words, entries);
    text_split(arena, text, ",", &entries);
    VEC_EACH (entry, &entries) {
        struct gres gres;
        if (!parse_entry(arena, *entry, implied_name, &gres))
            return false;
        VEC_PUSH(list, gres);
    }
    return true;
}

uint64_t gres_count_gpus(const char *text, const char *implied_name)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, list);
    uint64_t count = 0;
    if (gres_parse(&arena, text, implied_name, &list))
        VEC_EACH (gres, &list)
            if (strcaseeq(gres->name, "gpu"))
                count += MIN(gres->count, UINT32_MAX);
    return count;
}

static bool names_gpus(const char *text)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, list);
    gres_parse(&arena, text, NULL, &list);
    VEC_EACH (gres, &list)
        if (gres->count && (strcaseeq(gres->name, "gpu") || sharing_named(gres->name)))
            return true;
    return false;
}

bool spec_counts_gpus(const JobSpec *spec)
{
    const char *const counts[] = {spec->gpus, spec->gpus_per_node, spec->gpus_per_socket, spec->gpus_per_task};
    for (size_t i = 0; i < COUNT(counts); i++)
        if (gres_count_gpus(counts[i], "gpu"))
            return true;
    return spec->ntasks_per_gpu || names_gpus(spec->gres) || names_gpus(spec->gres_per_task);
}

bool spec_asks_only_gpu_memory(const JobSpec *spec)
{
    return spec->gpu_mem_mb && !*spec->gpus && !spec_counts_gpus(spec);
}

bool spec_asks_gpu_part(const JobSpec *spec)
{
    return gpu_fraction_is_named(spec->gpus) || spec_asks_only_gpu_memory(spec);
}

void gres_format_slices(struct buf *out, const char *name, const uint32_t *used, const uint32_t *all, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += used[i];
    buf_printf(out, "%s:%" PRIu64, name, total);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "%s%u/%u%s", i ? "," : "(", used[i], all[i], i + 1 < count ? "" : ")");
}
