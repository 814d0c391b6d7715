#include "lib/store/specs.h"

#define IS_UNUSED                                                                                                      \
    "NOT EXISTS (SELECT 1 FROM jobs WHERE spec_id = specs.id)"                                                         \
    " AND NOT EXISTS (SELECT 1 FROM attempts WHERE spec_id = specs.id)"

void specs_drop_if_unused(struct batch *batch, int64_t spec_id)
{
    batch_add(batch, "DELETE FROM specs WHERE id = :id AND " IS_UNUSED, DB_VALUES(db_number("id", spec_id)));
}

void specs_drop_unused_between(struct batch *batch, int64_t first_id, int64_t last_id)
{
    batch_add(batch, "DELETE FROM specs WHERE id BETWEEN :first_id AND :last_id AND " IS_UNUSED,
              DB_VALUES(db_number("first_id", first_id), db_number("last_id", last_id)));
}

int64_t specs_read_last_id(struct query *query, struct db *db)
{
    return query_one_number(
        query, db,
        "SELECT max(id) FROM (SELECT max(id) AS id FROM specs UNION ALL SELECT max(spec_id) FROM jobs"
        " UNION ALL SELECT max(spec_id) FROM attempts) AS ids",
        DB_NO_VALUES);
}
