/* Random clusters and queues. What is said of a waiting job is acted on in a fresh copy of that world, with the real
 * scheduler and sbatch's own options, and the job must start. */
#include <stdlib.h>

#include "lib/base/hostlist.h"
#include "lib/conf/conf.h"
#include "lib/explain/explain.h"
#include "lib/options/job_options.h"
#include "support.h"

enum { JOBS = 24, SEEDS = 600, START = 1000000, SECONDS_APART = 20 };
/* From this seed on, some jobs are heterogeneous. */
enum { FIRST_HET_SEED = 1 << 30, HET_SEEDS = 150 };

/* From this seed on, many jobs want a part of a GPU. */
enum { FIRST_PART_SEED = 1 << 29, PART_SEEDS = 150 };

struct trial_job {
    struct sched_job sched;
    struct parser parser;
    struct job_options options;
    struct words words;
    Job record;
    VEC(struct shape *) shapes;
    struct shape *whole; /* of the heterogeneous job that it is the first component of; or NULL */
};

/* Job ids are indexes, from 1. The last is for a job that is submitted again. */
struct world {
    const struct cluster *cluster;
    struct arena arena;
    struct sched *sched;
    struct trial_job jobs[JOBS + 2];
    int64_t now;
    bool has_parts;
};

static struct score {
    size_t waiting, suggestions;
    struct buf resources;
} tally;

static struct cluster *random_cluster(uint64_t *seed, bool has_sharing_rules)
{
    SCOPED(problems, problems);
    SCOPED(buf, text);
    buf_printf(&text, "GresTypes=gpu,fpga,shard\nLicenses=tool:3\nSelectTypeParameters=%s\n",
               ONE_OF(seed, "CR_Core_Memory", "CR_Core_Memory", "CR_CPU_Memory", "CR_Core"));
    buf_puts(&text, ONE_OF(seed, "", "DefMemPerCPU=1500\n", "DefMemPerNode=12000\n", "DefMemPerGPU=9000\n"));
    buf_puts(&text, ONE_OF(seed, "", "", "DefCpuPerGPU=4\n", "SchedulerType=sched/builtin\n"));
    buf_printf(&text, "NodeName=a[1-%u] Sockets=2 CoresPerSocket=6 RealMemory=32000 Gres=gpu:x:4 ", 1 + pick(seed, 3));
    buf_printf(&text, "ThreadsPerCore=%u Features=new\n", 1 + pick(seed, 2));
    buf_printf(&text, "NodeName=b[1-%u] CPUs=8 RealMemory=16000 Gres=gpu:y:2,shard:8,fpga:2\n", 1 + pick(seed, 2));
    buf_printf(&text, "PartitionName=p Nodes=ALL Default=YES %s\n", ONE_OF(seed, "", "MaxTime=200"));
    buf_printf(&text, "PartitionName=q Nodes=a1,b1 PriorityTier=%u\n", 1 + pick(seed, 2));
    for (size_t i = 0; has_sharing_rules && i < 2; i++)
        buf_printf(&text, "PartitionName=r%zu Nodes=ALL %s\n", i,
                   ONE_OF(seed, "OverSubscribe=FORCE:2", "OverSubscribe=YES:2", "Exclusive=USER", "MaxCPUsPerNode=12",
                          "MaxCPUsPerSocket=4", "Exclusive=USER OverSubscribe=FORCE:2"));
    write_text("slurm.conf", text.data);
    write_text("gres.conf", "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia0 Cores=0-5 Links=-1,2,0,0\n"
                            "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia1 Cores=0-5 Links=2,-1,0,0\n"
                            "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia2 Cores=6-11 Links=0,0,-1,2\n"
                            "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia3 Cores=6-11 Links=0,0,2,-1\n");
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(cluster);
    return cluster;
}

static bool has_parts(uint64_t seed)
{
    return seed >= FIRST_PART_SEED && seed < FIRST_HET_SEED;
}

