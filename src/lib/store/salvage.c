#include "lib/store/salvage.h"

#include <inttypes.h>

#include "lib/base/ranges.h"
#include "lib/model/gpu_parts.h"
#include "lib/store/schema.h"

#define DAMAGE_NOTE "its stored record was damaged"

Job *salvage_read_job(const struct query *row, struct arena *arena)
{
    Job *job = query_record(row, "job", &job__descriptor, arena);
    if (!job)
        return NULL;
    bool is_its_own = job->id == query_number(row, "id");
    bool runs_nowhere = job_has_processes(job) && !job->n_node_allocs;
    if (is_its_own && !runs_nowhere)
        return job;
    if (!arena)
        record_free(job);
    return NULL;
}

JobSpec *salvage_read_spec(const struct query *row, struct arena *arena)
{
    size_t size;
    const void *bytes = query_bytes(row, "spec", &size);
    /* No bytes would unpack, as a spec of root's. A real one has at least its user's name. */
    return size ? record_unpack(&job_spec__descriptor, arena, bytes, size) : NULL;
}

void salvage_set_aside(struct batch *batch, const struct query *row, const char *column, const char *table,
                       const char *key)
{
    size_t size;
    const void *bytes = query_bytes(row, column, &size);
    if (!size)
        return;
    batch_add(batch,
              "INSERT INTO set_aside (source, row_key, is_reported, record) VALUES (:source, :row_key, 1, :record)",
              DB_VALUES(batch_name(batch, "source", table), batch_name(batch, "row_key", key),
                        batch_bytes(batch, "record", bytes, size)));
}

void salvage_drop_outage(struct batch *batch, const struct query *row)
{
    SCOPED(arena, arena);
    const char *node = query_name(row, "node", &arena);
    int64_t start_time = query_number(row, "start_time"), planned = query_number(row, "planned");
    salvage_set_aside(batch, row, "record", "outages",
                      arena_printf(&arena, "%s/%" PRId64 "/%" PRId64, node, start_time, planned));
    batch_add(
        batch, "DELETE FROM outages WHERE node = :node AND start_time = :start_time AND planned = :planned",
        DB_VALUES(batch_name(batch, "node", node), db_number("start_time", start_time), db_number("planned", planned)));
}

/* An array's tasks have ids one after another, in the order of their indexes. */
static uint32_t find_array_index(const struct job_columns *columns, const JobSpec *spec)
{
    SCOPED(arena, arena);
    SCOPED(numbers, indexes);
    uint32_t position = columns->id - columns->array_id;
    const char *list = spec ? arena_copy(&arena, spec->array, strcspn(spec->array, "%")) : "";
    if (ranges_parse(list, LARGEST_ARRAY_INDEX, &indexes) && position < indexes.count)
        return indexes.items[position];
    return position;
}

Job *salvage_make_job(const struct job_columns *columns, const JobSpec *spec, uint32_t lost_attempt, int64_t now)
{
    Job *job = record_new(&job__descriptor);
    job->id = columns->id;
    job->het_size = spec && spec->het_size && columns->array_id ? spec->het_size : columns->het_size;
    if (job->het_size) {
        job->het_id = columns->array_id;
    } else if (columns->array_id) {
        job->array_id = columns->array_id;
        job->array_task = find_array_index(columns, spec);
    }
    if (columns->end_time == NOT_ENDED) {
        job->attempt = lost_attempt + 1;
        job->submit_time = now;
        job->hold = job->reason = REASON__JobHeldAdmin;
        job->held_by_site = true;
        record_set_text(&job->restart_cause, DAMAGE_NOTE);
    } else {
        job->attempt = lost_attempt;
        job->state = JOB_STATE__FAILED;
        job->submit_time = job->end_time = columns->end_time;
        record_set_text(&job->failure, DAMAGE_NOTE ", so how it really ended is not known");
    }
    return job;
}

