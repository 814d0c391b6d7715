#include "lib/format/jobs/efficiency.h"

#include <inttypes.h>

#include "lib/format/jobs/job_values.h"
#include "lib/model/gpu_parts.h"

static void write_size(struct buf *out, uint64_t kb)
{
    double amount = (double)kb / 1024;
    const char *unit = "MGTP";
    for (; amount >= 1024 && unit[1]; unit++)
        amount /= 1024;
    buf_printf(out, "%.2f %cB", amount, *unit);
}

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static void write_heading(struct buf *out, const struct job_row *row)
{
    const Job *job = row->job;
    struct totals totals = row_totals(row);
    buf_printf(out, "Job ID: %u\n", job->id);
    if (job->array_id)
        buf_printf(out, "Array Job ID: %u_%u\n", job->array_id, job->array_task);
    buf_printf(out, "Cluster: %s\nUser/Group: ", row->view->cluster);
    buf_puts_printable(out, row->spec->user);
    buf_puts(out, "/");
    buf_puts_printable(out, row->spec->group);
    buf_printf(out, "\nState: %s", state_name(job->state));
    if (job_has_ended(job))
        buf_printf(out, " (exit code %u)", job->status >> 8 & 0xff);
    if (totals.cpus == 1)
        buf_puts(out, "\nCores: 1\n");
    else
        buf_printf(out, "\nNodes: %u\nCores per node: %u\n", totals.nodes, totals.cpus / MAX(totals.nodes, 1));
}

static void write_processes(struct buf *out, const struct job_row *row)
{
    struct totals totals = row_totals(row);
    int64_t elapsed = row_elapsed_s(row);
    int64_t core_s = elapsed * totals.cpus;
    uint64_t used_s = (row->usage->user_us + row->usage->system_us) / 1000000;
    buf_puts(out, "CPU Utilized: ");
    format_seconds(out, (int64_t)used_s, SPAN_FULL);
    buf_printf(out, "\nCPU Efficiency: %.2f%% of ", percent((double)used_s, (double)core_s));
    format_seconds(out, core_s, SPAN_FULL);
    buf_puts(out, " core-walltime\nJob Wall-clock time: ");
    format_seconds(out, elapsed, SPAN_FULL);
    buf_puts(out, "\nMemory Utilized: ");
    write_size(out, row->usage->total_rss_kb);
    buf_printf(out, "\nMemory Efficiency: %.2f%% of ",
               percent((double)row->usage->total_rss_kb, (double)totals.mem_mb * 1024));
    write_size(out, totals.mem_mb * 1024);
    buf_puts(out, "\n");
}

static void write_settings(struct buf *out, const GpuUse *use)
{
    if (use->core_mhz)
        buf_printf(out, ", core set to %u MHz", use->core_mhz);
    if (use->memory_mhz)
        buf_printf(out, ", memory set to %u MHz", use->memory_mhz);
    if (use->power_w)
        buf_printf(out, ", power limited to %u W", use->power_w);
    for (size_t i = 0; i < use->n_xids; i++)
        buf_printf(out, ", Xid %u", use->xids[i]);
}

static void write_part(struct buf *out, const NodeAlloc *node_alloc, const Gpu *gpu)
{
    format_gpu_count(out, (double)gpu_billionths(node_alloc, gpu) / WHOLE_GPU);
    buf_puts(out, " of it");
    if (gpu->part_mb) {
        buf_puts(out, " (");
        write_size(out, gpu->part_mb * 1024);
        buf_puts(out, ")");
    }
    buf_puts(out, ", ");
}

static void write_gpu(struct buf *out, const NodeAlloc *node_alloc, const Gpu *gpu)
{
    const GpuUse *use = gpu->use ? gpu->use : &(GpuUse)GPU_USE__INIT;
    buf_printf(out, "GPU %s:%u: ", node_alloc->node, gpu->index);
    if (gpu->slices)
        write_part(out, node_alloc, gpu);
    if (use->timed_ms)
        buf_printf(out, "%u%% busy", gpu_use_mean(use));
    else
        buf_puts(out, "not measured");
    if (use->idle_ms >= 1000) {
        buf_puts(out, ", idle for ");
        format_seconds(out, (int64_t)(use->idle_ms / 1000), SPAN_FULL);
    }
    if (use->sized) {
        buf_puts(out, ", peak memory ");
        write_size(out, use->max_mb * 1024);
    }
    write_settings(out, use);
    buf_puts(out, "\n");
}

/* Over the GPUs that were measured. */
static void write_gpu_totals(struct buf *out, const Usage *usage, uint64_t all_mb)
{
    if (usage->timed_gpus)
        buf_printf(out, "GPU Efficiency: %.2f%%\n", (double)usage->gpu_percent / usage->timed_gpus);
    else
        buf_puts(out, "GPU Efficiency: not measured\n");
    buf_puts(out, usage->sized_gpus ? "GPU Memory Utilized: " : "GPU Memory Utilized: not measured");
    if (usage->sized_gpus)
        write_size(out, usage->gpu_mb * 1024);
    if (usage->sized_gpus && all_mb) {
        buf_printf(out, "\nGPU Memory Efficiency: %.2f%% of ", percent((double)usage->gpu_mb, (double)all_mb));
        write_size(out, all_mb * 1024);
    }
    if (usage->metered_gpus)
        buf_printf(out, "\nGPU Energy: %.2f Wh\n", (double)usage->gpu_energy_mj / 3600000);
    else
        buf_puts(out, "\nGPU Energy: not measured\n");
}

static void write_gpus(struct buf *out, const struct job_row *row)
{
    SCOPED(buf, lines);
    double count = 0;
    uint64_t all_mb = 0;
    for (NodeAlloc **node_alloc = row->job->node_allocs; node_alloc < row->job->node_allocs + row->job->n_node_allocs;
         node_alloc++) {
        for (Gpu **gpu = (*node_alloc)->gpus; gpu && gpu < (*node_alloc)->gpus + (*node_alloc)->n_gpus; gpu++) {
            count += (double)gpu_billionths(*node_alloc, *gpu) / WHOLE_GPU;
            if ((*gpu)->use && (*gpu)->use->sized)
                all_mb += (*gpu)->slices ? (*gpu)->part_mb : (*gpu)->mem_mb;
            write_gpu(&lines, *node_alloc, *gpu);
        }
    }
    if (!lines.size)
        return;
    buf_puts(out, "GPUs: ");
    format_gpu_count(out, count);
    buf_puts(out, "\n");
    write_gpu_totals(out, row->usage, all_mb);
    buf_puts(out, buf_text(&lines));
}

void format_efficiency(struct buf *out, const struct job_row *row)
{
    write_heading(out, row);
    if (!row->job->n_node_allocs) {
        buf_printf(out, "Efficiency not available for jobs in the %s state.\n", state_name(row->job->state));
        return;
    }
    write_processes(out, row);
    write_gpus(out, row);
    if (job_is_active(row->job))
        buf_puts(out, "WARNING: Efficiency statistics may be misleading for RUNNING jobs.\n");
}
