#include "cmd/web/metrics.h"

#include <math.h>

#include "cmd/web/snapshot.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/gpus/gpu_table.h"
#include "lib/format/json.h"
#include "lib/format/nodes/node_fields.h"

#define MIB 1048576.0

static void begin(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP berth_%s %s\n# TYPE berth_%s %s\n", name, help, name, type);
}

/* A value must be UTF-8, with its quotes and backslashes escaped. */
static void add_label(struct buf *labels, const char *name, const char *value)
{
    SCOPED(buf, plain);
    buf_puts_printable(&plain, value);
    json_t *mended = json_text(buf_text(&plain));
    buf_separate(labels, ",");
    buf_printf(labels, "%s=\"", name);
    for (const char *at = json_string_value(mended); *at; at++) {
        if (*at == '"' || *at == '\\')
            buf_puts(labels, "\\");
        buf_add(labels, at, 1);
    }
    buf_puts(labels, "\"");
    json_decref(mended);
}

static void add_sample(struct buf *out, const char *name, const char *labels, double value)
{
    buf_printf(out, "berth_%s%s%s%s %.15g\n", name, *labels ? "{" : "", labels, *labels ? "}" : "", value);
}

static void add_single(struct buf *out, const char *name, const char *type, const char *help, double value)
{
    begin(out, name, type, help);
    add_sample(out, name, "", value);
}

struct total {
    const char *labels;
    double value;
};

/* One value for each set of labels, in order of first appearance. */
struct totals_by {
    struct arena arena;
    struct map by_labels;
    VEC(struct total *) list;
};

static void totals_by_done(struct totals_by *totals)
{
    VEC_FREE(&totals->list);
    map_done(&totals->by_labels);
    arena_done(&totals->arena);
}

static double *total_for(struct totals_by *totals, const char *labels)
{
    struct total *total = map_get_text(&totals->by_labels, labels);
    if (!total) {
        total = ARENA_NEW(&totals->arena, struct total, 1);
        total->labels = arena_strdup(&totals->arena, labels);
        map_put_text(&totals->by_labels, labels, total);
        VEC_PUSH(&totals->list, total);
    }
    return &total->value;
}

static void add_totals(struct buf *out, const char *name, const char *help, const struct totals_by *totals)
{
    begin(out, name, "gauge", help);
    VEC_EACH (total, &totals->list)
        add_sample(out, name, (*total)->labels, (*total)->value);
}

struct queue_totals {
    struct totals_by jobs, gpus, reasons, oldest, by_user;
};

static void queue_totals_done(struct queue_totals *totals)
{
    totals_by_done(&totals->jobs);
    totals_by_done(&totals->gpus);
    totals_by_done(&totals->reasons);
    totals_by_done(&totals->oldest);
    totals_by_done(&totals->by_user);
}

/* So that a series is there at 0, and does not come and go. */
static void offer_partition(struct queue_totals *totals, const char *partition)
{
    static const char *const states[] = {"PENDING", "RUNNING"};
    for (size_t i = 0; i < COUNT(states); i++) {
        SCOPED(buf, labels);
        add_label(&labels, "partition", partition);
        total_for(&totals->oldest, labels.data);
        add_label(&labels, "state", states[i]);
        total_for(&totals->jobs, labels.data);
        total_for(&totals->gpus, labels.data);
    }
}

static void count_jobs(struct queue_totals *totals, const struct job_tally *tally, int64_t now)
{
    SCOPED(buf, labels);
    add_label(&labels, "partition", tally->partition);
    size_t of_partition = labels.size;
    if (*tally->reason) {
        double *oldest = total_for(&totals->oldest, labels.data);
        *oldest = MAX(*oldest, tally->first_eligible ? (double)(now - tally->first_eligible) : 0);
        add_label(&labels, "reason", tally->reason);
        *total_for(&totals->reasons, labels.data) += (double)tally->jobs;
        buf_resize(&labels, of_partition);
    }
    add_label(&labels, "state", tally->state);
    *total_for(&totals->jobs, labels.data) += (double)tally->jobs;
    *total_for(&totals->gpus, labels.data) += tally->gpus;
    buf_resize(&labels, 0);
    add_label(&labels, "user", tally->user);
    add_label(&labels, "state", tally->state);
    *total_for(&totals->by_user, labels.data) += tally->gpus;
}

