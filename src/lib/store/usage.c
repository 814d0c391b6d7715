/* Adding up what jobs have held, for `berth usage` and sreport. */
#include <inttypes.h>

#include "lib/model/filter.h"
#include "lib/model/tres.h"
#include "lib/store/internal.h"
#include "lib/wire/channel.h"

struct sum {
    UsageRow row;
    uint64_t last_job; /* so that one on several nodes counts once */
};

struct tabulation {
    const ListUsage *query;
    int64_t now;
    struct arena arena;
    struct map by_key;
    VEC(struct sum *) sums;
    uint64_t jobs;
};

static void tabulation_done(struct tabulation *table)
{
    VEC_FREE(&table->sums);
    map_done(&table->by_key);
    arena_done(&table->arena);
}

/* One job in one period. */
struct slice {
    const JobInfo *info;
    int64_t from, to;
};

static void add_key(struct buf *key, const struct slice *slice, const char *node, ListUsage__Key by)
{
    const JobSpec *spec = slice->info->spec;
    const char *const texts[] = {[LIST_USAGE__KEY__user] = spec->user,
                                 [LIST_USAGE__KEY__account] = text_or(spec->account, "root"),
                                 [LIST_USAGE__KEY__partition] = job_partition(slice->info->job, spec),
                                 [LIST_USAGE__KEY__node] = node,
                                 [LIST_USAGE__KEY__qos] = text_or(spec->qos, "normal"),
                                 [LIST_USAGE__KEY__name] = spec->name};
    if (by == LIST_USAGE__KEY__period)
        buf_printf(key, "%" PRId64, slice->from);
    else if ((size_t)by < COUNT(texts))
        buf_puts(key, texts[by]);
    buf_add(key, "", 1);
}

static struct sum *sum_for(struct tabulation *table, const struct slice *slice, const char *node)
{
    SCOPED(buf, key);
    for (size_t i = 0; i < table->query->n_by; i++)
        add_key(&key, slice, node, table->query->by[i]);
    struct sum *sum = map_get(&table->by_key, buf_text(&key), key.size);
    if (sum)
        return sum;
    sum = ARENA_NEW(&table->arena, struct sum, 1);
    usage_row__init(&sum->row);
    sum->row.keys = ARENA_NEW(&table->arena, char *, table->query->n_by);
    for (const char *at = key.data; sum->row.n_keys < table->query->n_by; at += strlen(at) + 1)
        sum->row.keys[sum->row.n_keys++] = arena_strdup(&table->arena, at);
    map_put(&table->by_key, buf_text(&key), key.size, sum);
    VEC_PUSH(&table->sums, sum);
    return sum;
}

static double overlap_s(const struct slice *slice, int64_t from, int64_t to)
{
    return (double)MAX(0, MIN(to, slice->to) - MAX(from, slice->from));
}

/* What was measured over a whole run is spread evenly over it. `part` is how much of the run is counted. */
static void add_gpus(UsageRow *row, const NodeAlloc *node_alloc, double seconds, double part)
{
    for (size_t i = 0; i < node_alloc->n_gpus; i++) {
        const Gpu *gpu = node_alloc->gpus[i];
        bool sliced = gpu->slices && gpu->index < node_alloc->n_all_slices && node_alloc->all_slices[gpu->index];
        double size = sliced ? (double)gpu->slices / node_alloc->all_slices[gpu->index] : 1;
        row->gpu_held_s += size * seconds;
        if (!gpu->use)
            continue;
        row->gpu_busy_s += size * part * (double)gpu->use->percent_ms / 100 / 1000;
        row->gpu_timed_s += size * part * (double)gpu->use->timed_ms / 1000;
        row->energy_j += size * part * (double)gpu->use->energy_mj / 1000;
        row->metered |= gpu->use->metered;
    }
}

static void count_job(struct tabulation *table, const struct slice *slice, struct sum *sum)
{
    const Job *job = slice->info->job;
    if (sum->last_job == table->jobs)
        return;
    sum->row.jobs++;
    if (job->start_time >= slice->from) {
        double wait_s = (double)MAX(0, job->start_time - (job->eligible_time ? job->eligible_time : job->submit_time));
        sum->row.starts++;
        sum->row.wait_s += wait_s;
        sum->row.longest_wait_s = MAX(sum->row.longest_wait_s, wait_s);
    }
    sum->last_job = table->jobs;
}

static bool is_asked_about(const JobFilter *filter, const char *node)
{
    for (size_t i = 0; filter && i < filter->n_nodes; i++)
        if (streq(filter->nodes[i], node))
            return true;
    return !filter || !filter->n_nodes;
}

/* A suspended job keeps its GPUs, so those count throughout. */
static void add_run(struct tabulation *table, const struct slice *slice, int64_t end)
{
    const Job *job = slice->info->job;
    double seconds = overlap_s(slice, job->start_time, end), all_s = (double)(end - job->start_time),
           part = all_s > 0 ? seconds / all_s : 1, active_s = part * (double)job_elapsed_s(job, table->now);
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        SCOPED(tres_list, tres);
        if (!is_asked_about(table->query->filter, job->node_allocs[i]->node))
            continue;
        struct sum *sum = sum_for(table, slice, job->node_allocs[i]->node);
        tres_add_node_alloc(&tres, job->node_allocs[i]);
        tres_add_licenses(&tres, i ? "" : slice->info->spec->licenses);
        tres_add(&tres, "billing", job->billing / (double)job->n_node_allocs);
        VEC_EACH (each, &tres)
            spent_add(&table->arena, &sum->row.held, &sum->row.n_held, each->name,
                      each->count * (text_after(each->name, "gres/") ? seconds : active_s));
        add_gpus(&sum->row, job->node_allocs[i], seconds, part);
        count_job(table, slice, sum);
    }
}

