#include "lib/format/jobs/job_usage.h"

#include <inttypes.h>

#include "lib/format/jobs/job_values.h"

const Usage *row_usage(const struct job_row *row)
{
    static const Usage none = USAGE__INIT;
    const Usage *usage = row->step ? row->step->usage : row->usage;
    return usage ? usage : &none;
}

static void write_kilobytes(struct buf *out, const struct job_row *row, uint64_t kb)
{
    format_kilobytes_as(out, kb, (char)(row->view->unit && !row->view->raw_sizes ? row->view->unit : 'K'));
}

static bool is_measured_step(const struct job_row *row)
{
    return row->step && row->step->usage;
}

/* A step that ends between two samples has only its largest process to go by. */
static uint64_t total_rss_kb(const Usage *usage)
{
    return MAX(usage->total_rss_kb, usage->max_rss_kb);
}

static uint64_t cpu_s(const Usage *usage)
{
    return (usage->user_us + usage->system_us) / 1000000;
}

WRITER(write_peak_memory)
{
    if (is_measured_step(ROW))
        write_kilobytes(out, ROW, ROW->step->usage->max_rss_kb);
}

WRITER(write_mean_memory)
{
    if (is_measured_step(ROW))
        write_kilobytes(out, ROW, total_rss_kb(ROW->step->usage) / MAX(ROW->step->tasks, 1));
}

WRITER(write_mean_cpu)
{
    if (is_measured_step(ROW))
        format_seconds(out, (int64_t)(cpu_s(ROW->step->usage) / MAX(ROW->step->tasks, 1)), SPAN_FULL);
}

static uint64_t joules(const Usage *usage)
{
    return (usage->gpu_energy_mj + 500) / 1000;
}

WRITER(write_raw_energy)
{
    if (row_usage(ROW)->metered_gpus)
        buf_number(out, joules(row_usage(ROW)));
}

WRITER(write_energy)
{
    double amount = (double)joules(row_usage(ROW));
    const char *unit = " KMGTP";
    for (; amount >= 1000 && unit[1] && !ROW->view->raw_sizes; unit++)
        amount /= 1000;
    if (*unit == ' ')
        write_raw_energy(out, field, context);
    else
        buf_printf(out, "%.2f%c", amount, *unit);
}

static void add_tres(struct buf *out, size_t start, const char *name)
{
    buf_printf(out, "%s%s=", out->size > start ? "," : "", name);
}

/* As in Slurm, a mean is over the tasks, and a job's own row has no CPU time or memory. The most is of one GPU. */
WRITER(write_tres_usage)
{
    const Usage *usage = row_usage(ROW);
    bool most = field->offset == USAGE_MAX;
    uint64_t parts = field->offset == USAGE_MEAN ? MAX(row_totals(ROW).tasks, 1) : 1;
    size_t start = out->size;
    if (field->offset == USAGE_MIN && row_totals(ROW).tasks != 1) /* the least of several tasks is not kept */
        return;
    if (is_measured_step(ROW) && (!most || ROW->step->tasks == 1)) {
        add_tres(out, start, "cpu");
        format_seconds(out, (int64_t)(cpu_s(usage) / parts), SPAN_FULL);
    }
    if (usage->metered_gpus && (!most || usage->metered_gpus == 1)) {
        add_tres(out, start, "energy");
        buf_number(out, joules(usage) / parts);
    }
    if (usage->sized_gpus) {
        add_tres(out, start, "gres/gpumem");
        buf_printf(out, "%" PRIu64 "M", most ? usage->max_gpu_mb : usage->gpu_mb / parts);
    }
    if (usage->timed_gpus) {
        add_tres(out, start, "gres/gpuutil");
        buf_number(out, most ? usage->max_gpu_percent : usage->gpu_percent / parts);
    }
    if (is_measured_step(ROW)) {
        add_tres(out, start, "mem");
        write_kilobytes(out, ROW, most ? usage->max_rss_kb : total_rss_kb(usage) / parts);
    }
}

static uint64_t counted(const Usage *usage, const struct field *field)
{
    return *(const uint64_t *)((const char *)usage + field->offset);
}

/* Steps that were recorded before these were measured have no least CPU time either. */
static bool has_counts(const struct job_row *row)
{
    return is_measured_step(row) && row->step->usage->least_case;
}

static void write_counted(struct buf *out, const struct field *field, const struct job_row *row, uint32_t tasks)
{
    bool is_size = field->offset != offsetof(Usage, faults) && field->offset != offsetof(Usage, max_faults);
    if (has_counts(row) && is_size)
        write_kilobytes(out, row, counted(row->step->usage, field) / MAX(tasks, 1));
    else if (has_counts(row))
        buf_number(out, counted(row->step->usage, field) / MAX(tasks, 1));
}

WRITER(write_most_counted)
{
    write_counted(out, field, ROW, 1);
}

WRITER(write_mean_counted)
{
    write_counted(out, field, ROW, ROW->step ? ROW->step->tasks : 1);
}

WRITER(write_least_cpu)
{
    if (has_counts(ROW))
        format_seconds(out, (int64_t)(ROW->step->usage->least_cpu_us / 1000000), SPAN_FULL);
}

WRITER(write_only_node)
{
    if (is_measured_step(ROW) && ROW->step->n_node_allocs == 1)
        buf_puts_printable(out, ROW->step->node_allocs[0]->node);
}

WRITER(write_only_task)
{
    if (is_measured_step(ROW) && ROW->step->tasks == 1)
        buf_puts(out, "0");
}

WRITER(write_tres_output)
{
    if (!has_counts(ROW) || (field->offset == USAGE_MIN && ROW->step->tasks != 1))
        return;
    const Usage *usage = ROW->step->usage;
    uint64_t kb = field->offset == USAGE_MAX ? usage->max_written_kb : usage->written_kb;
    buf_printf(out, "fs/disk=%" PRIu64, kb * 1024 / (field->offset == USAGE_MEAN ? MAX(ROW->step->tasks, 1) : 1));
}

static void write_place(struct buf *out, const struct field *field, const struct job_row *row, const char *resources)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, place);
    size_t start = out->size;
    if (field->offset == PLACE_NODE)
        write_only_node(&place, field, row);
    else
        write_only_task(&place, field, row);
    text_split(&arena, place.size ? resources : "", ",", &names);
    VEC_EACH (name, &names) {
        add_tres(out, start, *name);
        buf_puts(out, place.data);
    }
}

WRITER(write_tres_place)
{
    write_place(out, field, ROW, "cpu,mem");
}

WRITER(write_output_place)
{
    write_place(out, field, ROW, "fs/disk");
}
