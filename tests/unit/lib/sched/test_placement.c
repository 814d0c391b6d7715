/* Seeded jobs come and go on nodes of many kinds, and each decision is compared with a brute-force search. */
#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/conf/conf.h"
#include "lib/hwfiles/wiring_file.h"
#include "lib/model/record.h"
#include "lib/sched/sched.h"
#include "machines.h"
#include "oracle.h"
#include "support.h"

enum { NODES = 2, SLOTS = 24, MEM_MB = 64000, GENERATED = 150 };

struct slot {
    struct sched_job job;
    struct shape *shape;
};

struct run {
    const char *name;
    uint64_t seed;
    const struct cluster *cluster;
    struct sched *sched;
    struct oracle oracle;
    struct vacancy vacancies[NODES];
    struct slot slots[SLOTS];
    size_t started, waited;
};

#define EXPECT(run, condition)                                                                                         \
    do {                                                                                                               \
        if (!(condition))                                                                                              \
            fail_msg("%s, after %zu starts: not %s", (run)->name, (run)->started, #condition);                         \
    } while (0)

static struct wish make_wish(struct run *run, struct arena *arena, JobSpec *spec)
{
    static char *const modes[] = {"", "", "", "require", "any"};
    const struct node *node = run->oracle.node;
    uint64_t *seed = &run->seed;
    /* Above the exact limit, only pairs are promised to be the best. */
    uint32_t most = node->gpu_count > MAX_EXACT_GPUS ? 2 : pick(seed, 2) ? MIN(node->gpu_count, 2) : node->gpu_count;
    uint32_t type = pick(seed, 5) ? 0 : node->gpus[pick(seed, node->gpu_count)].type;
    uint32_t grain = run->cluster->settings.cpu_unit == UNIT_CORE ? node->cpus_per_core : 1;
    struct wish wish = {.gpus = pick(seed, 8) ? 1 + pick(seed, most) : 0};
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        wish.among |= !type || node->gpus[gpu].type == type ? BIT(gpu) : 0;

    spec->min_nodes = spec->max_nodes = spec->ntasks = 1;
    spec->cpus_per_task = 1 + pick(seed, (uint32_t)divide_up(node->cpus, 1U << pick(seed, 5)));
    spec->mem_basis = MEMORY_BASIS__PER_NODE;
    spec->mem_mb = wish.mem_mb = 1 + pick(seed, MEM_MB / 4);
    spec->time_limit_min = 10;
    wish.cpus = (uint32_t)divide_up(spec->cpus_per_task, grain) * grain;
    if (!wish.gpus)
        return wish;
    const char *count = arena_printf(arena, "%s%s%u", run->cluster->gpu_types.items[type], type ? ":" : "", wish.gpus);
    char **spellings[] = {&spec->gpus, &spec->gpus_per_node, &spec->gpus_per_task, &spec->gres};
    char **spelling = spellings[pick(seed, COUNT(spellings))];
    *spelling = arena_printf(arena, "%s%s", spelling == &spec->gres ? "gpu:" : "", count);
    spec->gpu_links = modes[pick(seed, COUNT(modes))];
    wish.require_links = streq(spec->gpu_links, "require");
    wish.ignore_links = streq(spec->gpu_links, "any");
    wish.bound = !pick(seed, 5);
    spec->gres_flags = wish.bound ? GRES_ENFORCE_BINDING : 0;
    return wish;
}

static void mark(struct run *run, const struct part *part, bool vacant)
{
    struct vacancy *vacancy = &run->vacancies[part->node];
    EXPECT(run, (vacancy->gpus & part->pool.gpus) == (vacant ? 0 : part->pool.gpus));
    EXPECT(run, vacant || vacancy->mem_mb >= part->mem_mb);
    vacancy->gpus ^= part->pool.gpus;
    vacancy->mem_mb += vacant ? part->mem_mb : -part->mem_mb;
    for (uint32_t cpu = 0; cpu < NODE_MAX_CPUS; cpu++) {
        EXPECT(run, !pool_has_cpu(&part->pool, cpu) || vacancy->cpus[cpu] != vacant);
        vacancy->cpus[cpu] ^= pool_has_cpu(&part->pool, cpu);
    }
}

/* A job may take a socket more than it must, but only to keep off the cores of free GPUs. */
static void check_cpus(const struct run *run, const struct part *part, struct wish wish, struct merit best)
{
    const struct oracle *oracle = &run->oracle;
    const struct vacancy *vacancy = &run->vacancies[part->node];
    uint64_t gpus = part->pool.gpus, sockets = 0, rivals = 0;
    uint32_t count = 0, far = 0, crowding = 0, spare = 0;
    EACH_BIT (gpu, vacancy->gpus) {
        sockets |= gpus & BIT(gpu) ? oracle->sockets_of[gpu] : 0;
        rivals |= oracle->sockets_of[gpu] ? BIT(gpu) & ~gpus : 0;
    }
    for (uint32_t cpu = 0; cpu < oracle->node->cpus; cpu++) {
        bool taken = pool_has_cpu(&part->pool, cpu), near = oracle->near[cpu] & gpus;
        count += taken;
        far += taken && gpus && !near;
        sockets |= taken ? BIT(cpu / (oracle->node->cpus / oracle->node->sockets)) : 0;
        crowding += taken && !near && oracle->near[cpu] & rivals;
        spare += !taken && vacancy->cpus[cpu] && !(oracle->near[cpu] & rivals);
    }
    EXPECT(run, count == wish.cpus && part->mem_mb == wish.mem_mb);
    EXPECT(run, far == best.far);
    EXPECT(run, !crowding || !spare);
    EXPECT(run, count_bits(sockets) == best.sockets || (rivals && (far || !gpus)));
}

static void check_part(const struct run *run, const struct part *part, struct wish wish)
{
    const struct vacancy *vacancy = &run->vacancies[part->node];
    struct merit best, got = oracle_judge(&run->oracle, vacancy, wish, part->pool.gpus);
    EXPECT(run, count_bits(part->pool.gpus) == wish.gpus && !(part->pool.gpus & ~wish.among));
    EXPECT(run, oracle_best(&run->oracle, vacancy, wish, &best));
    if (run->oracle.node->gpu_count > MAX_EXACT_GPUS) {
        EXPECT(run, got.links == best.links && got.nearness == best.nearness);
        best = got;
    }
    EXPECT(run, merit_compare(got, best) == 0);
    check_cpus(run, part, wish, best);
    for (size_t other = 0; other < NODES; other++)
        if (oracle_best(&run->oracle, &run->vacancies[other], wish, &best))
            EXPECT(run, got.links > best.links || (got.links == best.links && got.nearness >= best.nearness));
}

static void leave(struct run *run, struct slot *slot)
{
    if (slot->job.alloc) {
        mark(run, slot->job.alloc->placement.items, true);
        sched_release(run->sched, &slot->job);
    }
    sched_dequeue(run->sched, &slot->job);
    if (slot->shape)
        sched_put_shape(run->sched, slot->shape);
    *slot = (struct slot){0};
    sched_check(run->sched);
}

static void arrive(struct run *run, struct slot *slot)
{
    SCOPED(arena, arena);
    JobSpec spec = JOB_SPEC__INIT;
    struct wish wish = make_wish(run, &arena, &spec);
    struct sched_starts starts = {0};
    struct vacancy empty;
    struct merit best;
    struct error err;
    oracle_empty(&run->oracle, &empty);
    slot->shape = sched_get_shape(run->sched, run->cluster->partitions.items, &spec, &err);
    EXPECT(run, (slot->shape != NULL) == oracle_best(&run->oracle, &empty, wish, &best));
    if (!slot->shape)
        return;
    sched_enqueue(run->sched, &slot->job, &slot->shape, 1, 1, 1);
    sched_run(run->sched, 1, &starts);
    sched_check(run->sched);
    VEC_FREE(&starts);
    if (slot->job.alloc) {
        check_part(run, slot->job.alloc->placement.items, wish);
        mark(run, slot->job.alloc->placement.items, false);
        run->started++;
        return;
    }
    for (size_t node = 0; node < NODES; node++)
        EXPECT(run, !oracle_best(&run->oracle, &run->vacancies[node], wish, &best));
    run->waited++;
    leave(run, slot);
}

struct layout {
    uint32_t sockets, cores, threads;
    const char *gres;
};

static struct cluster *load(struct layout layout, bool by_thread)
{
    SCOPED(problems, problems);
    SCOPED(arena, arena);
    write_text("slurm.conf", arena_printf(&arena,
                                          "SelectTypeParameters=CR_%s_Memory\nGresTypes=gpu\n"
                                          "NodeName=n[1-%d] Sockets=%u CoresPerSocket=%u ThreadsPerCore=%u "
                                          "RealMemory=%d Gres=%s\nPartitionName=p Nodes=ALL Default=YES\n",
                                          by_thread ? "CPU" : "Core", NODES, layout.sockets, layout.cores,
                                          layout.threads, MEM_MB, layout.gres));
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true, wiring_file_read}, &problems);
    assert_non_null(cluster);
    return cluster;
}

