/* Random workloads against the scheduler core, checking what must hold whatever it chooses. */
#include "lib/conf/conf.h"
#include "lib/model/gres.h"
#include "lib/sched/sched.h"
#include "support.h"

enum { JOBS = 150, SEEDS = 40, NODES = 5 };

struct trial_job {
    struct sched_job sched;
    struct shape *shape;
    JobSpec spec;
};

static struct cluster *load(const char *select)
{
    SCOPED(problems, problems);
    SCOPED(arena, arena);
    write_text(
        "slurm.conf",
        arena_printf(&arena,
                     "SelectTypeParameters=%s\nGresTypes=gpu\n"
                     "NodeName=a[1-3] Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000 Gres=gpu:x:4\n"
                     "NodeName=b[1-2] Sockets=1 CoresPerSocket=6 RealMemory=8000 Gres=gpu:x:1,gpu:y:2\n"
                     "PartitionName=p Nodes=ALL Default=YES\n",
                     select));
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(cluster);
    return cluster;
}

static JobSpec random_spec(uint64_t *seed)
{
    static char *const gres[] = {"", "", "gpu:1", "gpu:x:2", "gpu:y:1", "gpu:3"}, *const gpus[] = {"2", "5", "y:3"};
    JobSpec spec = JOB_SPEC__INIT;
    spec.min_nodes = spec.max_nodes = pick(seed, 4);
    spec.ntasks = pick(seed, 2) ? spec.min_nodes + pick(seed, 8) : 0;
    if (spec.min_nodes == 1 && !pick(seed, 3)) {
        spec.node_counts = "1,3";
        spec.max_nodes = 3;
    }
    spec.cpus_per_task = pick(seed, 4);
    spec.gres = gres[pick(seed, COUNT(gres))];
    spec.gpus = !*spec.gres && pick(seed, 2) ? gpus[pick(seed, COUNT(gpus))] : "";
    spec.mem_basis = (MemoryBasis)pick(seed, 3);
    spec.mem_mb = spec.mem_basis == MEMORY_BASIS__PER_CPU ? 500 : 1000 * (1 + (uint64_t)pick(seed, 8));
    spec.exclusive = !pick(seed, 12);
    spec.time_limit_min = 1 + pick(seed, 90);
    return spec;
}

static void assert_as_asked(const struct cluster *cluster, const struct trial_job *job)
{
    const JobSpec *spec = &job->spec;
    const struct placement *placement = &job->sched.alloc->placement;
    uint32_t tasks = 0, gpus = 0;
    VEC_EACH (part, placement) {
        const struct node *node = &cluster->nodes.items[part->node];
        uint32_t type =
            strchr(spec->gres, 'y') || strchr(spec->gpus, 'y') ? (uint32_t)cluster_find_gpu_type(cluster, "y") : 0;
        uint32_t count = (uint32_t)__builtin_popcountll(part->pool.gpus & node_gpus_of_type(node, type));
        tasks += part->tasks;
        gpus += count;
        assert_true(part->tasks >= 1 && part->pool.cpu_count >= part->tasks * MAX(spec->cpus_per_task, 1));
        assert_true(count >= gres_count_gpus(spec->gres, NULL));
        assert_true(spec->mem_basis != MEMORY_BASIS__PER_NODE || part->mem_mb >= spec->mem_mb);
        assert_true(!spec->exclusive || part->pool.cpu_count == node->cpus);
    }
    assert_true(!spec->min_nodes || placement->count == spec->min_nodes || placement->count == spec->max_nodes);
    assert_true(!spec->ntasks || tasks == spec->ntasks);
    assert_true(!*spec->gpus || gpus == gres_count_gpus(spec->gpus, "gpu") ||
                (spec->exclusive && gpus > gres_count_gpus(spec->gpus, "gpu")));
}

