/* Mending the jobs whose specs release 0.1.0's purge deleted. It never parted an array, so each is a single job. */
#include "lib/store/internal.h"

#define UNCHECKED "specs_unchecked"
#define LOST_NOTE "its name, paths and options were lost in a purge by release 0.1.0"

struct repair {
    struct store *store;
    void (*complete_spec)(void *context, JobSpec *spec);
    void *context;
    Accounts *accounts; /* or NULL */
    int64_t last_spec_id;
    struct batch batch;
    struct query query;
    struct numbers *ids;
};

static void repair_done(struct repair *repair)
{
    query_done(&repair->query);
    batch_done(&repair->batch);
    record_free(repair->accounts);
}

static void set_account(const Accounts *accounts, const Job *job, JobSpec *spec)
{
    for (size_t i = 0; accounts && accounts->in_use && i < accounts->n_associations; i++)
        if (accounts->associations[i]->id == job->association && !accounts->associations[i]->implicit)
            record_set_text(&spec->account, accounts->associations[i]->account);
    for (size_t i = 0; accounts && accounts->in_use && i < accounts->n_qos; i++)
        if (accounts->qos[i]->id == job->qos_id)
            record_set_text(&spec->qos, accounts->qos[i]->name);
}

/* Where it was submitted from, which is where most jobs run. */
static void set_work_dir(const Payload *payload, JobSpec *spec)
{
    SCOPED(buf, entries);
    if (payload && payload->inheritance && payload->inheritance->environment.len)
        buf_add(&entries, payload->inheritance->environment.data, payload->inheritance->environment.len);
    for (size_t at = 0; at < entries.size; at += strlen(entries.data + at) + 1)
        if (strncmp(entries.data + at, "PWD=/", strlen("PWD=/")) == 0)
            record_set_text(&spec->work_dir, entries.data + at + strlen("PWD="));
}

static JobSpec *rebuild_spec(const struct repair *repair, const Job *job, uid_t uid, const Payload *payload)
{
    SCOPED(arena, arena);
    JobSpec *spec = record_new(&job_spec__descriptor);
    spec->rebuilt = true;
    spec->uid = uid;
    spec->kind = payload || job_has_ended(job) ? JOB_KIND__BATCH : JOB_KIND__SRUN;
    spec->requeue = CHOICE__NO;
    record_set_text(&spec->name, "(lost)");
    record_set_text(&spec->admin_comment, LOST_NOTE);
    record_set_text(&spec->partition, job->partition);
    repair->complete_spec(repair->context, spec);
    record_set_text(&spec->work_dir, "/tmp");
    set_work_dir(payload, spec);
    set_account(repair->accounts, job, spec);
    spec->min_nodes = spec->max_nodes = job->asked_nodes;
    spec->ntasks = job->asked_tasks;
    spec->cpus_per_task = job->asked_cpus / MAX(1, job->asked_tasks);
    spec->mem_basis = job->mem_basis;
    spec->mem_mb = job->mem_mb;
    spec->time_limit_min = job->time_limit_min;
    if (job->asked_gpus)
        record_set_text(&spec->gpus, arena_printf(&arena, "%u", job->asked_gpus));
    return spec;
}

static bool mend(struct repair *repair, Job *job, uid_t uid, bool is_attempt, struct error *err)
{
    SCOPED(arena, arena);
    const Payload *payload;
    if (!store_read_payload(repair->store, job->id, &arena, &payload, err))
        return false;
    JobSpec *spec = rebuild_spec(repair, job, uid, payload);
    int64_t spec_id = ++repair->last_spec_id;
    batch_put_spec(&repair->batch, spec_id, spec);
    record_free(spec);
    VEC_PUSH(repair->ids, job->id);
    if (is_attempt) {
        batch_add(&repair->batch, MOVE_ATTEMPT_TO_SPEC, NULL,
                  (struct values){.numbers = {job->id, spec_id, job->attempt}});
        return true;
    }
    /* What is left of its options is only a guess, so a person must look before it runs. */
    if ((job->state == JOB_STATE__PENDING || job->requeue_next) && job->hold != REASON__JobHeldAdmin) {
        job->hold = REASON__JobHeldUser;
        job->held_by_site = true;
    }
    batch_put_job(&repair->batch, job, spec_id, uid);
    return true;
}

static bool has_own_spec(struct query *row)
{
    SCOPED(arena, arena);
    if (!query_number(row, 3))
        return false;
    const JobSpec *spec = query_record(row, 1, &job_spec__descriptor, &arena);
    return !spec || spec->uid == query_number(row, 2);
}

static bool mend_table(struct repair *repair, const char *sql, bool of_attempts, struct error *err)
{
    struct query *query = &repair->query;
    for (query_begin(query, repair->store->reader, sql, NULL); query_next(query);) {
        SCOPED(arena, arena);
        Job *job = has_own_spec(query) ? NULL : query_record(query, 0, &job__descriptor, &arena);
        if (job && !mend(repair, job, (uid_t)query_number(query, 2), of_attempts, err))
            return false;
    }
    return query_check(query, err);
}

#define WITH_SPECS(table)                                                                                              \
    "SELECT runs.record, specs.record, uid, specs.id IS NOT NULL FROM " table " AS runs"                               \
    " LEFT JOIN specs ON specs.id = spec_id WHERE array_id IS NULL"

bool store_repair(struct store *store, void (*complete_spec)(void *context, JobSpec *spec), void *context,
                  struct numbers *ids, struct error *err)
{
    SCOPED(repair, repair);
    repair = (struct repair){.store = store, .complete_spec = complete_spec, .context = context, .ids = ids};
    struct query *query = &repair.query;
    query_begin(query, store->reader, "SELECT 1 FROM counters WHERE name = '" UNCHECKED "'", NULL);
    if (!query_next(query))
        return query_check(query, err);

    /* A job may still name an id above that of every spec. */
    query_begin(query, store->reader,
                "SELECT max(id) FROM (SELECT max(id) AS id FROM specs UNION SELECT max(spec_id) FROM jobs"
                " UNION SELECT max(spec_id) FROM attempts) AS ids",
                NULL);
    while (query_next(query))
        repair.last_spec_id = query_number(query, 0);
    repair.accounts = read_document(query, store->reader, &accounts__descriptor);
    if (!mend_table(&repair, WITH_SPECS("jobs"), false, err) || !mend_table(&repair, WITH_SPECS("attempts"), true, err))
        return false;
    numbers_sort_unique(ids);
    batch_add(&repair.batch, DROP_COUNTER, NULL, (struct values){.name = UNCHECKED});
    return store_commit(store, &repair.batch, err);
}
