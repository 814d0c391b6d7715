#include "lib/format/jobs/job_values.h"

#include <sys/wait.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/hostlist.h"
#include "lib/launch/pattern.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/tenancy.h"

#define AT(record, type) (*(const type *)((const char *)(record) + field->offset))

static void write_nonzero(struct buf *out, uint32_t number)
{
    if (number)
        buf_number(out, number);
}

WRITER(write_spec_text)
{
    buf_puts_printable(out, AT(ROW->spec, char *));
}

WRITER(write_spec_number)
{
    write_nonzero(out, AT(ROW->spec, uint32_t));
}

WRITER(write_spec_date)
{
    format_date(out, AT(ROW->spec, int64_t), "");
}

WRITER(write_job_number)
{
    write_nonzero(out, AT(ROW->job, uint32_t));
}

WRITER(write_job_date)
{
    format_date(out, AT(ROW->job, int64_t), "");
}

/* A step that ended before its job gave nodes back has the numbers that they had then, which were no lower. */
static const NodeAlloc *node_of_step(const Job *job, const StepAlloc *part)
{
    for (size_t i = MIN((size_t)part->node_index + 1, job->n_node_allocs); i--;)
        if (!job->n_given_back || streq(job->node_allocs[i]->node, part->node))
            return job->node_allocs[i];
    for (size_t i = 0; i < job->n_given_back; i++)
        if (job->given_back[i]->node_alloc && streq(job->given_back[i]->node_alloc->node, part->node))
            return job->given_back[i]->node_alloc;
    return NULL;
}

static void count_step_gpus(struct totals *totals, const Job *job, const NodeAlloc *node_alloc, const StepAlloc *part)
{
    enum sharing sharing = job->n_node_allocs ? node_alloc_sharing(job->node_allocs[0]) : SHARING_NONE;
    if (sharing && sharing != SHARING_PART)
        return;
    for (size_t i = 0; i < part->n_gpus; i++) {
        size_t gpu = part->gpus ? part->gpus[i] : i; /* the batch step only counts them */
        if (i < part->n_slices)
            totals->gpu_parts += (double)part->slices[i] / WHOLE_GPU;
        else if (!sharing)
            totals->gpus++;
        else if (node_alloc && gpu < node_alloc->n_gpus)
            totals->gpu_parts += (double)gpu_billionths(node_alloc, node_alloc->gpus[gpu]) / WHOLE_GPU;
    }
}

struct totals row_totals(const struct job_row *row)
{
    const Job *job = row->job;
    const Step *step = row->step;
    if (!step)
        return job_totals(job);

    struct totals totals = {.nodes = (uint32_t)step->n_node_allocs, .tasks = step->tasks};
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        const StepAlloc *alloc = step->node_allocs[i];
        const NodeAlloc *of_job = node_of_step(job, alloc);
        totals.cpus += alloc->cpus;
        count_step_gpus(&totals, job, of_job, alloc);
        totals.mem_mb += alloc->mem_mb || !of_job ? alloc->mem_mb : of_job->mem_mb; /* all of which it may use */
    }
    return totals;
}

WRITER(write_total)
{
    struct totals totals = row_totals(ROW);
    buf_number(out, AT(&totals, uint32_t));
}

static void write_step_part(struct buf *out, const Step *step)
{
    if (step) {
        buf_puts(out, ".");
        step_format_id(out, step->id);
    }
}

WRITER(write_id)
{
    if (ROW->tasks)
        buf_printf(out, "%u_[%s]", ROW->job->array_id, ROW->tasks);
    else
        job_format_id(out, ROW->job);
    write_step_part(out, ROW->step);
}

WRITER(write_raw_id)
{
    buf_number(out, ROW->job->id);
    write_step_part(out, ROW->step);
}

WRITER(write_live_id)
{
    if (ROW->step && ROW->job->het_id)
        write_raw_id(out, field, context);
    else
        write_id(out, field, context);
}

