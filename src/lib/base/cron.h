/* cron: the five fields with which a crontab says when, and the next time that they name.
 *
 * Times are local. A fixed time of day comes once on a day when the clocks change, even if they skip or repeat it. */
#pragma once

#include "lib/base/error.h"

/* Bit i is set for the value i. Sunday is 0. */
struct cron {
    uint64_t minutes, hours, days, months, weekdays;
    bool takes_either_day; /* neither the days nor the weekdays begin with *, so one of them is enough */
};

/* The five fields for a word such as "@daily", or NULL. */
const char *cron_find_shortcut(const char *word);
/* Refuses fields that name no time at all, such as 31 February. */
bool cron_parse(const char *fields, struct cron *cron, struct error *err);
/* The first of its times that is later than `after`. */
int64_t cron_next(const struct cron *cron, int64_t after);
