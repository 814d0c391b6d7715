/* sreport_context: one report that is being made: what was asked for, the unit of time, and the sheet of results. */
#pragma once

#include "cmd/accounting/sreport_capacity.h"
#include "cmd/common/filters.h"
#include "cmd/common/report.h"
#include "lib/client/client.h"
#include "lib/model/tres.h"

/* A value of --time. */
struct sreport_unit {
    const char *name;
    size_t shortest;
    double seconds; /* 0 if only the percentage is shown */
    bool percent;
    const char *title;
};

struct sreport {
    struct report_options report;
    const char *time_format, *tres, *clusters;

    /* Of the report under way. */
    struct client *client;
    struct filter_options filter;
    const char *format;
    int64_t since, until;
    const struct sreport_unit *unit;
    struct capacities capacities;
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

/* Of the cluster as it is now. */
double sreport_total_of(const struct sreport *sreport, const char *resource);
