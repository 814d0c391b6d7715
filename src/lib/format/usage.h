/* usage: prints the sums of `berth usage` as a table, as CSV or as JSON. */
#pragma once

#include "lib/base/text.h"
#include "lib/model/policy.pb-c.h"

struct usage_report {
    const struct words *by; /* the names of each row's keys */
    UsageRow *const *rows;
    size_t count;
    int64_t since, until;
};

void format_usage_table(struct buf *out, const struct usage_report *report);
void format_usage_csv(struct buf *out, const struct usage_report *report);
void format_usage_json(struct buf *out, const struct usage_report *report);
