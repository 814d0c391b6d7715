#include "lib/accounting/usage.h"

#include <inttypes.h>

#include "lib/base/map.h"
#include "lib/model/filter.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/tres.h"

struct group {
    UsageRow row;
    uint64_t last_job; /* the number of the last that was counted, so that one on several nodes counts once */
};

struct usage_sums {
    const ListUsage *request;
    int64_t now;
    struct arena arena;
    struct map groups_by_key;
    VEC(struct group *) groups;
    uint64_t jobs;            /* so far, and so the number of the one that is being added */
    uint64_t sized_job, size; /* so that a job's size is not worked out again for each of its nodes */
};

/* One job in one period. */
struct slice {
    const Job *job;
    const JobSpec *spec;
    int64_t from, to;
};

struct usage_sums *usage_sums_new(const ListUsage *request, int64_t now)
{
    struct usage_sums *sums = xcalloc(1, sizeof(*sums));
    sums->request = request;
    sums->now = now;
    return sums;
}

void usage_sums_free(struct usage_sums *sums)
{
    if (!sums)
        return;
    VEC_FREE(&sums->groups);
    map_done(&sums->groups_by_key);
    arena_done(&sums->arena);
    free(sums);
}

static const char *text_of_key(const struct slice *slice, const char *node, ListUsage__Key by)
{
    switch (by) {
    case LIST_USAGE__KEY__user:
        return slice->spec->user;
    case LIST_USAGE__KEY__account:
        return text_or(slice->spec->account, "root");
    case LIST_USAGE__KEY__partition:
        return job_partition(slice->job, slice->spec);
    case LIST_USAGE__KEY__node:
        return node;
    case LIST_USAGE__KEY__qos:
        return text_or(slice->spec->qos, "normal");
    case LIST_USAGE__KEY__name:
        return slice->spec->name;
    case LIST_USAGE__KEY__wckey:
        return slice->spec->wckey;
    default: /* of a later release */
        return "";
    }
}

/* A part of a GPU goes with the jobs of one, since those of size 0 are left out. */
static uint64_t size_of(const struct slice *slice, const char *resource)
{
    SCOPED(tres_list, tres);
    tres_of_job(&tres, slice->job, slice->spec);
    double size = tres_get(&tres, resource);
    return (uint64_t)(size > 0 && text_after(resource, "gres/") ? MAX(size, 1) : size);
}

static void add_key(struct buf *key, struct usage_sums *sums, const struct slice *slice, const char *node,
                    ListUsage__Key by)
{
    if (by == LIST_USAGE__KEY__period) {
        buf_printf(key, "%" PRId64, slice->from);
    } else if (by == LIST_USAGE__KEY__reservation) {
        buf_number(key, slice->job->reservation_id);
    } else if (by == LIST_USAGE__KEY__size) {
        if (sums->sized_job != sums->jobs)
            sums->size = size_of(slice, sums->request->size_tres);
        sums->sized_job = sums->jobs;
        buf_number(key, sums->size);
    } else {
        buf_puts(key, text_of_key(slice, node, by));
    }
    buf_add(key, "", 1);
}

static struct group *find_group(struct usage_sums *sums, const struct slice *slice, const char *node)
{
    SCOPED(buf, key); /* its parts, each with a NUL after it */
    size_t parts = sums->request->n_by;
    for (size_t i = 0; i < parts; i++)
        add_key(&key, sums, slice, node, sums->request->by[i]);
    struct group *group = map_get(&sums->groups_by_key, buf_text(&key), key.size);
    if (group)
        return group;

    group = ARENA_NEW(&sums->arena, struct group, 1);
    usage_row__init(&group->row);
    group->row.keys = ARENA_NEW(&sums->arena, char *, parts);
    for (const char *part = key.data; group->row.n_keys < parts; part += strlen(part) + 1)
        group->row.keys[group->row.n_keys++] = arena_strdup(&sums->arena, part);
    map_put(&sums->groups_by_key, buf_text(&key), key.size, group);
    VEC_PUSH(&sums->groups, group);
    return group;
}

static double overlap_s(const struct slice *slice, int64_t from, int64_t to)
{
    return (double)MAX(0, MIN(to, slice->to) - MAX(from, slice->from));
}

/* What was measured over a whole run is spread evenly over it. `part` is how much of the run is counted. */
static void add_gpus(UsageRow *row, const NodeAlloc *alloc, double seconds, double part)
{
    for (size_t i = 0; i < alloc->n_gpus; i++) {
        const GpuUse *use = alloc->gpus[i]->use;
        double share = (double)gpu_billionths(alloc, alloc->gpus[i]) / WHOLE_GPU;
        row->gpu_held_s += share * seconds;
        if (!use)
            continue;
        row->gpu_busy_s += share * part * (double)use->percent_ms / 100 / 1000;
        row->gpu_timed_s += share * part * (double)use->timed_ms / 1000;
        row->energy_j += share * part * (double)use->energy_mj / 1000;
        if (use->metered)
            row->metered = true;
    }
}