static void describe_cards(struct cluster *cluster, uint64_t seed)
{
    VEC_EACH (node, &cluster->nodes) {
        GpuLimit limit = pick(&seed, 2) ? GPU_LIMIT__driver : GPU_LIMIT__watch;
        for (struct gpu *gpu = node->gpus; gpu < node->gpus + node->gpu_count; gpu++) {
            gpu->mem_mb = gpu->bookable_mb = node->sharing ? 16384 : 40960;
            gpu->limit = limit;
        }
    }
    VEC_EACH (partition, &cluster->partitions)
        partition->defaults.gpu_sharing = (enum gpu_sharing)pick(&seed, GPU_SHARING_NO);
}

static void random_words(struct world *world, uint64_t *seed, struct words *words)
{
    const char *choices[6];
    choices[0] = ONE_OF(seed, "", "", "--gpus=1", "--gpus=1", "--gres=gpu:2", "--gres=gpu:y:1", "--gpus=x:3",
                        "--gpus=5", "--gpus-per-node=2", "-n2 --gpus-per-task=1", "--gres=shard:3",
                        "--gres=fpga:1,gpu:1", "--gres=fpga:2", "-G1 --gres-flags=enforce-binding",
                        "--gpus=2 --gpu-links=require", "--gpus=1 --gres-flags=enforce-binding");
    choices[1] = ONE_OF(seed, "", "", "-c2", "-c4", "-c6", "-n3", "-N2", "-N2 -n5 -c2", "--ntasks-per-node=3");
    choices[2] = ONE_OF(seed, "", "--mem=1G", "--mem=9G", "--mem=20G", "--mem-per-cpu=2G");
    choices[3] = ONE_OF(seed, "", "-t10", "-t45", "-t90", "-t180");
    choices[4] = ONE_OF(seed, "-pp", "-pp", "-pp", "-pp", "-pq", "-pp,q");
    choices[5] = ONE_OF(seed, "", "", "", "", "", "", "", "--exclusive", "-Ltool:2", "-wa1", "-Cnew");
    if (world->has_parts && pick(seed, 3)) {
        choices[0] = ONE_OF(seed, "--gpu-mem=10G", "--gpu-mem=25G", "--gpus=0.6", "--gpus=y:0.3", "--gpus=x:0.85",
                            "--gpu-mem=12G --gpu-share=spread");
        choices[1] = ONE_OF(seed, "-Jann", "-Jbob", "-Jcat -c2", "-Jann -N2");
        choices[2] = "--mem=1G";
    }
    for (size_t i = 0; i < COUNT(choices); i++)
        text_split(&world->arena, choices[i], " ", words);
    if (!cluster_find_partition(world->cluster, "r0"))
        return;
    text_split(&world->arena, ONE_OF(seed, "", "-pr0", "-pr0", "-pr1", "-pr1", "-pr0,r1"), " ", words);
    text_split(&world->arena, ONE_OF(seed, "", "", "", "-s", "-s", "--exclusive=user"), " ", words);
    text_split(&world->arena, ONE_OF(seed, "-Jann", "-Jbob", "-Jcat"), " ", words);
}

static void run(struct world *world)
{
    struct sched_starts starts = {0};
    sched_check(world->sched);
    do {
        sched_run(world->sched, world->now, &starts);
        sched_check(world->sched);
    } while (sched_has_news(world->sched, world->now));
    VEC_FREE(&starts);
}

/* False if sbatch or the scheduler refuses it. */
static bool make_job(struct world *world, uint32_t id)
{
    SCOPED(words, names);
    struct trial_job *job = &world->jobs[id];
    struct error unused;
    job_options_begin(&job->parser, &sbatch_syntax, &job->options);
    if (!parser_read(&job->parser, FROM_COMMAND_LINE, job->words.items, job->words.count) ||
        !job_options_reconcile(&job->parser) || !job_options_finish(&job->parser))
        return false;
    job->options.spec.uid = (uint32_t)*job->options.spec.name; /* so that it goes with the words */
    job__init(&job->record);
    job->record.id = id;
    job->sched.eligible_since = world->now;
    text_split(&world->arena, job->options.spec.partition, ",", &names);
    VEC_EACH (name, &names) {
        struct shape *shape =
            sched_get_shape(world->sched, cluster_find_partition(world->cluster, *name), &job->options.spec, &unused);
        if (shape)
            VEC_PUSH(&job->shapes, shape);
    }
    return job->shapes.count;
}

