#include "lib/store/load.h"

#include <inttypes.h>

#include "lib/base/ranges.h"
#include "lib/model/network.pb-c.h"
#include "lib/model/power.pb-c.h"
#include "lib/store/counters.h"
#include "lib/store/documents.h"
#include "lib/store/repair.h"
#include "lib/store/salvage.h"
#include "lib/store/schema.h"
#include "lib/store/specs.h"
#include "lib/store/transactions.h"

#define SET_ASIDE "is damaged, and has been set aside"

struct loader {
    struct store *store;
    struct db *db;
    const struct store_visitor *visitor;
    struct spec_completer completer;
    int64_t now;

    struct query rows;
    struct arena arena;   /* for keys and notices */
    struct batch repairs; /* committed at the end */

    /* Of the previous job. */
    int64_t spec_id;
    bool spec_is_rebuilt;
    /* The ids of the jobs that have lost their records, and their specs. */
    struct numbers lost_jobs, lost_specs;
};

static void loader_done(struct loader *loader)
{
    query_done(&loader->rows);
    arena_done(&loader->arena);
    batch_done(&loader->repairs);
    numbers_done(&loader->lost_jobs);
    numbers_done(&loader->lost_specs);
}

PRINTF(2, 3) static void tell(const struct loader *loader, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    loader->visitor->notice(loader->visitor->context, buf_text(&text));
}

/* "job 1" or "jobs 1,5-7". */
static const char *name_jobs(struct loader *loader, const struct numbers *ids)
{
    SCOPED(buf, text);
    buf_puts(&text, ids->count == 1 ? "job " : "jobs ");
    ranges_format(&text, ids->items, ids->count);
    return arena_strdup(&loader->arena, text.data);
}

static const char *number_key(struct loader *loader, const char *column)
{
    return arena_printf(&loader->arena, "%" PRId64, query_number(&loader->rows, column));
}

static void *read_record(const struct loader *loader, const ProtobufCMessageDescriptor *type)
{
    return query_record(&loader->rows, "record", type, NULL);
}

static void set_aside(struct loader *loader, const char *table, const char *key)
{
    salvage_set_aside(&loader->repairs, &loader->rows, "record", table, key);
}

/* Those that a migration or a restore has set aside, which had nobody to tell. */
static void report_strays(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db,
                "SELECT source, count(*) AS total FROM set_aside WHERE is_reported = 0 GROUP BY source ORDER BY source",
                DB_NO_VALUES);
    bool has_some = false;
    while (query_next(rows)) {
        tell(loader, "rows of the table %s belonged to no job, and have been set aside: %" PRId64 " in all",
             query_name(rows, "source", &loader->arena), query_number(rows, "total"));
        has_some = true;
    }
    if (has_some)
        batch_add(&loader->repairs, "UPDATE set_aside SET is_reported = 1 WHERE is_reported = 0", DB_NO_VALUES);
}

static void load_amendments(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db, "SELECT id, of_partition, record FROM amendments ORDER BY id", DB_NO_VALUES);
    while (query_next(rows)) {
        bool of_partition = query_number(rows, "of_partition");
        Amendment *amendment = read_record(loader, &amendment__descriptor);
        if (amendment) {
            loader->visitor->amendment(loader->visitor->context, of_partition, amendment);
            continue;
        }
        set_aside(loader, "amendments", number_key(loader, "id"));
        batch_add(&loader->repairs, "DELETE FROM amendments WHERE id = :id",
                  DB_VALUES(db_number("id", query_number(rows, "id"))));
        tell(loader, "a change that scontrol made to a %s " SET_ASIDE "; check them with `scontrol show`",
             of_partition ? "partition" : "node");
    }
}

static void load_nodes(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db, "SELECT name, record FROM nodes", DB_NO_VALUES);
    while (query_next(rows)) {
        const char *name = query_name(rows, "name", &loader->arena);
        NodeStatus *status = read_record(loader, &node_status__descriptor);
        if (!status || !streq(status->name, name)) {
            record_free(status);
            set_aside(loader, "nodes", name);
            status = salvage_make_node(name, loader->now);
            batch_put_node(&loader->repairs, status);
            tell(loader, "the record of node %s " SET_ASIDE "; the node is drained, in case it was before", name);
        }
        loader->visitor->node(loader->visitor->context, status);
    }
}