static void add_wait(struct tabulation *table, const struct slice *slice)
{
    const Job *job = slice->info->job;
    int64_t left_queue = job->start_time ? job->start_time : job->end_time ? job->end_time : table->now;
    double seconds = job->eligible_time ? overlap_s(slice, job->eligible_time, left_queue) : 0;
    if (seconds == 0)
        return;
    UsageRow *row = &sum_for(table, slice, "")->row;
    spent_add(&table->arena, &row->wanted, &row->n_wanted, "cpu", job->asked_cpus * seconds);
    spent_add(&table->arena, &row->wanted, &row->n_wanted, "mem", (double)job->asked_mem_mb * seconds);
    spent_add(&table->arena, &row->wanted, &row->n_wanted, "gres/gpu", job->asked_gpus * seconds);
}

static void add_job(void *context, const JobInfo *info, UNUSED int64_t spec_id)
{
    struct tabulation *table = context;
    const Job *job = info->job;
    int64_t end = job->end_time ? job->end_time : MAX(table->now, job->start_time);
    table->jobs++;
    for (size_t i = 0; i + 1 < table->query->n_cuts; i++) {
        struct slice slice = {info, table->query->cuts[i], table->query->cuts[i + 1]};
        if (job->start_time && job->start_time < slice.to && (end > slice.from || job->start_time >= slice.from))
            add_run(table, &slice, end);
        if (table->query->outages || table->query->waits)
            add_wait(table, &slice);
    }
}

static bool add_purged_runs(struct store *store, struct tabulation *table, struct error *err)
{
    const ListUsage *request = table->query;
    const JobFilter *filter = request->filter;
    SCOPED(query, query);
    if (filter && (filter->n_jobs || filter->n_states)) /* neither is kept */
        return true;
    query_begin(&query, store->historian, "SELECT record FROM purged_runs WHERE end_time >= ?3 AND submit_time <= ?4",
                NUMBERS(request->cuts[0], request->cuts[request->n_cuts - 1]));
    while (query_next(&query)) {
        SCOPED(arena, arena);
        const JobList *list = query_record(&query, 0, &job_list__descriptor, &arena);
        for (size_t i = 0; list && i < list->n_jobs; i++)
            if (!filter || filter_matches(filter, list->jobs[i]->job, list->jobs[i]->spec))
                add_job(table, list->jobs[i], 0);
    }
    return query_check(&query, err);
}

static bool send_table(struct store *store, struct tabulation *table, struct buf *frames, struct error *err)
{
    const ListUsage *request = table->query;
    SCOPED(query, query);
    VEC(Outage *) outages = {0};
    VEC(Capacity *) capacities = {0};
    UsageTable answer = USAGE_TABLE__INIT;
    answer.rows = ARENA_NEW(&table->arena, UsageRow *, table->sums.count);
    VEC_EACH (sum, &table->sums)
        answer.rows[answer.n_rows++] = &(*sum)->row;
    query_begin(&query, store->historian, "SELECT record FROM outages WHERE end_time >= ?3 ORDER BY node, start_time",
                NUMBERS(request->cuts[0]));
    for (Outage *outage; query_next(&query) && (outage = query_record(&query, 0, &outage__descriptor, &table->arena));)
        if (request->outages && outage->start_time < request->cuts[request->n_cuts - 1])
            VEC_PUSH(&outages, outage);
    RECORD_BORROW(&answer, outages, &outages);
    if (request->capacities)
        query_begin(&query, store->historian, "SELECT record FROM capacities WHERE end_time >= ?3 AND start_time < ?4",
                    NUMBERS(request->cuts[0], request->cuts[request->n_cuts - 1]));
    for (Capacity *each;
         query_next(&query) && (each = query_record(&query, 0, &capacity__descriptor, &table->arena));) {
        if (!request->outages)
            each->node = "";
        VEC_PUSH(&capacities, each);
    }
    RECORD_BORROW(&answer, capacities, &capacities);
    answer.began = table->now;
    query_begin(&query, store->historian, "SELECT record FROM jobs ORDER BY id LIMIT 1", NULL);
    for (Job *job; query_next(&query) && (job = query_record(&query, 0, &job__descriptor, &table->arena));)
        answer.began = job->submit_time;
    query_begin(&query, store->historian, "SELECT submit_time FROM purged_runs ORDER BY submit_time LIMIT 1", NULL);
    while (query_next(&query))
        answer.began = MIN(answer.began, query_number(&query, 0));
    if (!query.failed)
        frame_put(frames, MESSAGE(USAGE_TABLE, usage_table, &answer));
    VEC_FREE(&outages);
    VEC_FREE(&capacities);
    return !query.failed || FAIL(err, "cannot read the history: %s", store->historian->trouble);
}

void store_answer_usage(struct store *store, const ListUsage *query, int64_t now, struct buf *frames)
{
    SCOPED(tabulation, table);
    struct error err;
    ListHistory jobs = LIST_HISTORY__INIT;
    table = (struct tabulation){query, now};
    jobs.filter = query->filter;
    jobs.since = query->cuts[0];
    jobs.until = query->cuts[query->n_cuts - 1];
    jobs.all_attempts = true;
    if (!history_each(store, &jobs, add_job, &table, &err) || !add_purged_runs(store, &table, &err) ||
        !send_table(store, &table, frames, &err))
        frame_put_failure(frames, &err);
}