static bool submit(struct world *world, uint32_t id)
{
    struct trial_job *job = &world->jobs[id];
    if (make_job(world, id))
        sched_enqueue(world->sched, &job->sched, job->shapes.items, job->shapes.count, 1, id);
    run(world);
    return job->shapes.count;
}

/* With the job that has the next id. */
static void submit_pair(struct world *world, uint32_t id)
{
    struct trial_job *first = &world->jobs[id], *second = first + 1;
    if (make_job(world, id) && make_job(world, id + 1)) {
        struct het_component components[] = {{first->shapes.items, first->shapes.count},
                                             {second->shapes.items, second->shapes.count}};
        sched_job_join(&first->sched, &second->sched, 1);
        first->whole = sched_get_het_shape(world->sched, components, 2, &(struct error){0});
    }
    if (first->whole)
        sched_enqueue(world->sched, &first->sched, &first->whole, 1, 1, id);
    run(world);
}

static void cancel(struct world *world, uint32_t id)
{
    struct sched_job *job = &world->jobs[id].sched;
    if (job->alloc)
        sched_release(world->sched, job);
    else if (sched_is_queued(job))
        sched_dequeue(world->sched, job);
}

/* In one world of three. They change where jobs go, and must never be what keeps one waiting. */
static void put_nodes_to_sleep(struct world *world, uint64_t seed)
{
    bool has_sleepers = seed % 3 == 0;
    for (uint32_t node = 0; has_sleepers && node < world->cluster->nodes.count; node++)
        sched_set_sleep(world->sched, node, (enum node_sleep)pick(&seed, SLEEP_LEVELS));
}

static struct world *make_world(const struct cluster *cluster, uint64_t seed)
{
    struct world *world = xcalloc(1, sizeof(*world));
    bool has_hets = seed >= FIRST_HET_SEED, wants_parts = has_parts(seed) && seed % 4 != 1;
    uint32_t nodes = (uint32_t)cluster->nodes.count, count = 4 + pick(&seed, JOBS - 3);
    *world = (struct world){cluster, .sched = sched_new(cluster, NULL), .now = START, .has_parts = wants_parts};
    for (uint32_t node = 0; node < nodes; node++)
        sched_set_usable(world->sched, node, true);
    put_nodes_to_sleep(world, seed);
    for (uint32_t id = 1; id <= count; id++) {
        uint32_t event = pick(&seed, 30), node = pick(&seed, nodes);
        world->now += SECONDS_APART;
        if (event == 0)
            sched_set_usable(world->sched, node, false);
        else if (event == 1)
            sched_set_gpus_out(world->sched, node, BIT(pick(&seed, 2)));
        else if (event < 8)
            cancel(world, 1 + pick(&seed, id));
        random_words(world, &seed, &world->jobs[id].words);
        if (has_hets && id < count && !pick(&seed, 2)) {
            random_words(world, &seed, &world->jobs[id + 1].words);
            submit_pair(world, id++);
        } else {
            submit(world, id);
        }
    }
    run(world);
    return world;
}

static void world_free(struct world *world)
{
    for (uint32_t id = 0; id < COUNT(world->jobs); id++) {
        struct trial_job *job = &world->jobs[id];
        cancel(world, id);
        VEC_EACH (shape, &job->shapes)
            sched_put_shape(world->sched, *shape);
        if (job->whole)
            sched_put_shape(world->sched, job->whole);
        VEC_FREE(&job->shapes);
        words_done(&job->words);
        parser_done(&job->parser);
    }
    sched_free(world->sched);
    arena_done(&world->arena);
    free(world);
}

static bool find_job(const void *context, uint32_t id, JobInfo *info)
{
    struct trial_job *job = &((struct world *)context)->jobs[id];
    job_info__init(info);
    info->job = &job->record;
    info->spec = &job->options.spec;
    return true;
}

