#include "lib/store/specs.h"

#define IS_UNUSED                                                                                                      \
    "NOT EXISTS (SELECT 1 FROM jobs WHERE spec_id = specs.id)"                                                         \
    " AND NOT EXISTS (SELECT 1 FROM attempts WHERE spec_id = specs.id)"

void specs_drop_if_unused(struct batch *batch, int64_t spec_id)
{
    batch_add(batch, "DELETE FROM specs WHERE id = :id AND " IS_UNUSED, DB_VALUES(db_number("id", spec_id)));
}

void specs_drop_all_unused(struct batch *batch)
{
    batch_add(batch, "DELETE FROM specs WHERE " IS_UNUSED, DB_NO_VALUES);
}

int64_t specs_read_last_id(struct query *query, struct db *db)
{
    return query_one_number(
        query, db,
        "SELECT max(id) FROM (SELECT max(id) AS id FROM specs UNION ALL SELECT max(spec_id) FROM jobs"
        " UNION ALL SELECT max(spec_id) FROM attempts) AS ids",
        DB_NO_VALUES);
}
