#include "lib/sched/shape/job_mix.h"

#include <assert.h>

/* Many jobs make do with less than the mean. Holding out for all of it spreads small jobs over nodes that large ones
 * need. */
#define SHARE_OF_MEAN 0.8
/* For each GPU job, so that the last 4,000 or so make up half. */
#define DECAY 0.99983

struct sums {
    double gpus, cpus, mem_mb;
    struct gpu_appetite appetite;
};

struct job_mix {
    const struct cluster *cluster;
    struct sums all;
    struct sums *partitions;
};

struct job_mix *job_mix_new(const struct cluster *cluster)
{
    struct job_mix *mix = xcalloc(1, sizeof(*mix));
    mix->cluster = cluster;
    mix->partitions = xcalloc(cluster->partitions.count, sizeof(*mix->partitions));
    return mix;
}

void job_mix_free(struct job_mix *mix)
{
    free(mix->partitions);
    free(mix);
}

static struct sums *sums_of(const struct job_mix *mix, const struct partition *partition)
{
    size_t index = (size_t)(partition - mix->cluster->partitions.items);
    assert(index < mix->cluster->partitions.count);
    return &mix->partitions[index];
}

const struct gpu_appetite *job_mix_appetite(const struct job_mix *mix, const struct partition *partition)
{
    return &sums_of(mix, partition)->appetite;
}

static void add_job(struct sums *sums, const struct footprint *job)
{
    sums->gpus = sums->gpus * DECAY + job->gpus;
    sums->cpus = sums->cpus * DECAY + (double)job->cpus;
    sums->mem_mb = sums->mem_mb * DECAY + (double)job->mem_mb;
    sums->appetite = (struct gpu_appetite){
        .cpus = SHARE_OF_MEAN * sums->cpus / sums->gpus,
        .mem_mb = SHARE_OF_MEAN * sums->mem_mb / sums->gpus,
    };
}

void job_mix_add(struct job_mix *mix, const struct partition *partition, const struct footprint *job)
{
    if (job->gpus <= 0)
        return;
    add_job(sums_of(mix, partition), job);
    add_job(&mix->all, job);
    for (size_t i = 0; i < mix->cluster->partitions.count; i++)
        if (mix->partitions[i].gpus <= 0)
            mix->partitions[i].appetite = mix->all.appetite;
}