/* Returns whether the node has both links and near cores. */
static bool run_jobs(const char *name, struct layout layout, uint64_t seed, size_t turns)
{
    SCOPED(arena, arena);
    struct run *run = ARENA_NEW(&arena, struct run, 1);
    struct cluster *cluster = load(layout, seed % 3 == 0);
    run->name =
        arena_printf(&arena, "%s as %ux%ux%u, seed %" PRIu64, name, layout.sockets, layout.cores, layout.threads, seed);
    run->seed = seed;
    run->cluster = cluster;
    run->sched = sched_new(cluster, NULL);
    oracle_learn(&run->oracle, cluster->nodes.items);
    for (uint32_t node = 0; node < NODES; node++) {
        sched_set_usable(run->sched, node, true);
        oracle_empty(&run->oracle, &run->vacancies[node]);
    }
    for (size_t turn = 0; turn < turns; turn++) {
        struct slot *slot = &run->slots[pick(&run->seed, SLOTS)];
        if (slot->job.alloc)
            leave(run, slot);
        else
            arrive(run, slot);
    }
    EXPECT(run, run->started && run->waited);
    for (struct slot *slot = run->slots; slot < run->slots + SLOTS; slot++)
        leave(run, slot);
    bool rich = cluster->nodes.items->topology->located && cluster->nodes.items->topology->linked;
    sched_free(run->sched);
    cluster_free(cluster);
    return rich;
}