static bool load_vital_document(const struct loader *loader, const ProtobufCMessageDescriptor *type, struct error *err)
{
    void *record;
    if (!document_read(loader->db, type, &record, err))
        return false;
    if (record)
        loader->visitor->document(loader->visitor->context, record);
    return true;
}

/* A change to a job adds a transaction without storing the accounts again. */
static bool load_accounts(struct loader *loader, struct error *err)
{
    void *record;
    if (!document_read(loader->db, &accounts__descriptor, &record, err))
        return false;
    Accounts *accounts = record;
    if (!accounts)
        return true;
    uint32_t last_stored = transactions_last_id(&loader->rows, loader->db, &loader->arena);
    accounts->last_transaction = MAX(accounts->last_transaction, last_stored);
    loader->visitor->document(loader->visitor->context, accounts);
    return true;
}

/* `loss` says what follows if it is damaged. */
static void load_document(struct loader *loader, const ProtobufCMessageDescriptor *type, const char *loss)
{
    if (!document_find(&loader->rows, loader->db, type))
        return;
    void *record = read_record(loader, type);
    if (record) {
        loader->visitor->document(loader->visitor->context, record);
        return;
    }
    set_aside(loader, "documents", type->name);
    batch_add(&loader->repairs, "DELETE FROM documents WHERE name = :name", DB_VALUES(db_name("name", type->name)));
    tell(loader, "the cluster's %s record " SET_ASIDE "; %s", type->name, loss);
}

static void load_crontabs(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db, "SELECT name, record FROM documents WHERE substr(name, 1, 8) = :start",
                DB_VALUES(db_name("start", "Crontab ")));
    while (query_next(rows)) {
        Crontab *crontab = read_record(loader, &crontab__descriptor);
        if (crontab) {
            loader->visitor->document(loader->visitor->context, crontab);
            continue;
        }
        const char *name = query_name(rows, "name", &loader->arena);
        set_aside(loader, "documents", name);
        batch_add(&loader->repairs, "DELETE FROM documents WHERE name = :name",
                  DB_VALUES(batch_name(&loader->repairs, "name", name)));
        tell(loader,
             "the record \"%s\" " SET_ASIDE "; the jobs of the user with that id recur until they are cancelled", name);
    }
}

static bool load_documents(struct loader *loader, struct error *err)
{
    if (!load_accounts(loader, err))
        return false;
    if (!load_vital_document(loader, &network__descriptor, err))
        return false;
    load_crontabs(loader);
    load_document(loader, &reservations__descriptor, "every reservation must be made again");
    load_document(loader, &recovery__descriptor, "jobs that began after the restored backup are no longer looked for");
    load_document(loader, &exclusions__descriptor, "SuspendExcNodes and the like are as the config has them");
    load_document(loader, &triggers__descriptor, "every trigger must be set again");
    return true;
}

static void load_meters(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db, "SELECT name, record FROM meters", DB_NO_VALUES);
    while (query_next(rows)) {
        Meter *meter = read_record(loader, &meter__descriptor);
        if (meter) {
            loader->visitor->meter(loader->visitor->context, meter);
            continue;
        }
        const char *name = query_name(rows, "name", &loader->arena);
        set_aside(loader, "meters", name);
        batch_add(&loader->repairs, "DELETE FROM meters WHERE name = :name",
                  DB_VALUES(batch_name(&loader->repairs, "name", name)));
        tell(loader, "the record of past use under \"%s\" " SET_ASIDE "; that use counts from zero again", name);
    }
}

static void load_open_outages(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db, "SELECT node, start_time, planned, record FROM outages WHERE end_time = :not_ended",
                DB_VALUES(db_number("not_ended", NOT_ENDED)));
    while (query_next(rows)) {
        Outage *outage = read_record(loader, &outage__descriptor);
        if (outage) {
            loader->visitor->open_outage(loader->visitor->context, outage);
            continue;
        }
        salvage_drop_outage(&loader->repairs, rows);
        tell(loader, "an event of node %s " SET_ASIDE, query_name(rows, "node", &loader->arena));
    }
}

