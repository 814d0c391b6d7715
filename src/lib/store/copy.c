#include "lib/store/copy.h"

#include "lib/store/db/statement.h"

/* Each column that `select` gives is the parameter of that name in `insert`. */
static const struct table {
    size_t since_format;
    const char *clear, *select, *insert;
    bool holds_jobs;
} tables[] = {
    {
        .since_format = 1,
        .clear = "DELETE FROM payloads",
        .select = "SELECT id, record FROM payloads",
        .insert = "INSERT INTO payloads (id, record) VALUES (:id, :record)",
    },
    {
        .since_format = 1,
        .clear = "DELETE FROM specs",
        .select = "SELECT id, record FROM specs",
        .insert = "INSERT INTO specs (id, record) VALUES (:id, :record)",
    },
    {
        .since_format = 1,
        .clear = "DELETE FROM jobs",
        .select = "SELECT id, array_id, spec_id, uid, end_time, record FROM jobs",
        .insert = "INSERT INTO jobs (id, array_id, spec_id, uid, end_time, record)"
                  " VALUES (:id, nullif(:array_id, 0), :spec_id, :uid, :end_time, :record)",
        .holds_jobs = true,
    },
    {
        .since_format = 1,
        .clear = "DELETE FROM attempts",
        .select = "SELECT id, attempt, array_id, spec_id, uid, end_time, record FROM attempts",
        .insert = "INSERT INTO attempts (id, attempt, array_id, spec_id, uid, end_time, record)"
                  " VALUES (:id, :attempt, nullif(:array_id, 0), :spec_id, :uid, :end_time, :record)",
    },
    {
        .since_format = 1,
        .clear = "DELETE FROM steps",
        .select = "SELECT job_id, attempt, id, running, record FROM steps",
        .insert = "INSERT INTO steps (job_id, attempt, id, running, record)"
                  " VALUES (:job_id, :attempt, :id, :running, :record)",
    },
    {
        .since_format = 1,
        .clear = "DELETE FROM nodes",
        .select = "SELECT name, record FROM nodes",
        .insert = "INSERT INTO nodes (name, record) VALUES (:name, :record)",
    },
    {
        .since_format = 1,
        .clear = "DELETE FROM amendments",
        .select = "SELECT id, of_partition, record FROM amendments",
        .insert = "INSERT INTO amendments (id, of_partition, record) VALUES (:id, :of_partition, :record)",
    },
    {
        .since_format = 2,
        .clear = "DELETE FROM documents",
        .select = "SELECT name, record FROM documents",
        .insert = "INSERT INTO documents (name, record) VALUES (:name, :record)",
    },
    {
        .since_format = 2,
        .clear = "DELETE FROM meters",
        .select = "SELECT name, record FROM meters",
        .insert = "INSERT INTO meters (name, record) VALUES (:name, :record)",
    },
    {
        .since_format = 2,
        .clear = "DELETE FROM outages",
        .select = "SELECT node, start_time, planned, end_time, record FROM outages",
        .insert = "INSERT INTO outages (node, start_time, planned, end_time, record)"
                  " VALUES (:node, :start_time, :planned, :end_time, :record)",
    },
    {
        .since_format = 2,
        .clear = "DELETE FROM counters",
        .select = "SELECT name, value FROM counters",
        .insert = "INSERT INTO counters (name, value) VALUES (:name, :value)",
    },
    {
        .since_format = 3,
        .clear = "DELETE FROM capacities",
        .select = "SELECT node, start_time, end_time, record FROM capacities",
        .insert = "INSERT INTO capacities (node, start_time, end_time, record)"
                  " VALUES (:node, :start_time, :end_time, :record)",
    },
    {
        .since_format = 3,
        .clear = "DELETE FROM purged_runs",
        .select = "SELECT id, submit_time, end_time, record FROM purged_runs",
        .insert = "INSERT INTO purged_runs (id, submit_time, end_time, record)"
                  " VALUES (:id, :submit_time, :end_time, :record)",
    },
    {
        .since_format = 4,
        .clear = "DELETE FROM set_aside",
        .select = "SELECT source, row_key, is_reported, record FROM set_aside ORDER BY id",
        .insert = "INSERT INTO set_aside (source, row_key, is_reported, record)"
                  " VALUES (:source, :row_key, :is_reported, :record)",
    },
};

/* A column's name gives its type, in every table. PostgreSQL's own types do not tell a name from a record. */
static enum db_type type_of(const char *column)
{
    static const char *const names[] = {"name", "node", "source", "row_key"};
    if (streq(column, "record"))
        return DB_BYTES;
    for (size_t i = 0; i < COUNT(names); i++)
        if (streq(column, names[i]))
            return DB_NAME;
    return DB_NUMBER;
}

static bool copy_row(const struct query *row, const struct table *table, struct db *to)
{
    const struct words *columns = query_columns(row);
    struct db_value values[MAX_PARAMETERS];
    assert(columns->count <= COUNT(values));
    for (size_t i = 0; i < columns->count; i++) {
        const char *column = columns->items[i];
        enum db_type type = type_of(column);
        if (type == DB_NUMBER) {
            values[i] = db_number(column, query_number(row, column));
            continue;
        }
        size_t size;
        const void *bytes = query_bytes(row, column, &size);
        values[i] = db_bytes(column, bytes, size);
        values[i].type = type;
    }
    return db_change(to, table->insert, (struct db_values){.items = values, .count = columns->count});
}

/* False if a row cannot be written. If one cannot be read, `rows` has failed. */
static bool copy_tables(struct query *rows, struct db *from, struct db *to, size_t format, size_t *jobs)
{
    for (const struct table *table = tables; table < tables + COUNT(tables); table++) {
        if (table->since_format > format)
            continue;
        if (!db_change(to, table->clear, DB_NO_VALUES))
            return false;
        query_begin(rows, from, table->select, DB_NO_VALUES);
        while (query_next(rows)) {
            if (!copy_row(rows, table, to))
                return false;
            if (table->holds_jobs)
                (*jobs)++;
        }
    }
    return true;
}

bool copy_database(struct db *from, struct db *to, size_t format, size_t *jobs, struct error *err)
{
    SCOPED(query, rows);
    *jobs = 0;
    if (!db_begin_snapshot(from))
        return FAIL(err, "cannot read the state: %s", db_trouble(from));
    bool is_whole = db_begin(to) && copy_tables(&rows, from, to, format, jobs) && !rows.failed;
    bool ok = db_end(to, is_whole);
    if (!ok && query_check(&rows, err))
        error_set(err, "cannot write the state: %s", db_trouble(to));
    query_done(&rows);
    db_end_snapshot(from);
    return ok;
}