/* BERTH_TURNS makes a longer campaign of it. */
static size_t turns_wanted(void)
{
    uint32_t turns;
    return parse_u32(text_or(getenv("BERTH_TURNS"), ""), &turns) ? turns : 300;
}

/* A file of text does not say how many sockets and threads there are, so each likely layout is tried. */
static size_t try_file(const char *path, const Hardware *hardware, uint64_t *seed)
{
    SCOPED(arena, arena);
    uint32_t cpus = hardware->n_threads ? (uint32_t)hardware->n_threads : 0;
    for (size_t i = 0; i < hardware->n_gpus && !hardware->n_threads; i++)
        for (size_t j = 0; j < hardware->gpus[i]->n_near_cpus; j++)
            cpus = MAX(cpus, hardware->gpus[i]->near_cpus[j] + 1);
    cpus = cpus < 4 ? 64 : cpus;
    const char *gres = arena_printf(&arena, "gpu:%zu", hardware->n_gpus);
    size_t rich = 0;
    for (uint32_t sockets = 1; sockets <= 4; sockets *= 2)
        for (uint32_t threads = 1; threads <= 8; threads *= 2)
            if (cpus % (sockets * threads) == 0 && cpus > sockets * threads)
                rich +=
                    run_jobs(text_base_name(path), (struct layout){sockets, cpus / sockets / threads, threads, gres},
                             ++*seed, turns_wanted() / (hardware->n_gpus > 12 ? 3 : 1));
    return rich;
}