WRITER(write_het_id)
{
    if (ROW->job->het_id)
        buf_number(out, ROW->job->het_id);
}

WRITER(write_het_offset)
{
    if (ROW->job->het_id)
        buf_number(out, ROW->job->id - ROW->job->het_id);
}

void format_het_ids(struct buf *out, const Job *job)
{
    if (job->het_id)
        buf_printf(out, "%u-%u", job->het_id, job->het_id + job->het_size - 1);
}

WRITER(write_het_ids)
{
    format_het_ids(out, ROW->job);
}

WRITER(write_array_id)
{
    buf_number(out, ROW->job->array_id ? ROW->job->array_id : ROW->job->id);
}

WRITER(write_array_task)
{
    if (ROW->tasks)
        buf_puts(out, ROW->tasks);
    else if (ROW->job->array_id)
        buf_number(out, ROW->job->array_task);
}

WRITER(write_name)
{
    buf_puts_printable(out, ROW->step ? ROW->step->name : ROW->spec->name);
}

WRITER(write_partition)
{
    buf_puts_printable(out, job_partition(ROW->job, ROW->spec));
}

WRITER(write_cluster)
{
    buf_puts_printable(out, ROW->view->cluster);
}

WRITER(write_state)
{
    buf_puts(out, state_name(ROW->step ? ROW->step->state : job_shown_state(ROW->job)));
}

WRITER(write_state_code)
{
    buf_puts(out, state_code(ROW->step ? ROW->step->state : job_shown_state(ROW->job)));
}

WRITER(write_reason)
{
    Job shown = *ROW->job;
    if (job_is_active(&shown) && shown.reason == REASON__None) /* a hold waits for it to be requeued */
        shown.reason = shown.hold;
    buf_puts(out, job_reason_name(&shown));
    buf_puts(out, *ROW->job->reason_detail ? ", " : "");
    buf_puts_printable(out, ROW->job->reason_detail);
}

WRITER(write_failure)
{
    buf_puts_printable(out, ROW->step ? "" : text_or(ROW->job->failure, ROW->job->restart_cause));
}

WRITER(write_dependency)
{
    for (size_t i = 0; i < ROW->job->n_conditions; i++) {
        const Condition *condition = ROW->job->conditions[i];
        if (i)
            buf_puts(out, ROW->job->any_condition ? "?" : ",");
        buf_puts(out, record_enum_name(&condition__kind__descriptor, (int)condition->kind));
        if (*condition->label)
            buf_printf(out, ":%s", condition->label);
        else if (condition->job_id)
            buf_printf(out, ":%u%s", condition->job_id, condition->whole_array ? "_*" : "");
        if (condition->delay_min)
            buf_printf(out, "+%u", condition->delay_min);
        buf_puts(out, condition->failed ? "(failed)" : "(unfulfilled)");
    }
}

WRITER(write_nodes)
{
    SCOPED(words, names);
    if (ROW->step)
        step_node_names(ROW->step, &names);
    else
        job_node_names(ROW->job, &names);
    hostlist_fold(out, names.items, names.count, FOLD_FOR_PEOPLE);
}

WRITER(write_batch_host)
{
    buf_puts(out, ROW->job->n_node_allocs ? ROW->job->node_allocs[0]->node : "");
}

WRITER(write_expected_nodes)
{
    hostlist_fold(out, (const char *const *)ROW->job->expected_nodes, ROW->job->n_expected_nodes, FOLD_FOR_PEOPLE);
}

/* A job that has gone back to the queue may have to wait longer than it asked to. */
static int64_t begin_time(const struct job_row *row)
{
    return MAX(row->spec->begin_time, row->job->not_before);
}

int64_t row_start_time(const struct job_row *row)
{
    const Job *job = row->job;
    if (row->step)
        return row->step->start_time;
    if (job->start_time)
        return job->start_time;
    if (job->reason == REASON__BeginTime && !job->end_time)
        return begin_time(row);
    return job->expected_start;
}