static void add_jobs(struct buf *out, const struct snapshot *snapshot)
{
    SCOPED(queue_totals, totals);
    for (size_t i = 0; i < snapshot->cluster->n_partitions; i++)
        if (!snapshot->cluster->partitions[i]->hidden)
            offer_partition(&totals, snapshot->cluster->partitions[i]->name);
    VEC_EACH (tally, &snapshot->jobs.tallies)
        count_jobs(&totals, *tally, snapshot->jobs.view.now);
    add_totals(out, "jobs", "Jobs that wait or have processes.", &totals.jobs);
    add_totals(out, "job_gpus", "GPUs that those jobs have or ask for.", &totals.gpus);
    add_totals(out, "user_gpus", "The same for each user.", &totals.by_user);
    add_totals(out, "jobs_waiting", "Jobs that wait, by their reason.", &totals.reasons);
    add_totals(out, "longest_wait_seconds", "How long the oldest job that could start has waited.", &totals.oldest);
}

static void add_node_figure(struct buf *out, const ClusterInfo *cluster, const char *name, const char *help,
                            size_t offset, bool is_memory)
{
    begin(out, name, "gauge", help);
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        SCOPED(buf, labels);
        const void *member = (const char *)cluster->nodes[i] + offset;
        add_label(&labels, "node", cluster->nodes[i]->status->name);
        add_sample(out, name, labels.data,
                   is_memory ? (double)*(const uint64_t *)member * MIB : *(const uint32_t *)member);
    }
}

static void add_nodes(struct buf *out, const ClusterInfo *cluster)
{
    SCOPED(totals_by, states);
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        SCOPED(buf, labels);
        add_label(&labels, "node", cluster->nodes[i]->status->name);
        add_label(&labels, "state", node_state_name(cluster->nodes[i]));
        *total_for(&states, labels.data) = 1;
    }
    add_totals(out, "node_state", "1 for the state that sinfo shows.", &states);
    add_node_figure(out, cluster, "node_cpus", "CPUs that jobs can use.", offsetof(NodeInfo, usable_cpus), false);
    add_node_figure(out, cluster, "node_cpus_allocated", "CPUs that jobs have.", offsetof(NodeInfo, alloc_cpus), false);
    add_node_figure(out, cluster, "node_memory_bytes", "Memory in the config.", offsetof(NodeInfo, mem_mb), true);
    add_node_figure(out, cluster, "node_memory_allocated_bytes", "Memory that jobs have.",
                    offsetof(NodeInfo, alloc_mem_mb), true);
}

enum figure { MEMORY, BOOKED, BOOKED_MEMORY, MEMORY_USED, UTILIZATION, POWER, CLOCK, IDLE, STRAYS };

/* NAN if it is not known. */
static double gpu_figure(const GpuInfo *gpu, enum figure figure, int64_t now)
{
    const GpuReading *reading = gpu->reading;
    if (figure == BOOKED)
        return gpu_booking_is_known(gpu) ? gpu_booking(gpu).fraction : NAN;
    if (figure == BOOKED_MEMORY)
        return gpu_booking_is_known(gpu) && gpu->mem_mb ? (double)gpu_booking(gpu).mb * MIB : NAN;
    if (figure == MEMORY || !reading)
        return figure == MEMORY && gpu->mem_mb ? (double)gpu->mem_mb * MIB : NAN;
    const double values[] = {[MEMORY_USED] = reading->sized_case ? (double)reading->used_mb * MIB : NAN,
                             [UTILIZATION] = reading->timed_case ? reading->percent / 100.0 : NAN,
                             [POWER] = reading->power_mw ? reading->power_mw / 1000.0 : NAN,
                             [CLOCK] = reading->core_mhz ? reading->core_mhz * 1e6 : NAN,
                             [IDLE] = gpu_idle_s(gpu, now) >= 0 ? (double)gpu_idle_s(gpu, now) : NAN,
                             [STRAYS] = (double)reading->n_strays};
    return values[figure];
}