static void describe_outage(UNUSED const void *context, UNUSED uint32_t node, UNUSED int gpu, struct buf *out)
{
    buf_puts(out, "drained");
}

static bool may_use(UNUSED const void *context, UNUSED const JobSpec *spec, UNUSED const struct partition *partition)
{
    return true;
}

static Explanation *explain(const struct world *world, uint32_t id)
{
    const struct trial_job *job = &world->jobs[id];
    struct inquiry inquiry = {world->sched,      world->now,        id,    1,        &job->options.spec, &job->sched,
                              job->shapes.items, job->shapes.count, world, find_job, describe_outage,    may_use};
    Explanation *explanation = explanation_new(&job->record, &job->options.spec);
    if (job->whole) {
        inquiry.shapes = &job->whole;
        inquiry.shape_count = 1;
    }
    explain_waiting(&inquiry, explanation);
    explain_start(&inquiry, explanation);
    if (!job->whole)
        explain_changes(&inquiry, explanation);
    return explanation;
}

/* Of those that the text names. A node has at most one GPU out. */
static void end_outages(struct world *world, const Blocker *blocker)
{
    SCOPED(words, names);
    struct error unused;
    const char *list = strstr(blocker->text, ": ") + 2;
    hostlist_expand(&world->arena, arena_printf(&world->arena, "%.*s", (int)strcspn(list, " "), list), &names, &unused);
    for (size_t i = 0; streq(blocker->resource, "nodes") && i < names.count; i++)
        sched_set_usable(world->sched, (uint32_t)cluster_find_node(world->cluster, names.items[i]), true);
    for (uint32_t node = 0; streq(blocker->resource, "gpus") && node < world->cluster->nodes.count; node++)
        if (strstr(list, world->cluster->nodes.items[node].name))
            sched_set_gpus_out(world->sched, node, 0);
}

static bool starts_once_lifted(struct world *world, uint32_t id, const Explanation *explanation)
{
    for (size_t i = 0; i < explanation->n_blockers; i++) {
        const Blocker *blocker = explanation->blockers[i];
        if (!list_has(buf_text(&tally.resources), blocker->resource))
            buf_printf(&tally.resources, "%s,", blocker->resource);
        for (size_t j = 0; j < blocker->n_held_by; j++)
            cancel(world, blocker->held_by[j]);
        if (!blocker->n_held_by)
            end_outages(world, blocker);
    }
    run(world);
    return world->jobs[id].sched.alloc;
}

static bool starts_when_changed(struct world *world, uint32_t id, const Suggestion *suggestion)
{
    struct trial_job *again = &world->jobs[JOBS + 1];
    cancel(world, id);
    run(world);
    VEC_EACH (word, &world->jobs[id].words)
        VEC_PUSH(&again->words, *word);
    for (size_t i = 0; i < suggestion->n_options; i++)
        VEC_PUSH(&again->words, suggestion->options[i]);
    return submit(world, JOBS + 1) && again->sched.alloc;
}

/* The forecast supposes that every job uses all its time. */
static int64_t start_time(struct world *world, uint32_t id)
{
    while (world->now != NEVER && !world->jobs[id].sched.alloc) {
        world->now = sched_wake_time(world->sched);
        for (uint32_t other = 1; other <= JOBS; other++)
            world->now = MIN(world->now, world->jobs[other].sched.alloc ? world->jobs[other].sched.alloc->end : NEVER);
        for (uint32_t other = 1; world->now != NEVER && other <= JOBS; other++)
            if (world->jobs[other].sched.alloc && world->jobs[other].sched.alloc->end <= world->now)
                cancel(world, other);
        if (world->now != NEVER)
            run(world);
    }
    return world->now == NEVER ? 0 : world->now;
}