TEST(no_better_set_was_free_on_any_real_machine)
{
    SCOPED(arena, arena);
    glob_t files;
    uint64_t seed = 0;
    size_t rich = 0;
    const char *corpus = text_or(getenv("BERTH_CORPUS"), DEFAULT_CORPUS);
    if (access(corpus, F_OK) != 0) {
        print_message("skipped: there is no corpus\n");
        arena_done(&arena);
        skip();
    }
    assert_int_equal(glob(arena_printf(&arena, "%s/topologies/{amd,hwloc,nvidia}/*", corpus), GLOB_BRACE, NULL, &files),
                     0);
    assert_true(dir_make("hardware", 0755));
    for (size_t i = 0; i < files.gl_pathc; i++) {
        unsigned line;
        struct error err;
        Hardware *hardware = wiring_file_read(files.gl_pathv[i], &line, &err);
        if (!hardware || !hardware->n_gpus)
            fail_msg("%s:%u: %s", files.gl_pathv[i], line, hardware ? "no GPUs" : err.text);
        unlink("hardware/default.txt");
        assert_int_equal(symlink(files.gl_pathv[i], "hardware/default.txt"), 0);
        rich += hardware && try_file(files.gl_pathv[i], hardware, &seed) > 0;
        record_free(hardware);
    }
    assert_true(rich > files.gl_pathc / 3);
    globfree(&files);
}

/* So that the oracle judges the machine that was described, and not one of which nothing was read. */
static void assert_read_as_described(const struct known_machine *machine, struct layout layout)
{
    struct cluster *cluster = load(layout, false);
    const struct node *node = cluster->nodes.items;
    struct oracle *oracle = xcalloc(1, sizeof(*oracle));
    oracle_learn(oracle, node);
    assert_int_equal(node->gpu_count, known_machine_gpus(machine));
    for (uint32_t a = 0; a < node->gpu_count; a++) {
        for (uint32_t b = 0; b < a; b++)
            assert_int_equal(node->topology->wiring.links[a][b], known_machine_links(machine, a, b));
        for (uint32_t cpu = 0; !machine->hides_affinity && cpu < node->cpus; cpu++) {
            bool is_near = cpu * machine->numa_nodes / node->cpus == (uint32_t)(machine->gpu_numa[a] - '0');
            if (is_near != ((oracle->near[cpu] & BIT(a)) != 0))
                fail_msg("%s: GPU %u and CPU %u are not as described", machine->name, a, cpu);
        }
    }
    assert_int_equal(node->topology->located != 0, machine->numa_nodes > 1 && !machine->hides_affinity);
    free(oracle);
    cluster_free(cluster);
}

TEST(no_better_set_was_free_on_any_well_known_machine)
{
    enum { SEEDS_EACH = 3 }; /* so that one counts threads */
    uint64_t seed = 0;
    assert_true(dir_make("hardware", 0755));
    for (const struct known_machine *machine = known_machines; machine < known_machines + known_machine_count;
         machine++) {
        SCOPED(arena, arena);
        SCOPED(buf, text);
        uint32_t gpus = known_machine_gpus(machine);
        struct layout layout = {machine->sockets, machine->cores, machine->threads,
                                arena_printf(&arena, "gpu:%u", gpus)};
        known_machine_format(&text, machine);
        write_text("hardware/default.txt", text.data);
        assert_read_as_described(machine, layout);
        for (size_t i = 0; i < SEEDS_EACH; i++)
            run_jobs(machine->name, layout, ++seed, turns_wanted() / (gpus > 12 ? 3 : 1));
    }
}

