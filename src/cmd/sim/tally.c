#include "cmd/sim/tally.h"

/* Of one node. Slices are billionths of a GPU. */
struct free_gpus {
    uint64_t slices;
    uint32_t whole;
    bool is_starved; /* the node has no CPU or memory for them */
};

struct run_tally {
    struct sim_run *run;
    const struct sched *sched;
    /* For each node. */
    bool *is_counted;
    struct free_gpus *free_gpus;
    uint64_t fed_slices[NODE_MAX_GPUS + 1]; /* by how many whole GPUs their node has free */
    uint64_t wanting[NODE_MAX_GPUS + 1];    /* jobs that wait, by the GPUs that they need on a node */
    uint64_t wanting_parts;
    uint64_t starved_slices, waiting, busy_slices, busy_cpus;
    int64_t now_s; /* -1 before the first job */
};

void tally_free(struct run_tally *tally)
{
    free(tally->is_counted);
    free(tally->free_gpus);
    free(tally);
}

static uint64_t *sum_for(struct run_tally *tally, const struct free_gpus *gpus)
{
    return gpus->is_starved ? &tally->starved_slices : &tally->fed_slices[gpus->whole];
}

static void look_at(struct run_tally *tally, uint32_t index)
{
    const struct node *node = &tally->run->cluster->nodes.items[index];
    const struct pool *free = sched_free_on(tally->sched, index);
    struct free_gpus *gpus = &tally->free_gpus[index];
    bool is_starved = free->cpu_count < node->cpus_per_core ||
                      free->mem_mb < node_usable_mem_mb(node) / node_usable_cpus(node) || !free->mem_mb;
    *sum_for(tally, gpus) -= gpus->slices;
    *gpus = (struct free_gpus){
        .slices = pool_free_slices(free), .whole = count_bits(pool_whole_gpus(free, node)), .is_starved = is_starved};
    *sum_for(tally, gpus) += gpus->slices;
}

static void count_partition(struct run_tally *tally, const struct partition *partition)
{
    struct sim_run *run = tally->run;
    for (const uint32_t *node = partition->nodes; node < partition->nodes + partition->node_count; node++) {
        if (tally->is_counted[*node] || !sched_is_usable(tally->sched, *node))
            continue;
        tally->is_counted[*node] = true;
        run->nodes++;
        run->gpus += run->cluster->nodes.items[*node].gpu_count;
        run->cpus += node_usable_cpus(&run->cluster->nodes.items[*node]);
        look_at(tally, *node);
    }
}

struct run_tally *tally_new(struct sim_run *run, const struct sched *sched)
{
    size_t count = run->cluster->nodes.count;
    struct run_tally *tally = xcalloc(1, sizeof(*tally));
    tally->run = run;
    tally->sched = sched;
    tally->is_counted = xcalloc(count, sizeof(bool));
    tally->free_gpus = xcalloc(count, sizeof(*tally->free_gpus));
    tally->now_s = -1;
    run->sample_s = 1;
    bool *is_used = ARENA_NEW(&run->arena, bool, run->cluster->partitions.count);
    VEC_EACH (job, &run->trace->jobs)
        is_used[run_partition_of(run, job) - run->cluster->partitions.items] = true;
    for (size_t i = 0; i < run->cluster->partitions.count; i++)
        if (is_used[i])
            count_partition(tally, &run->cluster->partitions.items[i]);
    return tally;
}

static void add_sample(struct sample *sum, struct sample more, double times)
{
    sum->gpu_s += more.gpu_s * times;
    sum->cpu_s += more.cpu_s * times;
    sum->waiting_s += more.waiting_s * times;
}

/* How long the replay will be is not known, so the samples are merged in pairs whenever they run out. */
static void sample_until(struct run_tally *tally, int64_t now_s)
{
    struct sim_run *run = tally->run;
    struct sample rate = {.gpu_s = (double)tally->busy_slices / WHOLE_GPU,
                          .cpu_s = (double)tally->busy_cpus,
                          .waiting_s = (double)tally->waiting};
    for (; now_s - run->first_s > run->sample_s * MAX_SAMPLES; run->sample_s *= 2) {
        for (size_t i = 1; i < MAX_SAMPLES; i++) {
            add_sample(&run->samples[i / 2], run->samples[i], 1);
            run->samples[i] = (struct sample){0};
        }
    }
    add_sample(&run->total, rate, (double)(now_s - tally->now_s));
    for (int64_t from = tally->now_s - run->first_s, to; from < now_s - run->first_s; from = to) {
        to = MIN(now_s - run->first_s, (from / run->sample_s + 1) * run->sample_s);
        add_sample(&run->samples[from / run->sample_s], rate, (double)(to - from));
    }
}

static void count_idle(const struct run_tally *tally, double seconds)
{
    static const enum idleness causes[] = {[HINDERED_BY_ROOM] = IDLE_UNSUITED,
                                           [HINDERED_BY_LIMITS] = IDLE_LIMITS,
                                           [HINDERED_BY_PLAN] = IDLE_PLANNED,
                                           [HINDERED_BY_LINKS] = IDLE_LINKS};
    double *idle = tally->run->idle_gpu_s;
    uint32_t least = tally->wanting_parts ? 0 : 1;
    while (least && least <= NODE_MAX_GPUS && !tally->wanting[least])
        least++;
    bool is_wanted = least <= NODE_MAX_GPUS;
    idle[is_wanted ? IDLE_STARVED : IDLE_UNWANTED] += (double)tally->starved_slices / WHOLE_GPU * seconds;
    for (uint32_t gpus = 0; gpus <= NODE_MAX_GPUS; gpus++) {
        if (!tally->fed_slices[gpus])
            continue;
        enum idleness cause = causes[sched_hindrance(tally->sched)];
        if (!is_wanted)
            cause = IDLE_UNWANTED;
        else if (gpus < least || (!gpus && cause == IDLE_UNSUITED))
            cause = IDLE_SCATTERED;
        idle[cause] += (double)tally->fed_slices[gpus] / WHOLE_GPU * seconds;
    }
}

void tally_pass_time(struct run_tally *tally, int64_t now_s)
{
    if (tally->now_s < 0)
        tally->run->first_s = tally->run->last_s = tally->now_s = now_s;
    if (now_s <= tally->now_s)
        return;
    count_idle(tally, (double)(now_s - tally->now_s));
    sample_until(tally, now_s);
    tally->run->last_s = tally->now_s = now_s;
}

void tally_waiting(struct run_tally *tally, const struct shape *shape, int change)
{
    const struct request *request = shape_request(shape);
    struct portion least = least_portion(request);
    tally->waiting += (uint64_t)change;
    tally->wanting_parts += request->slices.sharing ? (uint64_t)change : 0;
    tally->wanting[MIN(request_gpus_on_node(request, least.tasks) + least.job_gpus, NODE_MAX_GPUS)] += (uint64_t)change;
}

void tally_running(struct run_tally *tally, const struct placement *placement, int change)
{
    VEC_EACH (part, placement) {
        tally->busy_slices += (uint64_t)(change * (int64_t)pool_held_slices(&part->pool));
        tally->busy_cpus += (uint64_t)(change * (int64_t)part->pool.cpu_count);
        look_at(tally, part->node);
    }
}