static void name_gpu(struct buf *labels, const GpuInfo *gpu)
{
    add_label(labels, "node", gpu->node);
    buf_printf(labels, ",gpu=\"%u\"", gpu->index);
}

static void add_gpu_figures(struct buf *out, const GpuList *list, int64_t now)
{
    static const char *const figures[][2] = {
        [MEMORY] = {"gpu_memory_bytes", "The memory that a GPU has."},
        [BOOKED] = {"gpu_booked_ratio", "The part of it that jobs have."},
        [BOOKED_MEMORY] = {"gpu_memory_booked_bytes", "The memory that comes with that."},
        [MEMORY_USED] = {"gpu_memory_used_bytes", "The memory that is used."},
        [UTILIZATION] = {"gpu_utilization_ratio", "The part of the time in which it ran something."},
        [POWER] = {"gpu_power_watts", "What it draws."},
        [CLOCK] = {"gpu_clock_hertz", "Its cores' clock."},
        [IDLE] = {"gpu_idle_seconds", "For how long its job has run nothing on it."},
        [STRAYS] = {"gpu_stray_processes", "Processes on it that belong to no job of its own."}};
    for (enum figure figure = MEMORY; figure <= STRAYS; figure++) {
        begin(out, figures[figure][0], "gauge", figures[figure][1]);
        for (size_t i = 0; i < list->n_gpus; i++) {
            SCOPED(buf, labels);
            double value = gpu_figure(list->gpus[i], figure, now);
            name_gpu(&labels, list->gpus[i]);
            if (!isnan(value))
                add_sample(out, figures[figure][0], labels.data, value);
        }
    }
}

/* Of the jobs that have parts. */
struct part_totals {
    struct totals_by fractions, booked, used, busy;
};

static void part_totals_done(struct part_totals *totals)
{
    totals_by_done(&totals->fractions);
    totals_by_done(&totals->booked);
    totals_by_done(&totals->used);
    totals_by_done(&totals->busy);
}

static void count_part(struct part_totals *totals, const GpuInfo *gpu, size_t index)
{
    SCOPED(buf, labels);
    const JobReading *reading = gpu->holders[index]->reading;
    struct gpu_booking booking = gpu_booking_of(gpu, index, 1);
    name_gpu(&labels, gpu);
    add_label(&labels, "job_id", gpu->holders[index]->job);
    *total_for(&totals->fractions, labels.data) = booking.fraction;
    if (booking.mb)
        *total_for(&totals->booked, labels.data) = (double)booking.mb * MIB;
    if (reading && reading->sized_case)
        *total_for(&totals->used, labels.data) = (double)reading->used_mb * MIB;
    if (reading && reading->timed_case)
        *total_for(&totals->busy, labels.data) = reading->percent / 100.0;
}

static void add_parts(struct buf *out, const GpuList *list)
{
    SCOPED(part_totals, totals);
    SCOPED(totals_by, limits);
    for (size_t i = 0; i < list->n_gpus; i++) {
        SCOPED(buf, labels);
        const GpuInfo *gpu = list->gpus[i];
        name_gpu(&labels, gpu);
        add_label(&labels, "enforcement", gpu_enforcement_name(gpu));
        if (gpu->limited_case)
            *total_for(&limits, labels.data) = 1;
        for (size_t j = 0; gpu_is_divided(gpu) && j < gpu->n_holders; j++)
            count_part(&totals, gpu, j);
    }
    add_totals(out, "gpu_enforcement", "1 for what holds a job to its part of the GPU.", &limits);
    add_totals(out, "gpu_part_ratio", "The part that a job has of a shared GPU.", &totals.fractions);
    add_totals(out, "gpu_part_memory_bytes", "The memory that comes with it.", &totals.booked);
    add_totals(out, "gpu_part_memory_used_bytes", "What the job uses of that.", &totals.used);
    add_totals(out, "gpu_part_utilization_ratio", "The part of the time in which the GPU ran the job.", &totals.busy);
}