WRITER(write_start)
{
    format_date(out, row_start_time(ROW), "");
}

WRITER(write_end)
{
    format_date(out, ROW->step ? ROW->step->end_time : job_end_time(ROW->job), "");
}

int64_t row_expected_end(const struct job_row *row)
{
    const Job *job = row->job;
    if (row->step)
        return row->step->end_time;
    if (job->state == JOB_STATE__PENDING && !job->start_time && row_start_time(row) && job->time_limit_min != UNLIMITED)
        return row_start_time(row) + (int64_t)job->time_limit_min * 60;
    return job_end_time(job);
}

WRITER(write_expected_end)
{
    format_date(out, row_expected_end(ROW), "");
}

int64_t row_eligible_time(const struct job_row *row)
{
    return row->job->reason == REASON__BeginTime ? begin_time(row) : row->job->eligible_time;
}

WRITER(write_eligible)
{
    format_date(out, row_eligible_time(ROW), "");
}

int64_t row_wait_end(const struct job_row *row)
{
    const Job *job = row->job;
    if (job->start_time)
        return job->start_time;
    return job->end_time ? job->end_time : row->view->now;
}

int64_t row_queued_s(const struct job_row *row)
{
    return row->job->eligible_time ? MAX(0, row_wait_end(row) - row->job->eligible_time) : 0;
}

/* A job that is to run again must not look finished to a workflow tool that polls in between. */
JobState row_recorded_state(const struct job_row *row)
{
    const Job *job = row->job;
    JobState state;
    if (row->step)
        state = row->step->state;
    else if (job->requeue_next)
        state = JOB_STATE__REQUEUED;
    else
        state = job->state;
    return state == JOB_STATE__RUNNING && job->state == JOB_STATE__SUSPENDED ? job->state : state;
}

/* A job that was stopped has its script's signal on the batch step. */
bool row_has_exit_code(const struct job_row *row)
{
    JobState state = row->job->state;
    return row->step || state == JOB_STATE__FAILED || state == JOB_STATE__COMPLETED ||
           state == JOB_STATE__OUT_OF_MEMORY;
}

bool row_has_memory_per_node(const struct job_row *row)
{
    return row->job->mem_basis == MEMORY_BASIS__PER_NODE || row->job->mem_basis == MEMORY_BASIS__UNSET;
}

int64_t row_elapsed_s(const struct job_row *row)
{
    const Step *step = row->step;
    if (!step || step->id == STEP_BATCH)
        return job_elapsed_s(row->job, row->view->now);
    return MAX(0, (step->end_time ? step->end_time : row->view->now) - step->start_time);
}

uint32_t row_time_limit(const struct job_row *row)
{
    if (!row->step)
        return row->job->time_limit_min;
    if (row->step->time_limit_min)
        return row->step->time_limit_min;
    return UNLIMITED;
}

WRITER(write_time_min)
{
    if (ROW->spec->time_min_min)
        format_minutes(out, ROW->spec->time_min_min, SPAN_FULL);
}

static void write_status(struct buf *out, uint32_t status)
{
    if (WIFSIGNALED(status))
        buf_printf(out, "0:%d", WTERMSIG(status));
    else
        buf_printf(out, "%d:0", WEXITSTATUS(status));
}

WRITER(write_exit_code)
{
    if ((ROW->step ? ROW->step->state : ROW->job->state) == JOB_STATE__OUT_OF_MEMORY)
        buf_puts(out, "0:125"); /* Slurm's mark for it */
    else
        write_status(out, ROW->step ? ROW->step->status : ROW->job->status);
}

WRITER(write_derived_exit_code)
{
    write_status(out, ROW->job->derived_status);
}

WRITER(write_nice)
{
    buf_printf(out, "%d", ROW->spec->nice);
}

WRITER(write_requeue)
{
    buf_number(out, ROW->spec->requeue == CHOICE__YES);
}

