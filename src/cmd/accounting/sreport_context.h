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

/* They last from one report to the next. */
struct sreport_options {
    struct report_options report;
    const char *time_format, *tres, *clusters;
};

struct sreport {
    struct sreport_options options;
    struct client *client;

    /* Its conditions. Each text is NULL if it was not given. */
    struct filter_options filter;
    const char *start, *end, *format, *top_count, *grouping, *names;
    bool group, tree, flat, as_parents, counts_jobs, is_ignored;

    int64_t since, until;
    const struct sreport_unit *unit;
    struct capacities capacities;
    uint32_t most_users;
    double all_energy_j; /* of the jobs in the period */
    const AccountList *accounts;
    struct tres_list totals;
    struct words resources; /* that are reported */
    struct sheet sheet;
    struct words size_titles; /* of the columns that a report on jobs adds; each is also its cell's name */
};

/* Fills in the period and the filter, and sends it. NULL on failure. */
const UsageTable *sreport_fetch(struct sreport *sreport, const ListUsage *request, const struct filter_options *options,
                                struct error *err);
/* Adds a row about one resource. */
void sreport_add_row(struct sreport *sreport, const char *resource);
/* In the chosen unit, with any percentage being of `all`; or of all that the cluster offered of a resource. */
void sreport_set_share(struct sreport *sreport, const char *name, double seconds, double all);
void sreport_set_time(struct sreport *sreport, const char *name, const char *resource, double seconds);
/* In joules, whatever the unit. */
void sreport_set_energy(struct sreport *sreport, const char *name, double energy_j);

/* Of the cluster as it is now. */
double sreport_total_of(const struct sreport *sreport, const char *resource);
