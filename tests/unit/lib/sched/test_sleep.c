/* Placement on nodes of which some are off, against a search through every set of nodes. */
#include "lib/conf/conf.h"
#include "lib/sched/sched.h"
#include "support.h"

enum { NODES = 7, SEEDS = 3000, CPUS = 8, GPUS = 4 };

struct scene {
    uint32_t free_cpus[NODES], free_gpus[NODES];
    enum node_sleep sleep[NODES];
    uint32_t tasks, cpus_per_task, gpus_per_node;
    uint32_t nodes;    /* 0 for any number */
    uint32_t required; /* a set of nodes */
};

static struct scene make_scene(uint64_t *seed)
{
    struct scene scene = {.nodes = pick(seed, 5)};
    for (size_t node = 0; node < NODES; node++) {
        bool is_idle = pick(seed, 2);
        scene.sleep[node] = (enum node_sleep)pick(seed, SLEEP_LEVELS);
        scene.free_cpus[node] = is_idle ? CPUS : pick(seed, CPUS);
        scene.free_gpus[node] = is_idle ? GPUS : pick(seed, GPUS);
    }
    scene.cpus_per_task = 1 + pick(seed, 3);
    scene.tasks = MAX(scene.nodes, 1) + pick(seed, 6);
    scene.gpus_per_node = pick(seed, 3);
    scene.required = scene.nodes > 1 && !pick(seed, 4) ? 1U << pick(seed, NODES) : 0;
    return scene;
}

static bool can_hold(const struct scene *scene, uint32_t set)
{
    uint32_t room = 0;
    EACH_BIT (node, set) {
        if (scene->free_cpus[node] < scene->cpus_per_task || scene->free_gpus[node] < scene->gpus_per_node)
            return false;
        room += scene->free_cpus[node] / scene->cpus_per_task;
    }
    bool has_right_size = scene->nodes ? count_bits(set) == scene->nodes : count_bits(set) <= scene->tasks;
    return has_right_size && room >= scene->tasks && (set & scene->required) == scene->required;
}

/* A node that the job names is woken in any case. */
static enum node_sleep deepest_of(const struct scene *scene, uint32_t set)
{
    enum node_sleep deepest = NODE_AWAKE;
    EACH_BIT (node, set & ~scene->required)
        deepest = MAX(deepest, scene->sleep[node]);
    return deepest;
}

/* SLEEP_LEVELS if no set can hold the job. */
static enum node_sleep least_sleep(const struct scene *scene)
{
    enum node_sleep least = SLEEP_LEVELS;
    for (uint32_t set = 1; set < 1U << NODES; set++) {
        enum node_sleep deepest = deepest_of(scene, set);
        if (deepest < least && can_hold(scene, set))
            least = deepest;
    }
    return least;
}

static void take_up_rest(struct sched *sched, const struct scene *scene, struct sched_job *others)
{
    struct alloc alloc = {.end = NEVER, .job_id = 1};
    for (uint32_t node = 0; node < NODES; node++) {
        struct part part = {.node = node, .pool.gpus = first_bits(GPUS - scene->free_gpus[node])};
        for (uint32_t cpu = scene->free_cpus[node]; cpu < CPUS; cpu++)
            pool_add_cpu(&part.pool, cpu);
        if (part.pool.cpu_count)
            VEC_PUSH(&alloc.placement, part);
        sched_set_usable(sched, node, true);
        sched_set_sleep(sched, node, scene->sleep[node]);
    }
    sched_adopt(sched, others, &alloc);
}

/* The nodes that the scheduler gives the job, or none. */
static uint32_t schedule(const struct cluster *cluster, const struct scene *scene)
{
    SCOPED(arena, arena);
    struct sched *sched = sched_new(cluster, NULL);
    struct sched_job others = {0}, job = {0};
    struct sched_starts starts = {0};
    struct error err;
    JobSpec spec = JOB_SPEC__INIT;
    spec.min_nodes = spec.max_nodes = scene->nodes;
    spec.ntasks = scene->tasks;
    spec.cpus_per_task = scene->cpus_per_task;
    spec.gres = scene->gpus_per_node ? arena_printf(&arena, "gpu:%u", scene->gpus_per_node) : "";
    spec.nodelist = scene->required ? arena_printf(&arena, "n%u", (uint32_t)lowest_bit(scene->required)) : "";
    take_up_rest(sched, scene, &others);
    struct shape *shape = sched_get_shape(sched, cluster->partitions.items, &spec, &err);
    if (shape)
        sched_enqueue(sched, &job, &shape, 1, 1, 2);
    sched_run(sched, 1, &starts);
    sched_check(sched);
    uint32_t set = 0;
    for (size_t i = 0; job.alloc && i < job.alloc->placement.count; i++)
        set |= 1U << job.alloc->placement.items[i].node;
    VEC_FREE(&starts);
    sched_dequeue(sched, &job);
    sched_free(sched);
    return set;
}

TEST(no_node_is_woken_that_a_job_could_do_without)
{
    SCOPED(problems, problems);
    size_t seen[SLEEP_LEVELS + 1] = {0};
    write_text("slurm.conf", "GresTypes=gpu\nSelectTypeParameters=CR_Core\nNodeName=DEFAULT CPUs=8 Gres=gpu:4\n"
                             "NodeName=n[0-4] Weight=2\nNodeName=n[5-6] Weight=1\nPartitionName=p Nodes=ALL\n");
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(cluster);
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct scene scene = make_scene(&(uint64_t){seed});
        enum node_sleep least = least_sleep(&scene);
        uint32_t given = schedule(cluster, &scene);
        bool is_right = given ? can_hold(&scene, given) && deepest_of(&scene, given) == least : least == SLEEP_LEVELS;
        if (!is_right)
            fail_msg("seed %u: the job has the nodes %#x, though the least sleep is %d", (unsigned)seed, given, least);
        seen[least]++;
    }
    for (size_t level = 0; level < COUNT(seen); level++)
        assert_true(seen[level] > SEEDS / 50);
    cluster_free(cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(no_node_is_woken_that_a_job_could_do_without)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
