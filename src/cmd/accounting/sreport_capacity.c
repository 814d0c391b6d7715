#include "cmd/accounting/sreport_capacity.h"

static const char *counted_as(const char *resource)
{
    return streq(resource, "billing") ? "cpu" : resource;
}

static double overlap_s(const struct capacity *capacity, int64_t since, int64_t until)
{
    return (double)MAX(0, MIN(capacity->end, until) - MAX(capacity->start, since));
}

static int by_node(const void *a, const void *b)
{
    return strcmp(((const struct capacity *)a)->node, ((const struct capacity *)b)->node);
}

void capacities_take(struct capacities *capacities, const UsageTable *table)
{
    capacities_done(capacities);
    for (size_t i = 0; i < table->n_capacities; i++) {
        const Capacity *stored = table->capacities[i];
        struct capacity capacity = {
            .node = stored->node,
            .start = stored->start_time,
            .end = stored->end_time ? MIN(stored->end_time, capacities->until) : capacities->until,
        };
        struct error unused;
        tres_parse(stored->tres, TRES_COUNTS, &capacity.tres, &unused);
        VEC_EACH (tres, &capacity.tres)
            tres_add(&capacities->offered, tres->name, tres->count * overlap_s(&capacity, capacities->since, NEVER));
        VEC_PUSH(&capacities->list, capacity);
    }
    VEC_SORT(&capacities->list, by_node);
}

void capacities_done(struct capacities *capacities)
{
    VEC_EACH (capacity, &capacities->list)
        tres_list_done(&capacity->tres);
    VEC_FREE(&capacities->list);
    tres_list_done(&capacities->offered);
}

double capacities_offered(const struct capacities *capacities, const char *resource, int64_t since)
{
    if (text_after(resource, "license/"))
        return tres_get(capacities->totals, resource) * (double)MAX(0, capacities->until - since);
    if (since == capacities->since)
        return tres_get(&capacities->offered, counted_as(resource));
    double sum = 0;
    VEC_EACH (capacity, &capacities->list)
        sum += tres_get(&capacity->tres, counted_as(resource)) * overlap_s(capacity, since, NEVER);
    return sum;
}

double capacities_lost(const struct capacities *capacities, const Outage *outage, const char *resource, int64_t since)
{
    const struct capacity *all = capacities->list.items;
    const struct capacity *end = all + capacities->list.count;
    const struct capacity *first =
        all ? bsearch(&(struct capacity){.node = outage->node}, all, capacities->list.count, sizeof(*all), by_node)
            : NULL;
    if (!first)
        return 0;
    while (first > all && streq(first[-1].node, outage->node))
        first--;
    double sum = 0;
    for (const struct capacity *capacity = first; capacity < end && streq(capacity->node, outage->node); capacity++)
        sum += tres_get(&capacity->tres, counted_as(resource)) *
               overlap_s(capacity, MAX(since, outage->start_time), outage->end_time ? outage->end_time : NEVER);
    return sum;
}
