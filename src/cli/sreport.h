/* The parts of sreport. */
#pragma once

#include "cli/filters.h"
#include "cli/report.h"
#include "client/client.h"
#include "model/tres.h"

struct sreport {
    struct report_options report;
    const char *time_format, *tres, *clusters;

    /* Of the report under way. */
    struct client *client;
    struct filter_options filter;
    const char *format;
    int64_t since, until;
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
/* The seconds of the period that have passed. */
double sreport_span_s(const struct sreport *sreport);
/* Adds a row about one resource. */
void sreport_add_row(struct sreport *sreport, const char *resource);
/* In the chosen unit. */
void sreport_set_time(struct sreport *sreport, const char *name, const char *resource, double seconds);

/* Each fills the sheet. */
bool sreport_utilisation(struct sreport *sreport, struct error *err);
bool sreport_by_account(struct sreport *sreport, struct error *err);
bool sreport_by_user(struct sreport *sreport, struct error *err);
bool sreport_top_users(struct sreport *sreport, struct error *err);