static void add_gpus(struct buf *out, const GpuList *list, int64_t now)
{
    SCOPED(totals_by, states);
    SCOPED(totals_by, holders);
    for (size_t i = 0; i < list->n_gpus; i++) {
        const GpuInfo *gpu = list->gpus[i];
        SCOPED(buf, labels);
        name_gpu(&labels, gpu);
        size_t of_gpu = labels.size;
        add_label(&labels, "type", gpu->type);
        add_label(&labels, "uuid", gpu->uuid);
        add_label(&labels, "state", gpu_state_name(gpu));
        *total_for(&states, labels.data) = 1;
        for (size_t j = 0; j < gpu->n_holders; j++) {
            buf_resize(&labels, of_gpu);
            add_label(&labels, "job_id", gpu->holders[j]->job);
            add_label(&labels, "name", gpu->holders[j]->name);
            add_label(&labels, "user", gpu->holders[j]->user);
            *total_for(&holders, labels.data) = 1;
        }
    }
    add_totals(out, "gpu_state", "1 for the state that berth gpus shows.", &states);
    add_totals(out, "gpu_holder", "1 for each job that has the GPU.", &holders);
    add_gpu_figures(out, list, now);
    add_parts(out, list);
}

static void add_waits(struct buf *out, const Statistics *statistics)
{
    SCOPED(arena, arena);
    uint64_t so_far = 0;
    begin(out, "job_wait_seconds", "histogram", "From when a job could first have started until it did.");
    for (size_t i = 0; i < MIN(statistics->n_waits, WAIT_BOUNDS); i++)
        add_sample(out, "job_wait_seconds_bucket", arena_printf(&arena, "le=\"%u\"", wait_bounds_s[i]),
                   (double)(so_far += statistics->waits[i]));
    add_sample(out, "job_wait_seconds_bucket", "le=\"+Inf\"", (double)statistics->started);
    add_sample(out, "job_wait_seconds_sum", "", (double)statistics->waited_s);
    add_sample(out, "job_wait_seconds_count", "", (double)statistics->started);
}

static void add_hold(struct buf *out, const char *name, const char *help, const Hold *hold)
{
    SCOPED(buf, labels);
    if (!hold)
        return;
    add_label(&labels, "cause", text_or(hold->cause, "none"));
    begin(out, name, "gauge", help);
    add_sample(out, name, labels.data, (double)hold->us / 1e6);
}

static void add_counts(struct buf *out, const Statistics *counts)
{
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        {"jobs_submitted_total", "Jobs submitted.", (double)counts->submitted},
        {"jobs_started_total", "Jobs started.", (double)counts->started},
        {"jobs_backfilled_total", "Jobs started out of turn.", (double)counts->backfilled},
        {"jobs_completed_total", "Jobs that ended well.", (double)counts->completed},
        {"jobs_failed_total", "Jobs that failed.", (double)counts->failed},
        {"jobs_cancelled_total", "Jobs cancelled.", (double)counts->cancelled},
        {"jobs_preempted_total", "Jobs preempted.", (double)counts->preempted},
        {"scheduler_passes_total", "Passes of the scheduler.", (double)counts->passes},
        {"scheduler_seconds_total", "The time that they took.", (double)counts->all_passes_us / 1e6},
    };
    for (size_t i = 0; i < COUNT(rows); i++)
        add_single(out, rows[i].name, "counter", rows[i].help, rows[i].value);
    add_single(out, "scheduler_last_pass_seconds", "gauge", "What the last pass took.",
               (double)counts->last_pass_us / 1e6);
    add_single(out, "scheduler_longest_pass_seconds", "gauge", "What the longest took.",
               (double)counts->longest_pass_us / 1e6);
    add_hold(out, "loop_longest_hold_seconds", "The longest time for which one request or event held the loop.",
             counts->longest_hold);
    add_hold(out, "loop_longest_hold_cpu_seconds", "The same, counting only the time for which it had a CPU.",
             counts->longest_hold_on_cpu);
}

void format_metrics(struct buf *out, const struct snapshot *snapshot)
{
    add_single(out, "up", "gauge", "Whether the controller answered.", snapshot->is_whole);
    if (!snapshot->is_whole)
        return;
    add_jobs(out, snapshot);
    add_waits(out, snapshot->statistics);
    add_counts(out, snapshot->statistics);
    add_nodes(out, snapshot->cluster);
    add_gpus(out, snapshot->gpus, snapshot->jobs.view.now);
}