/* The column `array_id` also joins the components of a heterogeneous job. Any whole record says which it is. */
static uint32_t find_het_size(struct query *query, struct db *db, uint32_t array_id)
{
    SCOPED(arena, arena);
    const Job *other = NULL;
    query_begin(query, db, "SELECT record FROM jobs WHERE array_id = :array_id ORDER BY id LIMIT :count",
                DB_VALUES(db_number("array_id", array_id), db_number("count", MAX_COMPONENTS)));
    while (!other && query_next(query))
        other = query_record(query, "record", &job__descriptor, &arena);
    return other ? other->het_size : 0;
}

/* NULL if the database cannot be read. */
static Job *replace_job(struct loader *loader, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(query, query);
    const struct query *row = &loader->rows;
    struct job_columns columns = {
        .id = (uint32_t)query_number(row, "id"),
        .array_id = (uint32_t)query_number(row, "array_id"),
        .end_time = query_number(row, "end_time"),
    };
    columns.het_size = find_het_size(&query, loader->db, columns.array_id);
    uint32_t lost_attempt =
        (uint32_t)query_one_number(&query, loader->db, "SELECT max(attempt) + 1 FROM attempts WHERE id = :id",
                                   DB_VALUES(db_number("id", columns.id)));
    if (!query_check(&query, err))
        return NULL;
    salvage_set_aside(&loader->repairs, row, "job", "jobs", number_key(loader, "id"));
    VEC_PUSH(&loader->lost_jobs, columns.id);
    return salvage_make_job(&columns, salvage_read_spec(row, &arena), lost_attempt, loader->now);
}

/* It keeps its id, so the jobs that have it need not change. NULL if the database cannot be read. */
static JobSpec *replace_spec(struct loader *loader, const Job *job, struct error *err)
{
    JobSpec *spec =
        repair_rebuild_spec(loader->store, job, (uint32_t)query_number(&loader->rows, "uid"),
                            "its name, paths and options were lost with a damaged record", &loader->completer, err);
    if (!spec)
        return NULL;
    salvage_set_aside(&loader->repairs, &loader->rows, "spec", "specs", number_key(loader, "spec_id"));
    batch_put_spec(&loader->repairs, loader->spec_id, spec);
    return spec;
}

static bool load_job(struct loader *loader, struct error *err)
{
    const struct query *row = &loader->rows;
    Job *job = salvage_read_job(row, NULL);
    bool has_changed = !job;
    if (!job && !(job = replace_job(loader, err)))
        return false;

    JobSpec *spec = NULL;
    int64_t spec_id = query_number(row, "spec_id");
    if (spec_id != loader->spec_id) {
        loader->spec_id = spec_id;
        spec = salvage_read_spec(row, NULL);
        loader->spec_is_rebuilt = !spec;
        if (!spec && !(spec = replace_spec(loader, job, err))) {
            record_free(job);
            return false;
        }
    }
    if (loader->spec_is_rebuilt) {
        VEC_PUSH(&loader->lost_specs, job->id);
        if (salvage_hold_job(job))
            has_changed = true;
    }
    if (has_changed)
        batch_put_job(&loader->repairs, job, spec_id, (uint32_t)query_number(row, "uid"));
    loader->visitor->job(loader->visitor->context, job, spec_id, spec);
    return true;
}

static bool load_jobs(struct loader *loader, int64_t since, struct error *err)
{
    /* The plus keeps SQLite from the index of arrays, which would have it read them all. */
    query_begin(&loader->rows, loader->db,
                "SELECT jobs.id AS id, array_id, spec_id, uid, end_time, jobs.record AS job, specs.record AS spec"
                " FROM jobs LEFT JOIN specs ON specs.id = spec_id WHERE jobs.id IN"
                " (SELECT id FROM jobs WHERE end_time >= :since UNION"
                "  SELECT id FROM jobs WHERE array_id IN (SELECT +array_id FROM jobs WHERE end_time >= :since))"
                " ORDER BY jobs.id",
                DB_VALUES(db_number("since", since)));
    while (query_next(&loader->rows))
        if (!load_job(loader, err))
            return false;
    if (loader->lost_jobs.count)
        tell(loader,
             "the record of %s " SET_ASIDE "; any that had ended is shown as FAILED, and any other is stopped and held "
             "for an operator to release or cancel",
             name_jobs(loader, &loader->lost_jobs));
    if (loader->lost_specs.count)
        tell(loader,
             "the record of the names, paths and options of %s " SET_ASIDE "; the rest was kept, and any that waits is "
             "held for its owner to check",
             name_jobs(loader, &loader->lost_specs));
    return true;
}

