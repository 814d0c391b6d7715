#include "lib/model/node_counts.h"

#include "lib/base/ranges.h"

static bool is_evenly_spaced(const struct numbers *sizes)
{
    for (size_t i = 2; i < sizes->count; i++)
        if (sizes->items[i] - sizes->items[i - 1] != sizes->items[1] - sizes->items[0])
            return false;
    return sizes->count > 1;
}

bool node_counts_parse(const char *text, struct node_counts *counts, uint32_t *least, uint32_t *most)
{
    SCOPED(numbers, sizes);
    *counts = (struct node_counts){0};
    if (!ranges_parse(text, UINT16_MAX, &sizes) || !sizes.items[0])
        return false;
    *least = sizes.items[0];
    *most = sizes.items[sizes.count - 1];
    if (is_evenly_spaced(&sizes)) {
        counts->first = (uint16_t)*least;
        counts->step = (uint16_t)(sizes.items[1] - *least);
        return true;
    }
    if (sizes.count > MAX_LISTED_NODE_COUNTS)
        return false;
    for (size_t i = 0; i < sizes.count; i++)
        counts->list[i] = (uint16_t)sizes.items[i];
    return true;
}

bool node_counts_of(const JobSpec *spec, struct node_counts *counts)
{
    uint32_t least, most;
    if (*spec->node_counts && node_counts_parse(spec->node_counts, counts, &least, &most) && least == spec->min_nodes &&
        most == spec->max_nodes)
        return true;
    *counts = (struct node_counts){0};
    return false;
}

bool node_counts_allow(const struct node_counts *counts, size_t nodes)
{
    if (counts->step)
        return nodes >= counts->first && (nodes - counts->first) % counts->step == 0;
    for (size_t i = 0; i < MAX_LISTED_NODE_COUNTS && counts->list[i]; i++)
        if (counts->list[i] == nodes)
            return true;
    return node_counts_allow_all(counts);
}
