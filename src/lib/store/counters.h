/* The single numbers that the store keeps by name. */
#pragma once

#include "lib/store/batch.h"

enum counter {
    COUNTER_LAST_JOB_ID,     /* so that a purge or a restore frees no id */
    COUNTER_BACKUP_TIME,     /* only in a backup */
    COUNTER_SPECS_UNCHECKED, /* see repair.h */
};

void counter_put(struct batch *batch, enum counter counter, int64_t value);
void counter_drop(struct batch *batch, enum counter counter);

/* These two give 0 if there is none, and if the query fails. */
int64_t counter_read(struct query *query, struct db *db, enum counter counter);
/* The highest that has been given out, whether or not that job is still stored. */
uint32_t counter_read_last_job_id(struct query *query, struct db *db);
