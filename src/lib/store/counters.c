#include "lib/store/counters.h"

/* These are stored. */
static const char *const names[] = {
    [COUNTER_LAST_JOB_ID] = "last_job_id",
    [COUNTER_BACKUP_TIME] = "backup_time",
    [COUNTER_SPECS_UNCHECKED] = "specs_unchecked",
};

void counter_put(struct batch *batch, enum counter counter, int64_t value)
{
    batch_add(batch,
              "INSERT INTO counters (name, value) VALUES (:name, :value)"
              " ON CONFLICT (name) DO UPDATE SET value = :value",
              DB_VALUES(db_name("name", names[counter]), db_number("value", value)));
}

void counter_drop(struct batch *batch, enum counter counter)
{
    batch_add(batch, "DELETE FROM counters WHERE name = :name", DB_VALUES(db_name("name", names[counter])));
}

int64_t counter_read(struct query *query, struct db *db, enum counter counter)
{
    return query_one_number(query, db, "SELECT value FROM counters WHERE name = :name",
                            DB_VALUES(db_name("name", names[counter])));
}

uint32_t counter_read_last_job_id(struct query *query, struct db *db)
{
    int64_t counted = counter_read(query, db, COUNTER_LAST_JOB_ID);
    int64_t stored = query_one_number(query, db, "SELECT max(id) FROM jobs", DB_NO_VALUES);
    return (uint32_t)MAX(counted, stored);
}
