#include "lib/store/db.h"

#include <stdio.h>

void db_close(struct db *db)
{
    if (db)
        db->kind->close(db);
}

bool db_fail(struct db *db, const char *trouble)
{
    snprintf(db->trouble, sizeof(db->trouble), "%.*s", (int)strcspn(trouble, "\n"), trouble);
    return false;
}

void query_done(struct query *query)
{
    if (query->rows)
        query->db->kind->close_rows(query->rows, query->once);
    query->rows = NULL;
}

static void begin(struct query *query, struct db *db, const char *sql, const struct values *values, bool once)
{
    static const struct values none;
    query_done(query);
    if (query->failed)
        return;
    *query = (struct query){db, db->kind->open_rows(db, sql, values ? values : &none, once), once};
    query->failed = !query->rows;
}

void query_begin(struct query *query, struct db *db, const char *sql, const struct values *values)
{
    begin(query, db, sql, values, false);
}

void query_begin_once(struct query *query, struct db *db, const char *sql, const struct values *values)
{
    begin(query, db, sql, values, true);
}

bool query_next(struct query *query)
{
    int found = query->rows && !query->failed ? query->db->kind->next_row(query->db, query->rows) : 0;
    query->failed |= found < 0;
    if (found <= 0)
        query_done(query);
    return found > 0;
}

int64_t query_number(const struct query *query, int column)
{
    return query->db->kind->number(query->rows, column);
}

void *query_record(struct query *query, int column, const ProtobufCMessageDescriptor *type, struct arena *arena)
{
    size_t size;
    const void *data = query->db->kind->bytes(query->rows, column, &size);
    void *record = data ? record_unpack(type, arena, data, size) : NULL;
    if (!record)
        query->failed = !db_fail(query->db, "a record is malformed or missing");
    return record;
}