static void count_job(const struct usage_sums *sums, const struct slice *slice, struct group *group)
{
    const Job *job = slice->job;
    if (group->last_job == sums->jobs)
        return;
    group->last_job = sums->jobs;
    group->row.jobs++;
    if (job->start_time < slice->from)
        return;
    int64_t waited_from = job->eligible_time ? job->eligible_time : job->submit_time;
    double wait_s = (double)MAX(0, job->start_time - waited_from);
    group->row.starts++;
    group->row.wait_s += wait_s;
    group->row.longest_wait_s = MAX(group->row.longest_wait_s, wait_s);
}

static void add_run(struct usage_sums *sums, const struct slice *slice, int64_t end_time)
{
    const Job *job = slice->job;
    double held_s = overlap_s(slice, job->start_time, end_time);
    double part = end_time > job->start_time ? held_s / (double)(end_time - job->start_time) : 1;
    double active_s = part * (double)job_elapsed_s(job, sums->now); /* which leaves out suspensions */
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        SCOPED(tres_list, tres);
        const NodeAlloc *alloc = job->node_allocs[i];
        if (sums->request->filter && !filter_has_node(sums->request->filter, alloc->node))
            continue;
        struct group *group = find_group(sums, slice, alloc->node);
        tres_add_node_alloc(&tres, alloc);
        if (i == 0)
            tres_add_licenses(&tres, slice->spec->licenses);
        tres_add(&tres, "billing", job->billing / (double)job->n_node_allocs);
        VEC_EACH (each, &tres) {
            /* A suspended job keeps its GPUs, so those count throughout. */
            double seconds = text_after(each->name, "gres/") ? held_s : active_s;
            spent_add(&sums->arena, &group->row.held, &group->row.n_held, each->name, each->count * seconds);
        }
        add_gpus(&group->row, alloc, held_s, part);
        count_job(sums, slice, group);
    }
}

/* Each node that the job gave back counts as a run of its own, which ended then. */
static void add_given_back(struct usage_sums *sums, const struct slice *slice)
{
    JobSpec spec = *slice->spec;
    spec.licenses = "";
    for (size_t i = 0; i < slice->job->n_given_back; i++) {
        GivenBack *given_back = slice->job->given_back[i];
        Job part = *slice->job;
        part.state = JOB_STATE__COMPLETED;
        part.end_time = given_back->time;
        part.suspended_s = 0;
        part.billing = given_back->billing;
        part.node_allocs = &given_back->node_alloc;
        part.n_node_allocs = 1;
        if (given_back->node_alloc && given_back->time > slice->from)
            add_run(sums, &(struct slice){&part, &spec, slice->from, slice->to}, given_back->time);
    }
}

static int64_t time_it_left_the_queue(const Job *job, int64_t now)
{
    if (job->start_time)
        return job->start_time;
    return job->end_time ? job->end_time : now;
}

static void add_wait(struct usage_sums *sums, const struct slice *slice)
{
    const Job *job = slice->job;
    if (!job->eligible_time)
        return;
    double seconds = overlap_s(slice, job->eligible_time, time_it_left_the_queue(job, sums->now));
    if (seconds == 0)
        return;
    UsageRow *row = &find_group(sums, slice, "")->row;
    spent_add(&sums->arena, &row->wanted, &row->n_wanted, "cpu", job->asked_cpus * seconds);
    spent_add(&sums->arena, &row->wanted, &row->n_wanted, "mem", (double)job->asked_mem_mb * seconds);
    spent_add(&sums->arena, &row->wanted, &row->n_wanted, "gres/gpu", totals_gpus(job_asked(job)) * seconds);
}

/* A run of no length counts in the period in which it starts. */
static bool ran_in(const struct slice *slice, int64_t end_time)
{
    int64_t start_time = slice->job->start_time;
    if (!start_time || start_time >= slice->to)
        return false;
    return end_time > slice->from || start_time >= slice->from;
}

void usage_sums_add(struct usage_sums *sums, const Job *job, const JobSpec *spec)
{
    const ListUsage *request = sums->request;
    int64_t end_time = job->end_time ? job->end_time : MAX(sums->now, job->start_time);
    sums->jobs++;
    for (size_t i = 0; i + 1 < request->n_cuts; i++) {
        struct slice slice = {.job = job, .spec = spec, .from = request->cuts[i], .to = request->cuts[i + 1]};
        if (ran_in(&slice, end_time))
            add_run(sums, &slice, end_time);
        if (job->n_given_back && ran_in(&slice, end_time))
            add_given_back(sums, &slice);
        if (request->outages || request->waits)
            add_wait(sums, &slice);
    }
}

void usage_sums_list(struct usage_sums *sums, UsageTable *table)
{
    table->rows = ARENA_NEW(&sums->arena, UsageRow *, sums->groups.count);
    table->n_rows = 0;
    VEC_EACH (group, &sums->groups)
        table->rows[table->n_rows++] = &(*group)->row;
}
