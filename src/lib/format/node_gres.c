#include "lib/format/node_gres.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/base/ranges.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"
#include "lib/model/topology.h"

void node_gres_format_gpus(struct buf *out, const struct cluster *cluster, const struct node *node, uint64_t gpus)
{
    for (uint32_t type = 0; type < cluster->gpu_types.count; type++) {
        SCOPED(numbers, used);
        bool present = false;
        for (uint32_t i = 0; i < node->gpu_count; i++) {
            if (node->gpus[i].type != type)
                continue;
            present = true;
            if (gpus & BIT(i))
                VEC_PUSH(&used, i);
        }
        if (!present)
            continue;
        buf_separate(out, ",");
        buf_printf(out, "gpu:%s%s%zu(IDX:%s", cluster->gpu_types.items[type], type ? ":" : "", used.count,
                   used.count ? "" : "N/A");
        ranges_format(out, used.items, used.count);
        buf_puts(out, ")");
    }
}

static void add_slices_used(struct buf *out, const struct node *node, const struct gres_in_use *use)
{
    uint32_t used[NODE_MAX_GPUS], all[NODE_MAX_GPUS];
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        all[i] = node->gpus[i].units;
        used[i] = all[i] - (uint32_t)amount_in(use->free_slices[i], all[i]);
    }
    buf_separate(out, ",");
    gres_format_slices(out, sharing_name(node->sharing), used, all, node->gpu_count);
}

static bool has_typed_gpu(const struct node *node)
{
    for (uint32_t i = 0; i < node->gpu_count; i++)
        if (node->gpus[i].type)
            return true;
    return false;
}

const char *node_gres_used(struct arena *arena, const struct cluster *cluster, const struct node *node,
                           const struct gres_in_use *use)
{
    SCOPED(buf, text);
    /* Slurm gives indexes only with a type, and scripts that split this at colons rely on that. */
    if (node->gpu_count && !has_typed_gpu(node))
        buf_printf(&text, "gpu:%u", (unsigned)count_bits(use->gpus));
    else
        node_gres_format_gpus(&text, cluster, node, use->gpus);

    if (node->sharing)
        add_slices_used(&text, node, use);
    VEC_EACH (kind, &cluster->counted_kinds) {
        size_t index = (size_t)(kind - cluster->counted_kinds.items);
        if (!node->counted[index])
            continue;
        buf_separate(&text, ",");
        buf_printf(&text, "%s:%s%s%" PRIu64, kind->name, kind->type, *kind->type ? ":" : "",
                   node->counted[index] - use->free_counted[index]);
    }
    return arena_strdup(arena, buf_text(&text));
}

static void add_sockets(struct buf *out, const struct cluster *cluster, const struct node *node, const char *type)
{
    SCOPED(numbers, sockets);
    uint64_t gpus = node_gpus_of_type(node, (uint32_t)MAX(cluster_find_gpu_type(cluster, type), 0));
    for (uint32_t core = 0; core < node->sockets * node->cores_per_socket; core++) {
        uint32_t socket = core / node->cores_per_socket;
        EACH_BIT (gpu, gpus)
            if (bits_has(node->topology->wiring.near_cores[gpu], core) &&
                (!sockets.count || sockets.items[sockets.count - 1] != socket))
                VEC_PUSH(&sockets, socket);
    }
    if (!sockets.count)
        return;
    buf_puts(out, "(S:");
    ranges_format(out, sockets.items, sockets.count);
    buf_puts(out, ")");
}

const char *node_gres_offered(struct arena *arena, const struct cluster *cluster, const struct node *node)
{
    SCOPED(words, entries);
    SCOPED(buf, text);
    text_split(arena, node->gres, ",", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(gres_list, parsed);
        buf_separate(&text, ",");
        buf_puts(&text, *entry);
        if (gres_parse(arena, *entry, NULL, &parsed) && parsed.count && strcaseeq(parsed.items->name, "gpu"))
            add_sockets(&text, cluster, node, parsed.items->type);
    }
    return arena_strdup(arena, buf_text(&text));
}