static void assert_nothing_shared(const struct cluster *cluster, const struct trial_job *jobs)
{
    struct pool used[NODES] = {0};
    for (const struct trial_job *job = jobs; job < jobs + JOBS; job++) {
        if (!job->sched.alloc)
            continue;
        VEC_EACH (part, &job->sched.alloc->placement) {
            assert_int_equal(used[part->node].cpus[0] & part->pool.cpus[0], 0);
            assert_int_equal(used[part->node].gpus & part->pool.gpus, 0);
            pool_add(&used[part->node], &part->pool);
            assert_true(used[part->node].mem_mb <= cluster->nodes.items[part->node].mem_mb);
        }
    }
}

static struct trial_job *first_waiting(struct trial_job *jobs)
{
    for (struct trial_job *job = jobs; job < jobs + JOBS; job++)
        if (job->sched.ticket_count)
            return job;
    return NULL;
}

/* Ends the job whose time is up first, and returns that time; 0 if none is running. */
static int64_t end_next(struct sched *sched, struct trial_job *jobs)
{
    struct trial_job *next = NULL;
    for (struct trial_job *job = jobs; job < jobs + JOBS; job++)
        if (job->sched.alloc && (!next || job->sched.alloc->end < next->sched.alloc->end))
            next = job;
    int64_t end = next ? next->sched.alloc->end : 0;
    if (next)
        sched_release(sched, &next->sched);
    return end;
}

static void run_to_the_end(const struct cluster *cluster, struct sched *sched, struct trial_job *jobs)
{
    const struct trial_job *head = NULL;
    int64_t promised = NEVER;
    for (int64_t now = 1; now; now = end_next(sched, jobs)) {
        struct sched_starts starts = {0};
        sched_check(sched);
        sched_run(sched, now, &starts);
        sched_check(sched);
        VEC_EACH (start, &starts)
            assert_as_asked(cluster, CONTAINER_OF(*start, struct trial_job, sched));
        VEC_FREE(&starts);
        assert_nothing_shared(cluster, jobs);

        /* Whatever goes ahead of the first in line, it starts by the time that was foreseen when it got there. */
        assert_true(now <= promised);
        if (first_waiting(jobs) == head)
            continue;
        SCOPED(placement, where);
        head = first_waiting(jobs);
        promised = NEVER;
        assert_true(!head || sched_foresee(sched, head->shape, now, &promised, &where));
    }
    assert_null(first_waiting(jobs));
}

static void try_seed(const struct cluster *cluster, uint64_t seed)
{
    static struct trial_job jobs[JOBS];
    struct sched *sched = sched_new(cluster, NULL);
    size_t accepted = 0;
    for (uint32_t i = 0; i < NODES; i++)
        sched_set_usable(sched, i, true);
    for (uint32_t i = 0; i < JOBS; i++) {
        struct error err;
        jobs[i] = (struct trial_job){.spec = random_spec(&seed)};
        jobs[i].shape = sched_get_shape(sched, cluster->partitions.items, &jobs[i].spec, &err);
        accepted += jobs[i].shape != NULL;
        if (jobs[i].shape)
            sched_enqueue(sched, &jobs[i].sched, &jobs[i].shape, 1, 1, i);
    }
    assert_true(accepted > JOBS / 2);
    run_to_the_end(cluster, sched, jobs);
    for (uint32_t i = 0; i < NODES; i++)
        assert_int_equal(sched_free_on(sched, i)->cpu_count, cluster->nodes.items[i].cpus);
    for (uint32_t i = 0; i < JOBS; i++)
        if (jobs[i].shape)
            sched_put_shape(sched, jobs[i].shape);
    sched_free(sched);
}

TEST(every_accepted_job_gets_what_it_asked_for_and_shares_none_of_it)
{
    const char *const modes[] = {"CR_Core_Memory", "CR_CPU_Memory", "CR_Core", "CR_CPU"};
    for (size_t i = 0; i < COUNT(modes); i++) {
        struct cluster *cluster = load(modes[i]);
        for (uint64_t seed = 1; seed <= SEEDS; seed++)
            try_seed(cluster, seed);
        cluster_free(cluster);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(every_accepted_job_gets_what_it_asked_for_and_shares_none_of_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