static void complain(const struct world *world, uint64_t seed, const Explanation *explanation, const char *what)
{
    SCOPED(buf, conf);
    file_read("slurm.conf", UINT16_MAX, &conf);
    print_error("%s", buf_text(&conf));
    for (uint32_t id = 1; id <= JOBS; id++) {
        SCOPED(buf, line);
        const struct trial_job *job = &world->jobs[id];
        text_join(&line, job->words.items, job->words.count, " ");
        if (job->sched.alloc || sched_is_queued(&job->sched))
            print_error("%u %s: %s%s\n", id, job->sched.alloc ? "runs" : "waits", buf_text(&line),
                        job->whole ? " :" : "");
    }
    for (size_t i = 0; i < explanation->n_blockers; i++)
        print_error("%s: %s\n", explanation->blockers[i]->resource, explanation->blockers[i]->text);
    fail_msg("seed %u, job %u: %s", (unsigned)seed, explanation->job_id, what);
}

static void check_job(const struct world *world, uint64_t seed, uint32_t id)
{
    Explanation *explanation = explain(world, id);
    if (!explanation->n_blockers)
        complain(world, seed, explanation, "it has no blocker");
    for (size_t i = 0; i < explanation->n_blockers; i++)
        if (streq(explanation->blockers[i]->resource, "switches"))
            complain(world, seed, explanation, "the cluster has no switches");
    for (size_t i = 0; i < explanation->n_blockers; i++)
        if (!explanation->blockers[i]->n_held_by && !strstr(explanation->blockers[i]->text, "in service: "))
            complain(world, seed, explanation, "nothing holds what it lacks");
    for (size_t i = 0; i < explanation->n_suggestions + 2; i++) {
        struct world *copy = make_world(world->cluster, seed);
        if (i == 0 && !starts_once_lifted(copy, id, explanation))
            complain(world, seed, explanation, "it waits with its blockers lifted");
        if (i == 1 && start_time(copy, id) != explanation->expected_start)
            complain(world, seed, explanation, "it does not start when it should");
        if (i >= 2 && !starts_when_changed(copy, id, explanation->suggestions[i - 2]))
            complain(world, seed, explanation, explanation->suggestions[i - 2]->options[0]);
        world_free(copy);
    }
    tally.waiting++;
    tally.suggestions += explanation->n_suggestions;
    record_free(explanation);
}

static void check_seed(uint64_t seed, bool shares)
{
    struct cluster *cluster = random_cluster(&(uint64_t){seed * 7919}, shares);
    if (has_parts(seed))
        describe_cards(cluster, seed);
    struct world *world = make_world(cluster, seed);
    for (uint32_t id = 1; id <= JOBS; id++)
        if (world->jobs[id].sched.ticket_count)
            check_job(world, seed, id);
    world_free(world);
    cluster_free(cluster);
}

TEST(lifting_the_blockers_starts_a_job_and_so_does_each_suggestion)
{
    static const char *const resources[] = {"cpus",     "memory",         "gpus",          "gres",
                                            "licenses", "gpu_links",      "near_cores",    "nodes",
                                            "priority", "exclusive_user", "oversubscribe", "cpu_cap"};
    uint32_t seeds = SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 1; seed <= seeds + seeds / 3; seed++)
        check_seed(seed, seed > seeds);
    print_message("%zu waiting jobs, %zu suggestions\n", tally.waiting, tally.suggestions);
    assert_true(tally.waiting > seeds && tally.suggestions > seeds);
    for (size_t i = 0; i < COUNT(resources); i++)
        assert_contains(buf_text(&tally.resources), resources[i]);
    buf_done(&tally.resources);
}

TEST(and_so_it_is_with_heterogeneous_jobs)
{
    uint32_t seeds = HET_SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 0; seed < seeds; seed++)
        check_seed(FIRST_HET_SEED + seed, seed % 3 == 0);
    assert_contains(buf_text(&tally.resources), "components");
    buf_done(&tally.resources);
}

TEST(and_with_parts_of_gpus)
{
    uint32_t seeds = PART_SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 0; seed < seeds; seed++)
        check_seed(FIRST_PART_SEED + seed, seed % 3 == 0);
    assert_contains(buf_text(&tally.resources), "gpu_memory");
    assert_contains(buf_text(&tally.resources), "gpu_sharing");
    buf_done(&tally.resources);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(lifting_the_blockers_starts_a_job_and_so_does_each_suggestion),
                                       CASE(and_so_it_is_with_heterogeneous_jobs), CASE(and_with_parts_of_gpus)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
