#include "lib/store/transactions.h"

static struct db_value name_of(const char *parameter, uint32_t id, struct arena *arena)
{
    return db_name(parameter, arena_printf(arena, TRANSACTION_NAME, id));
}

void transactions_find(struct query *query, struct db *db, uint32_t after, int64_t most, struct arena *arena)
{
    query_begin(query, db,
                "SELECT name, record FROM documents WHERE name > :first AND name <= :last ORDER BY name LIMIT :most",
                DB_VALUES(name_of("first", after, arena), name_of("last", UINT32_MAX, arena), db_number("most", most)));
}

uint32_t transaction_id_of_row(const struct query *query)
{
    SCOPED(arena, arena);
    const char *name = query_name(query, "name", &arena);
    uint32_t id = 0;
    parse_u32(name + strcspn(name, "0123456789"), &id);
    return id;
}

uint32_t transactions_last_id(struct query *query, struct db *db, struct arena *arena)
{
    uint32_t id = 0;
    query_begin(query, db,
                "SELECT name FROM documents WHERE name > :first AND name <= :last ORDER BY name DESC LIMIT 1",
                DB_VALUES(name_of("first", 0, arena), name_of("last", UINT32_MAX, arena)));
    while (query_next(query))
        id = transaction_id_of_row(query);
    return id;
}