static void set_account(JobSpec *spec, const Job *job, const Accounts *accounts)
{
    if (!accounts || !accounts->in_use)
        return;
    for (size_t i = 0; i < accounts->n_associations; i++)
        if (accounts->associations[i]->id == job->association && !accounts->associations[i]->implicit)
            record_set_text(&spec->account, accounts->associations[i]->account);
    for (size_t i = 0; i < accounts->n_qos; i++)
        if (accounts->qos[i]->id == job->qos_id)
            record_set_text(&spec->qos, accounts->qos[i]->name);
}

/* Where it was submitted from, which is where most jobs run. */
static void set_work_dir(JobSpec *spec, const Payload *payload)
{
    SCOPED(buf, entries);
    record_set_text(&spec->work_dir, "/tmp");
    if (payload && payload->inheritance && payload->inheritance->environment.len)
        buf_add(&entries, payload->inheritance->environment.data, payload->inheritance->environment.len);
    for (size_t at = 0; at < entries.size; at += strlen(entries.data + at) + 1)
        if (strncmp(entries.data + at, "PWD=/", strlen("PWD=/")) == 0)
            record_set_text(&spec->work_dir, entries.data + at + strlen("PWD="));
}

/* A fraction is on one node. A job of several that has not started gets whole GPUs, since the size that it asked for
 * is lost. */
static void set_gpu_part(JobSpec *spec, const Job *job)
{
    SCOPED(buf, fraction);
    if (job->asked_nodes <= 1) {
        format_gpu_count(&fraction, MAX(job->asked_gpu_parts, (double)SMALLEST_FRACTION / WHOLE_GPU));
        record_set_text(&spec->gpus, fraction.data);
    } else if (job->n_node_allocs && job->node_allocs[0]->n_gpus && job->node_allocs[0]->gpus[0]->part_mb) {
        spec->gpu_mem_mb = job->node_allocs[0]->gpus[0]->part_mb;
    } else {
        record_set_text(&spec->gpus_per_node, "1");
    }
}

static void set_request(JobSpec *spec, const Job *job)
{
    SCOPED(arena, arena);
    record_set_text(&spec->partition, job->partition);
    spec->min_nodes = spec->max_nodes = job->asked_nodes;
    spec->ntasks = job->asked_tasks;
    spec->cpus_per_task = job->asked_cpus / MAX(1, job->asked_tasks);
    spec->mem_basis = job->mem_basis;
    spec->mem_mb = job->mem_mb;
    spec->time_limit_min = job->time_limit_min;
    if (job->asked_gpus)
        record_set_text(&spec->gpus, arena_printf(&arena, "%u", job->asked_gpus));
    else if (job->asked_gpu_parts > 0)
        set_gpu_part(spec, job);
}

JobSpec *salvage_make_spec(const struct spec_traces *traces)
{
    JobSpec *spec = record_new(&job_spec__descriptor);
    spec->rebuilt = true;
    spec->uid = traces->uid;
    spec->kind = traces->payload || job_has_ended(traces->job) ? JOB_KIND__BATCH : JOB_KIND__SRUN;
    spec->requeue = CHOICE__NO;
    spec->array_count = traces->array_count;
    spec->het_size = traces->job->het_size;
    if (traces->array_count > 1)
        spec->array_throttle = 1; /* it may have had one, and this breaks none */
    record_set_text(&spec->name, "(lost)");
    record_set_text(&spec->admin_comment, traces->note);
    set_work_dir(spec, traces->payload);
    set_account(spec, traces->job, traces->accounts);
    set_request(spec, traces->job);
    return spec;
}

bool salvage_hold_job(Job *job)
{
    bool will_run = job->state == JOB_STATE__PENDING || job->requeue_next;
    if (!will_run || job->hold == REASON__JobHeldAdmin)
        return false;
    job->hold = REASON__JobHeldUser;
    job->held_by_site = true;
    return true;
}

NodeStatus *salvage_make_node(const char *name, int64_t now)
{
    NodeStatus *status = record_new(&node_status__descriptor);
    record_set_text(&status->name, name);
    status->drain = true;
    status->overrides_config = true;
    record_set_text(&status->reason, DAMAGE_NOTE);
    record_set_text(&status->reason_user, "root");
    status->reason_time = now;
    return status;
}
