/* The parts of sreport. */
#pragma once

#include "cmd/common/filters.h"
#include "cmd/common/report.h"
#include "lib/client/client.h"
#include "lib/model/tres.h"

/* What a node offered for a span of time. */
struct capacity {
    const char *node;
    int64_t start, end;
    struct tres_list tres;
};

struct sreport {
    struct report_options report;
    const char *time_format, *tres, *clusters;

    /* Of the report under way. */
    struct client *client;
    struct filter_options filter;
    const char *format;
    int64_t since, until;
    int64_t passed_until;            /* `until`, or now if that is earlier */
    VEC(struct capacity) capacities; /* in order of node */
    struct tres_list offered;        /* the sums of those over the period, in resource-seconds */
    uint32_t top_count;
    bool group, tree;
    const AccountList *accounts;
    struct tres_list totals;
    struct words resources; /* that are reported */
    struct sheet sheet;
};

/* NULL on failure. The rows go by those keys. */
const UsageTable *sreport_fetch(struct sreport *sreport, ListUsage__Key *by, size_t count, bool outages,
                                struct error *err);
/* Adds a row about one resource. */
void sreport_add_row(struct sreport *sreport, const char *resource);
/* In the chosen unit. */
void sreport_set_time(struct sreport *sreport, const char *name, const char *resource, double seconds);

/* ---- sreport_capacity.c. Each result is in resource-seconds, within the part of the period that has passed ---- */

void sreport_take_capacities(struct sreport *sreport, const UsageTable *table);
void sreport_drop_capacities(struct sreport *sreport);
/* What the cluster had, from that time on. */
double sreport_offered(const struct sreport *sreport, const char *resource, int64_t since);
/* What the outage took from that. */
double sreport_lost(const struct sreport *sreport, const Outage *outage, const char *resource, int64_t since);

/* ---- sreport_tables.c ---- */

/* Each fills the sheet. */
bool sreport_utilisation(struct sreport *sreport, struct error *err);
bool sreport_by_account(struct sreport *sreport, struct error *err);
bool sreport_by_user(struct sreport *sreport, struct error *err);
bool sreport_top_users(struct sreport *sreport, struct error *err);