WRITER(write_batch_flag)
{
    buf_number(out, ROW->spec->kind == JOB_KIND__BATCH);
}

WRITER(write_sharing)
{
    buf_puts(out, job_oversubscribe_name(ROW->job, ROW->spec));
}

WRITER(write_exclusive)
{
    buf_puts(out, job_exclusive_name(ROW->job, ROW->spec));
}

const char *row_qos(const struct job_row *row)
{
    bool has_choice = row->job->state == JOB_STATE__PENDING && *row->spec->qos_choices;
    return has_choice ? row->spec->qos_choices : text_or(row->spec->qos, "normal");
}

WRITER(write_qos)
{
    buf_puts_printable(out, row_qos(ROW));
}

WRITER(write_specialized)
{
    if (ROW->spec->specialized_case == JOB_SPEC__SPECIALIZED_THREAD_SPEC)
        buf_printf(out, "%u Threads", ROW->spec->thread_spec);
    else if (ROW->spec->specialized_case)
        buf_number(out, ROW->spec->core_spec);
}

uint64_t row_least_cpus(const struct job_row *row)
{
    const JobSpec *spec = row->spec;
    return MAX(spec->min_cpus, (uint64_t)MAX(spec->cpus_per_task, 1) * MAX(spec->ntasks_per_node, 1));
}

WRITER(write_least_cpus)
{
    buf_number(out, row_least_cpus(ROW));
}

void row_write_size(struct buf *out, const struct job_row *row, uint64_t mb)
{
    if (row->view->unit && mb)
        format_kilobytes_as(out, mb << 10, row->view->unit);
    else if (mb)
        format_megabytes(out, mb);
    else
        buf_puts(out, "0");
}

WRITER(write_least_memory)
{
    row_write_size(out, ROW, ROW->job->mem_mb);
}

WRITER(write_least_disk)
{
    row_write_size(out, ROW, ROW->spec->tmp_mb);
}

static void write_path(struct buf *out, const struct job_row *row, const char *pattern)
{
    SCOPED(arena, arena);
    SCOPED(buf, name);
    struct pattern_values values = {
        .job = row->job,
        .spec = row->spec,
        .step = STEP_BATCH,
        .node = row->job->n_node_allocs ? row->job->node_allocs[0]->node : NULL,
        .node_index = 0,
        .rank = 0,
    };
    if (row->spec->kind != JOB_KIND__BATCH)
        return;
    pattern_expand(&name, pattern, &values);
    buf_puts_printable(out, path_join(&arena, row->spec->work_dir, buf_text(&name)));
}

WRITER(write_stdin)
{
    write_path(out, ROW, text_or(ROW->spec->input, "/dev/null"));
}

WRITER(write_stdout)
{
    write_path(out, ROW, pattern_of_batch_output(ROW->job, ROW->spec));
}

WRITER(write_stderr)
{
    if (*ROW->spec->error)
        write_path(out, ROW, ROW->spec->error);
}

static void write_asked_path(struct buf *out, const struct job_row *row, const char *given, const char *otherwise)
{
    SCOPED(arena, arena);
    if (row->step || row->spec->kind != JOB_KIND__BATCH || (!*given && !*otherwise))
        return;
    if (row->view->expands_patterns)
        write_path(out, row, text_or(given, otherwise));
    else
        buf_puts_printable(out, *given ? path_join(&arena, row->spec->work_dir, given) : otherwise);
}

WRITER(write_asked_stdin)
{
    write_asked_path(out, ROW, ROW->spec->input, "/dev/null");
}

WRITER(write_asked_stdout)
{
    write_asked_path(out, ROW, ROW->spec->output, pattern_of_batch_output(ROW->job, ROW->spec));
}

WRITER(write_asked_stderr)
{
    write_asked_path(out, ROW, ROW->spec->error, "");
}

WRITER(write_held_licenses)
{
    if (ROW->job->n_node_allocs)
        buf_puts_printable(out, ROW->spec->licenses);
}
