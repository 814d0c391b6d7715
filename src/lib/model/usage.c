#include "lib/model/usage.h"

#include "lib/base/util.h"

static void add_processes(Usage *total, const Usage *part)
{
    total->user_us += part->user_us;
    total->system_us += part->system_us;
    total->max_rss_kb = MAX(total->max_rss_kb, part->max_rss_kb);
    total->max_read_kb = MAX(total->max_read_kb, part->max_read_kb);
    total->max_written_kb = MAX(total->max_written_kb, part->max_written_kb);
    total->max_faults = MAX(total->max_faults, part->max_faults);
    total->read_kb += part->read_kb;
    total->written_kb += part->written_kb;
    total->faults += part->faults;
    if (part->least_case && (!total->least_case || part->least_cpu_us < total->least_cpu_us)) {
        total->least_case = part->least_case;
        total->least_cpu_us = part->least_cpu_us;
    }
}

void usage_add(Usage *total, const Usage *part)
{
    if (!part)
        return;
    add_processes(total, part);
    total->total_rss_kb += part->total_rss_kb;
    total->timed_gpus += part->timed_gpus;
    total->gpu_percent += part->gpu_percent;
    total->max_gpu_percent = MAX(total->max_gpu_percent, part->max_gpu_percent);
    total->sized_gpus += part->sized_gpus;
    total->gpu_mb += part->gpu_mb;
    total->max_gpu_mb = MAX(total->max_gpu_mb, part->max_gpu_mb);
    total->metered_gpus += part->metered_gpus;
    total->gpu_energy_mj += part->gpu_energy_mj;
}

uint32_t gpu_use_mean(const GpuUse *use)
{
    return (uint32_t)((use->percent_ms + use->timed_ms / 2) / use->timed_ms);
}

void usage_add_gpu(Usage *total, const GpuUse *use)
{
    Usage part = USAGE__INIT;
    if (!use)
        return;
    part.timed_gpus = use->timed_ms > 0;
    part.gpu_percent = part.max_gpu_percent = use->timed_ms ? gpu_use_mean(use) : 0;
    part.sized_gpus = use->sized;
    part.gpu_mb = part.max_gpu_mb = use->max_mb;
    part.metered_gpus = use->metered;
    part.gpu_energy_mj = use->energy_mj;
    usage_add(total, &part);
}

/* Steps mostly run one after another, so their memory is not summed. */
void usage_of_job(Usage *total, const JobInfo *info)
{
    usage__init(total);
    for (size_t i = 0; i <= info->n_steps; i++) {
        const Usage *part = i < info->n_steps ? info->steps[i]->usage : info->job->batch_usage;
        if (!part)
            continue;
        add_processes(total, part);
        total->total_rss_kb = MAX(total->total_rss_kb, MAX(part->total_rss_kb, part->max_rss_kb));
    }
    for (size_t i = 0; i < info->job->n_node_allocs; i++)
        for (size_t j = 0; j < info->job->node_allocs[i]->n_gpus; j++)
            usage_add_gpu(total, info->job->node_allocs[i]->gpus[j]->use);
}
