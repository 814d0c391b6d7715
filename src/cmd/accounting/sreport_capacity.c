/* What the cluster had to offer in sreport's period. It goes by the nodes that were there at the time, so that a report
 * on the past does not change with the config. */
#include "cmd/accounting/sreport.h"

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

void sreport_take_capacities(struct sreport *sreport, const UsageTable *table)
{
    sreport_drop_capacities(sreport);
    for (size_t i = 0; i < table->n_capacities; i++) {
        const Capacity *stored = table->capacities[i];
        struct capacity capacity = {
            .node = stored->node,
            .start = stored->start_time,
            .end = stored->end_time ? MIN(stored->end_time, sreport->passed_until) : sreport->passed_until,
        };
        struct error unused;
        tres_parse(stored->tres, TRES_COUNTS, &capacity.tres, &unused);
        VEC_EACH (tres, &capacity.tres)
            tres_add(&sreport->offered, tres->name, tres->count * overlap_s(&capacity, sreport->since, NEVER));
        VEC_PUSH(&sreport->capacities, capacity);
    }
    VEC_SORT(&sreport->capacities, by_node);
}

void sreport_drop_capacities(struct sreport *sreport)
{
    VEC_EACH (capacity, &sreport->capacities)
        tres_list_done(&capacity->tres);
    VEC_FREE(&sreport->capacities);
    tres_list_done(&sreport->offered);
}

double sreport_offered(const struct sreport *sreport, const char *resource, int64_t since)
{
    if (text_after(resource, "license/"))
        return tres_get(&sreport->totals, resource) * (double)MAX(0, sreport->passed_until - since);
    if (since == sreport->since)
        return tres_get(&sreport->offered, counted_as(resource));
    double sum = 0;
    VEC_EACH (capacity, &sreport->capacities)
        sum += tres_get(&capacity->tres, counted_as(resource)) * overlap_s(capacity, since, NEVER);
    return sum;
}

double sreport_lost(const struct sreport *sreport, const Outage *outage, const char *resource, int64_t since)
{
    const struct capacity *all = sreport->capacities.items;
    const struct capacity *end = all + sreport->capacities.count;
    const struct capacity *first =
        all ? bsearch(&(struct capacity){.node = outage->node}, all, sreport->capacities.count, sizeof(*all), by_node)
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