/* Links come in islands or at random. A GPU is near a socket, half of one, or nothing that is known. */
static void write_gres(uint64_t *seed, struct layout layout, uint32_t gpus, uint32_t of_first_type)
{
    SCOPED(buf, text);
    uint8_t links[NODE_MAX_GPUS][NODE_MAX_GPUS] = {0};
    uint32_t island = 1U << pick(seed, 5), parts = 1 + pick(seed, 2), size = layout.cores / parts;
    bool ragged = pick(seed, 2), in_order = pick(seed, 2), located = pick(seed, 6);
    for (uint32_t a = 0; a < gpus; a++)
        for (uint32_t b = 0; b < a; b++)
            links[a][b] = links[b][a] = a / island != b / island ? 0 : ragged ? (uint8_t)pick(seed, 3) : 4;
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        uint32_t part = in_order ? gpu * layout.sockets * parts / gpus : pick(seed, layout.sockets * parts);
        buf_printf(&text, "Name=gpu Type=%s File=/dev/nvidia%u", gpu < of_first_type ? "x" : "y", gpu);
        if (located)
            buf_printf(&text, " Cores=%u-%u", part * size, (part + 1) * size - 1);
        for (uint32_t other = 0; other < gpus; other++)
            buf_printf(&text, "%s%d", other ? "," : " Links=", other == gpu ? -1 : links[gpu][other]);
        buf_puts(&text, "\n");
    }
    write_text("gres.conf", text.data);
}

TEST(no_better_set_was_free_on_any_generated_machine)
{
    static const uint32_t sizes[] = {2, 3, 4, 5, 6, 7, 8, 8, 8, 10, 12, 16, 20, 32};
    size_t rich = 0;
    for (uint64_t number = 1; number <= GENERATED; number++) {
        SCOPED(arena, arena);
        uint64_t seed = number;
        uint32_t gpus = sizes[number % COUNT(sizes)], first = pick(&seed, 3) ? gpus : 1 + pick(&seed, gpus);
        struct layout layout = {1 + pick(&seed, 4), 4 + 2 * pick(&seed, 7), 1 + pick(&seed, 2)};
        layout.gres = first < gpus ? arena_printf(&arena, "gpu:x:%u,gpu:y:%u", first, gpus - first)
                                   : arena_printf(&arena, "gpu:x:%u", gpus);
        write_gres(&seed, layout, gpus, first);
        rich += run_jobs("a generated node", layout, number, turns_wanted() / (gpus == 16 ? 3 : 1));
    }
    assert_true(rich > GENERATED / 3);
}

/* The GPUs that a job gets on the first node when only `free` are. */
static uint64_t given(const struct cluster *cluster, char *gres, uint64_t free)
{
    struct sched *sched = sched_new(cluster, NULL);
    struct pool pools[NODES] = {0};
    struct error err;
    SCOPED(placement, placement);
    JobSpec spec = JOB_SPEC__INIT;
    spec.gres = gres;
    struct shape *shape = sched_get_shape(sched, cluster->partitions.items, &spec, &err);
    pool_fill(pools, cluster->nodes.items);
    pools->gpus = free;
    uint64_t gpus = place(shape_demand(shape), pools, NULL, &placement) ? placement.items->pool.gpus : 0;
    sched_put_shape(sched, shape);
    sched_free(sched);
    return gpus;
}

TEST(a_free_pair_is_always_given_and_never_broken_for_nothing)
{
    SCOPED(buf, text);
    size_t with_pair = 0;
    for (uint32_t gpu = 0; gpu < 8; gpu++) {
        buf_printf(&text, "\nName=gpu File=/dev/nvidia%u Cores=%s", gpu, gpu < 4 ? "0-23" : "24-47");
        for (uint32_t other = 0; other < 8; other++)
            buf_printf(&text, "%s%d", other ? "," : " Links=", other == gpu ? -1 : (other ^ gpu) == 1 ? 4 : 0);
    }
    write_text("gres.conf", text.data);
    struct cluster *cluster = load((struct layout){2, 24, 1, "gpu:8"}, false);
    for (uint64_t free = 1; free < 256; free++) {
        uint64_t firsts = free & free >> 1 & 0x55, lone = free & ~(firsts * 3), two = given(cluster, "gpu:2", free);
        with_pair += firsts && count_bits(two) == 2 && two & two >> 1 & firsts;
        assert_true(given(cluster, "gpu:1", free) & (lone ? lone : free));
    }
    assert_int_equal(with_pair, 175);
    cluster_free(cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_free_pair_is_always_given_and_never_broken_for_nothing),
        CASE(no_better_set_was_free_on_any_generated_machine),
        CASE(no_better_set_was_free_on_any_well_known_machine),
        CASE(no_better_set_was_free_on_any_real_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