static void load_running_steps(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db,
                "SELECT job_id, attempt, id, record FROM steps"
                " WHERE running <> 0 AND job_id IN (SELECT id FROM jobs WHERE end_time = :not_ended)",
                DB_VALUES(db_number("not_ended", NOT_ENDED)));
    while (query_next(rows)) {
        Step *step = read_record(loader, &step__descriptor);
        if (step) {
            loader->visitor->step(loader->visitor->context, step);
            continue;
        }
        int64_t job_id = query_number(rows, "job_id"), attempt = query_number(rows, "attempt"),
                id = query_number(rows, "id");
        set_aside(loader, "steps",
                  arena_printf(&loader->arena, "%" PRId64 "/%" PRId64 "/%" PRId64, job_id, attempt, id));
        batch_add(&loader->repairs, "DELETE FROM steps WHERE job_id = :job_id AND attempt = :attempt AND id = :id",
                  DB_VALUES(db_number("job_id", job_id), db_number("attempt", attempt), db_number("id", id)));
        tell(loader, "the record of a step of job %" PRId64 " " SET_ASIDE "; the step is no longer listed", job_id);
    }
}

static void load_payloads(struct loader *loader)
{
    struct query *rows = &loader->rows;
    query_begin(rows, loader->db, "SELECT id, length(record) AS size FROM payloads WHERE id <= :last_id",
                DB_VALUES(db_number("last_id", UINT32_MAX)));
    while (query_next(rows))
        loader->visitor->payload(loader->visitor->context, (uint32_t)query_number(rows, "id"),
                                 (size_t)query_number(rows, "size"));
}

static bool repair_old_purges(struct loader *loader, struct error *err)
{
    SCOPED(numbers, ids);
    if (!repair_after_old_purges(loader->store, &loader->completer, &ids, err))
        return false;
    if (ids.count)
        tell(loader,
             "a purge by release 0.1.0 deleted the names, paths and options of %s; the rest was kept, and any that "
             "waits is held for its owner to check",
             name_jobs(loader, &ids));
    return true;
}

/* A full disk must not keep the cluster from starting. The stand-ins have the keys of the rows that they replace, so
 * what the controller stores later still keeps the rules, and its next start makes again those that it has not stored.
 */
static void commit_repairs(const struct loader *loader)
{
    struct error err;
    if (!batch_is_empty(&loader->repairs) && !store_commit(loader->store, &loader->repairs, &err))
        tell(loader, "what is damaged could not be set aside after all, and stays where it is: %s", err.text);
}

bool store_load(struct store *store, int64_t since, int64_t now, const struct store_visitor *visitor,
                struct store_counters *counters, struct error *err)
{
    SCOPED(loader, loader);
    loader = (struct loader){
        .store = store,
        .db = store_reader(store),
        .visitor = visitor,
        .completer = {.context = visitor->context, .complete = visitor->complete_spec},
        .now = now,
        .spec_id = -1,
    };
    if (!repair_old_purges(&loader, err))
        return false;
    counters->last_job_id = counter_read_last_job_id(&loader.rows, loader.db);
    counters->last_spec_id = specs_read_last_id(&loader.rows, loader.db);
    report_strays(&loader);
    load_amendments(&loader);
    load_nodes(&loader);
    if (!loader.rows.failed && !load_documents(&loader, err))
        return false;
    load_meters(&loader);
    load_open_outages(&loader);
    if (!load_jobs(&loader, since, err))
        return false;
    load_running_steps(&loader);
    load_payloads(&loader);
    if (loader.rows.failed)
        return FAIL(err, "cannot read %s: %s", store_name(store), db_trouble(loader.db));
    commit_repairs(&loader);
    return true;
}
