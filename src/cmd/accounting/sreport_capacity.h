/* sreport_capacity: what the cluster had to offer in a report's period, in resource-seconds.
 *
 * It goes by the nodes that were there at the time, so that a report on the past does not change with the config. Only
 * the part of the period that has passed counts. */
#pragma once

#include "lib/model/tres.h"
#include "lib/wire/message.pb-c.h"

/* What a node offered for a span of time. */
struct capacity {
    const char *node;
    int64_t start, end;
    struct tres_list tres;
};

/* Set the first three fields, and zero the rest. */
struct capacities {
    int64_t since, until;
    const struct tres_list *totals; /* of the cluster as it is now; licences have no history */
    VEC(struct capacity) list;      /* in order of node */
    struct tres_list offered;       /* their sums over the period */
};

void capacities_done(struct capacities *capacities);
/* Replaces the list. It borrows from the table. */
void capacities_take(struct capacities *capacities, const UsageTable *table);
/* What the cluster had, from that time on. */
double capacities_offered(const struct capacities *capacities, const char *resource, int64_t since);
/* What the outage took from that. */
double capacities_lost(const struct capacities *capacities, const Outage *outage, const char *resource, int64_t since);
