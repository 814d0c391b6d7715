/* The scheduler beside a naive one, which tries every shape on every node in each pass and searches again for every
 * booking. Fed the same random events, they must start the same jobs on the same CPUs and GPUs, and plan alike. */
#include "lib/conf/conf.h"
#include "lib/policy/charge.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/sched/sched.h"
#include "lib/sched/whatif.h"
#include "support.h"

enum { JOBS = 130, SEEDS = 70, SLEEP_SEEDS = 15, MAX_PASSES = 50, NODES = 14, START = 1000000 };
/* From this seed on, some jobs are heterogeneous. */
enum { FIRST_HET_SEED = 1 << 30, HET_SEEDS = 15 };

#define CLUSTER                                                                                                        \
    "GresTypes=gpu\nLicenses=tool:3\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=500\n"                          \
    "NodeName=a[1-9] Sockets=2 CoresPerSocket=4 RealMemory=16000 Gres=gpu:x:4 Features=new\n"                          \
    "NodeName=b[1-3] CPUs=8 RealMemory=8000 Gres=gpu:y:2\nNodeName=c[1-2] CPUs=8 RealMemory=8000\n"                    \
    "PartitionName=p Nodes=ALL Default=YES\nPartitionName=q Nodes=a[6-9],b1\n"                                         \
    "PartitionName=top Nodes=a[1-2] PriorityTier=2\n"

/* From this seed on, most jobs go to these partitions, which have rules about sharing nodes. */
enum { FIRST_SHARING_SEED = 1000001, SHARING_SEEDS = 25 };
static const char *const sharing_rules[] = {"OverSubscribe=FORCE:2", "OverSubscribe=YES:3",
                                            "Exclusive=USER",        "MaxCPUsPerNode=5",
                                            "MaxCPUsPerSocket=2",    "Exclusive=USER OverSubscribe=FORCE:2"};

/* From this seed on, most jobs want a part of a GPU. Some of the seeds have each of the other things too. */
enum { FIRST_PART_SEED = 1 << 29, PART_SEEDS = 25 };

static const char pairs[] = "NodeName=a[1-9] Name=gpu Type=x File=/dev/nvidia0 Cores=0-3 Links=-1,2,0,0\n"
                            "NodeName=a[1-9] Name=gpu Type=x File=/dev/nvidia1 Cores=0-3 Links=2,-1,0,0\n"
                            "NodeName=a[1-9] Name=gpu Type=x File=/dev/nvidia2 Cores=4-7 Links=0,0,-1,2\n"
                            "NodeName=a[1-9] Name=gpu Type=x File=/dev/nvidia3 Cores=4-7 Links=0,0,2,-1\n";

static const char accounts[] =
    "QOS - 'low':MaxTRESPerUser=gres/gpu:x=6:GraceTime=30\n"
    "QOS - 'high':Priority=10:Preempt='low'\nQOS - 'spare':Flags=NoReserve\n"
    "Cluster - 'c':QOS='normal,low,high,spare'\n"
    "Parent - 'root'\nAccount - 'lab':GrpTRES=gres/gpu=24\nAccount - 'other'\nParent - 'lab'\n"
    "User - 'ann':MaxJobs=5\nUser - 'bob':GrpTRES=mem=20000\nParent - 'other'\n"
    "User - 'cat':GrpTRESRunMins=cpu=600\nUser - 'dan'\n";

struct twin_job {
    struct sched_job sched;
    struct shape *shapes[2];
    size_t shape_count;
    struct shape *whole; /* of the heterogeneous job that it is the first component of; or NULL */
    struct tres_list used;
    int64_t ends;
};

struct side {
    struct policy *policy;
    struct sched *sched;
    struct twin_job jobs[JOBS];
};

struct pair {
    struct cluster *cluster;
    struct side sides[2]; /* the second is naive */
    uint64_t seed, dice;
    uint32_t submitted;
    int64_t now, next_arrival;
    bool is_varied;
    bool has_sleepers;
    uint64_t sleep_dice;
};

static struct {
    size_t starts, backfilled, bookings, passes_saved, actions, forecasts, components, neighbours, strangers;
} seen;

static void side_begin(struct side *side, const struct cluster *cluster, bool with_reservation)
{
    struct sched_reservation reservation = {"work", {.start = START + 3000, .end = START + 4000}};
    struct error err;
    Accounts *loaded = accounts_from_dump(cluster, accounts, &err);
    if (!loaded)
        fail_msg("%s", err.text);
    side->policy = policy_new(loaded);
    policy_reset(side->policy, cluster, NULL);
    side->sched = sched_new(cluster, side->policy);
    for (uint32_t node = 0; node < NODES; node++) {
        sched_set_usable(side->sched, node, true);
        if (with_reservation && node < 7)
            VEC_PUSH(&reservation.alloc.placement, (struct part){node, .pool = *sched_serving_on(side->sched, node)});
    }
    if (with_reservation)
        sched_put_reservation(side->sched, &reservation);
}

static bool has_sharing(uint64_t seed)
{
    return seed >= FIRST_PART_SEED ? seed % 3 == 0 : seed >= FIRST_SHARING_SEED;
}

static bool has_parts(uint64_t seed)
{
    return seed >= FIRST_PART_SEED && seed < FIRST_HET_SEED;
}

/* Cards of three sizes, of which some may not be enforced. The last node of each kind has shards. */
static void describe_cards(struct cluster *cluster, uint64_t seed)
{
    bool all_are_enforced = pick(&seed, 2);
    VEC_EACH (node, &cluster->nodes) {
        size_t index = (size_t)(node - cluster->nodes.items);
        node->sharing = index == 8 || index == 11 ? SHARING_SHARD : SHARING_NONE;
        for (struct gpu *gpu = node->gpus; gpu && gpu < node->gpus + node->gpu_count; gpu++) {
            gpu->mem_mb = index < 3 ? 40960 : index < 9 ? 81920 : 16384;
            gpu->bookable_mb = gpu->mem_mb - (index % 2 ? 400 : 0);
            gpu->limit = all_are_enforced || index % 3 ? GPU_LIMIT__driver : GPU_LIMIT__watch;
            gpu->units = node->sharing ? 3 : 0;
        }
    }
    cluster->settings.gres_types = "gpu,shard";
    VEC_EACH (partition, &cluster->partitions)
        partition->defaults.gpu_sharing = (enum gpu_sharing)pick(&seed, GPU_SHARING_NO);
}

static const char *sharing_partitions(struct arena *arena, uint64_t seed)
{
    if (!has_sharing(seed))
        return "";
    const char *first = sharing_rules[pick(&seed, COUNT(sharing_rules))];
    const char *second = sharing_rules[pick(&seed, COUNT(sharing_rules))];
    return arena_printf(arena, "PartitionName=r Nodes=ALL %s\nPartitionName=s Nodes=a[4-9],c1 %s\n", first, second);
}

static struct pair *pair_new(uint64_t seed)
{
    SCOPED(problems, problems);
    SCOPED(arena, arena);
    struct pair *pair = xcalloc(1, sizeof(*pair));
    uint64_t *dice = &pair->dice;
    *dice = pair->seed = seed;
    const char *depth = ONE_OF(dice, "1", "3", "8", "64"), *resolution = ONE_OF(dice, "1", "60", "600");
    const char *limits = ONE_OF(dice, "", "AccountingStorageEnforce=limits,qos\n");
    const char *order =
        ONE_OF(dice, "", "", "PriorityType=priority/basic\n", "PriorityWeightJobSize=500\nPriorityWeightAge=9000\n",
               "PriorityWeightTRES=Mem=90\nPriorityWeightAge=7\nPriorityMaxAge=20\n");
    const char *mode =
        ONE_OF(dice, "", "", "", "SchedulerType=sched/builtin\n", "PreemptType=preempt/qos\nPreemptMode=CANCEL\n",
               "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n");
    write_text("slurm.conf",
               arena_printf(&arena, "SchedulerParameters=bf_max_job_test=%s,bf_resolution=%s\n%s%s%s" CLUSTER "%s",
                            depth, resolution, limits, order, mode, sharing_partitions(&arena, seed)));
    write_text("gres.conf", pairs);
    pair->cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(pair->cluster);
    if (has_parts(seed))
        describe_cards(pair->cluster, seed);
    pair->is_varied = pick(dice, 2);
    pair->now = pair->next_arrival = START;
    for (size_t i = 0; i < 2; i++)
        side_begin(&pair->sides[i], pair->cluster, seed % 4 == 0);
    sched_be_naive(pair->sides[1].sched);
    return pair;
}

static void end_job(struct pair *pair, size_t index)
{
    for (struct side *side = pair->sides; side < pair->sides + 2; side++) {
        struct twin_job *job = &side->jobs[index];
        if (job->sched.alloc)
            policy_charge(side->policy, job->sched.alloc->assoc_policy, &job->used, -1, (double)pair->now);
        sched_dequeue(side->sched, &job->sched);
        sched_release(side->sched, &job->sched);
        tres_list_done(&job->used);
        if (job->whole)
            sched_put_shape(side->sched, job->whole);
        job->whole = NULL;
        while (job->shape_count)
            sched_put_shape(side->sched, job->shapes[--job->shape_count]);
        sched_check(side->sched);
    }
}

static void pair_free(struct pair *pair)
{
    for (size_t i = 0; i < JOBS; i++)
        end_job(pair, i);
    for (size_t i = 0; i < 2; i++) {
        sched_free(pair->sides[i].sched);
        policy_free(pair->sides[i].policy);
    }
    cluster_free(pair->cluster);
    free(pair);
}

static void vary(JobSpec *spec, uint64_t *dice)
{
    spec->gpu_links = ONE_OF(dice, "", "", "require", "prefer:5");
    spec->licenses = ONE_OF(dice, "", "", "", "", "", "tool:1");
    spec->prefer = ONE_OF(dice, "", "", "", "", "new");
    spec->nodelist = ONE_OF(dice, "", "", "", "", "", "", "", "a7");
    spec->qos = pick(dice, 8) ? spec->qos : "spare";
    spec->nice = pick(dice, 8) ? 0 : 3;
    spec->exclusive = !pick(dice, 12);
    spec->time_min_min = pick(dice, 10) ? 0 : 1;
    spec->time_limit_min = pick(dice, 25) ? spec->time_limit_min : UNLIMITED;
    if (!pick(dice, 6)) {
        spec->gres = "";
        spec->gpus = ONE_OF(dice, "2", "3", "6");
        spec->max_nodes = 0;
    }
    if (spec->min_nodes == 1 && spec->max_nodes == 1 && !pick(dice, 12)) {
        spec->node_counts = "1,2,5";
        spec->max_nodes = 5;
    }
}

/* Returns the index of the job's first partition. */
static uint32_t ask_to_share(struct pair *pair, JobSpec *spec, uint32_t partition)
{
    uint64_t *dice = &pair->dice;
    spec->uid = (uint32_t)spec->user[0];
    spec->cpus_per_task = pick(dice, 2) ? 2 : 4;
    spec->gres = pick(dice, 2) ? spec->gres : "";
    spec->mem_mb = 500 + spec->mem_mb / 3;
    if (!pick(dice, 15))
        spec->exclusive = spec->exclusive_to_owner = true;
    spec->oversubscribe = !spec->exclusive && pick(dice, 3);
    return pick(dice, 4) ? (uint32_t)pair->cluster->partitions.count - 1 - pick(dice, 2) : partition;
}

static void ask_for_part(uint64_t *dice, JobSpec *spec)
{
    spec->uid = (uint32_t)spec->user[0];
    if (!pick(dice, 3))
        return;
    spec->gres = spec->gpus = "";
    spec->cpus_per_task = 1;
    spec->mem_mb = 200 + spec->mem_mb / 4;
    spec->time_limit_min += spec->time_limit_min == UNLIMITED ? 0 : 60;
    spec->gpu_share = pick(dice, 8) ? "" : "spread";
    if (!pick(dice, 8))
        spec->gres = ONE_OF(dice, "shard:1", "shard:2");
    else if (spec->max_nodes == 1 && pick(dice, 2))
        spec->gpus = ONE_OF(dice, "0.1", "0.25", "0.5", "0.55", "0.9", "x:0.7", "x:0.3");
    else
        spec->gpu_mem_mb = pick(dice, 2) ? UINT64_C(10240) << pick(dice, 3) : 4000 + pick(dice, 60000);
}

/* Few classes and many sizes, so that there is much to pass over. */
static void make_job(struct pair *pair)
{
    uint64_t *dice = &pair->dice;
    JobSpec spec = JOB_SPEC__INIT;
    struct error unused;
    spec.user = ONE_OF(dice, "ann", "bob", "cat", "dan");
    spec.qos = ONE_OF(dice, "normal", "normal", "low", "high");
    spec.gres = ONE_OF(dice, "", "gpu:1", "gpu:1", "gpu:2", "gpu:2", "gpu:4");
    spec.min_nodes = spec.max_nodes = pick(dice, 6) ? 1 : 3;
    spec.cpus_per_task = 2;
    spec.mem_basis = MEMORY_BASIS__PER_NODE;
    spec.mem_mb = 500 + pick(dice, 6000);
    spec.time_limit_min = 1 + pick(dice, 60);
    if (pair->is_varied)
        vary(&spec, dice);
    uint32_t first = pair->is_varied && !pick(dice, 3) ? 1 + pick(dice, 2) : 0, count = 1 + (first && !pick(dice, 3));
    if (has_sharing(pair->seed))
        first = ask_to_share(pair, &spec, first);
    if (has_parts(pair->seed))
        ask_for_part(dice, &spec);
    for (struct side *side = pair->sides; side < pair->sides + 2; side++) {
        struct twin_job *job = &side->jobs[pair->submitted];
        for (uint32_t i = 0; i < count; i++)
            if ((job->shapes[job->shape_count] =
                     sched_get_shape(side->sched, &pair->cluster->partitions.items[i ? 0 : first], &spec, &unused)))
                job->shape_count++;
        job->sched.eligible_since = job->sched.ages_since = pair->now;
    }
    pair->submitted++;
}

static void enqueue_het(struct side *side, uint32_t first, uint32_t count)
{
    struct twin_job *jobs = &side->jobs[first];
    struct het_component components[3];
    for (uint32_t i = 0; i < count; i++) {
        if (!jobs[i].shape_count)
            return;
        components[i] = (struct het_component){jobs[i].shapes, jobs[i].shape_count};
    }
    for (uint32_t i = 0; i < count; i++)
        jobs[i].sched.next_component = &jobs[(i + 1) % count].sched;
    jobs->whole = sched_get_het_shape(side->sched, components, count, &(struct error){0});
    if (jobs->whole)
        sched_enqueue(side->sched, &jobs->sched, &jobs->whole, 1, 1, first + 1);
}

static void submit(struct pair *pair)
{
    uint32_t first = pair->submitted;
    bool has_hets = has_parts(pair->seed) ? pair->seed % 5 == 0 : pair->seed >= FIRST_HET_SEED;
    bool is_het = has_hets && first + 3 <= JOBS && !pick(&pair->dice, 3);
    uint32_t count = is_het ? 2 + pick(&pair->dice, 2) : 1;
    for (uint32_t i = 0; i < count; i++)
        make_job(pair);
    for (struct side *side = pair->sides; side < pair->sides + 2; side++) {
        struct twin_job *job = &side->jobs[first];
        if (is_het)
            enqueue_het(side, first, count);
        else
            sched_enqueue(side->sched, &job->sched, job->shapes, job->shape_count, 1, first + 1);
        sched_check(side->sched);
    }
    pair->next_arrival = pair->now + pick(&pair->dice, 40);
}

static bool are_alike(const struct alloc *a, const struct alloc *b)
{
    if (!a || !b)
        return a == b;
    bool alike = a->start == b->start && a->end == b->end && a->placement.count == b->placement.count;
    for (size_t i = 0; alike && i < a->placement.count; i++)
        alike = a->placement.items[i].node == b->placement.items[i].node &&
                pool_equals(&a->placement.items[i].pool, &b->placement.items[i].pool);
    return alike;
}

static void compare(const struct pair *pair)
{
    for (uint32_t i = 0; i < pair->submitted; i++) {
        const struct sched_job *job = &pair->sides[0].jobs[i].sched, *naive = &pair->sides[1].jobs[i].sched;
        int64_t unused;
        const char *fault = !are_alike(job->alloc, naive->alloc)                                     ? "what it holds"
                            : !are_alike(sched_booking(job, &unused), sched_booking(naive, &unused)) ? "its booking"
                                                                                                     : NULL;
        if (fault)
            fail_msg("seed %u, job %u, at %d: %s differs", (unsigned)pair->seed, i + 1, (int)(pair->now - START),
                     fault);
        seen.bookings += sched_booking(job, &unused) != NULL;
    }
}

static bool allows_strangers(const struct twin_job *job, const struct gpu *gpu)
{
    const struct shape *shape = job->sched.alloc->shape;
    enum gpu_sharing rule = shape_partition(shape)->defaults.gpu_sharing;
    if (rule == GPU_SHARING_USER)
        return false;
    return rule == GPU_SHARING_ALL || shape_request(shape)->slices.sharing == SHARING_SHARD ||
           gpu->limit == GPU_LIMIT__driver;
}

/* By what each job asked for, and not by the scheduler's own unit. */
static double part_asked(const struct request *request, const struct gpu *gpu)
{
    if (request->slices.sharing == SHARING_SHARD)
        return request->slices.per_node / 3.0;
    return request->gpu_mem_mb ? MIN(1, (double)request->gpu_mem_mb / (double)gpu->bookable_mb)
                               : request->slices.billionths / 1e9;
}

static void check_card(const struct pair *pair, uint32_t node, uint32_t index)
{
    const struct gpu *gpu = &pair->cluster->nodes.items[node].gpus[index];
    const struct twin_job *first = NULL;
    bool has_strangers = false, all_allow = true;
    double booked = 0;
    for (const struct twin_job *job = pair->sides[0].jobs; job < pair->sides[0].jobs + pair->submitted; job++) {
        const struct alloc *alloc = job->sched.alloc;
        for (size_t i = 0; alloc && i < alloc->placement.count; i++) {
            const struct part *part = &alloc->placement.items[i];
            bool is_whole = part->pool.gpus & BIT(index);
            if (part->node != node || (!is_whole && !part->pool.slices[index]))
                continue;
            booked += is_whole ? 1 : part_asked(shape_request(alloc->shape), gpu);
            seen.neighbours += first != NULL;
            first = first ? first : job;
            has_strangers |= alloc->tenant.uid != first->sched.alloc->tenant.uid;
            all_allow &= allows_strangers(job, gpu);
        }
    }
    seen.strangers += has_strangers;
    if (booked > 1 + 1e-9 || (has_strangers && !all_allow))
        fail_msg("seed %u, at %d: GPU %u of node %u is wrongly shared", (unsigned)pair->seed, (int)(pair->now - START),
                 index, node);
}

static void check_cards(const struct pair *pair)
{
    for (uint32_t node = 0; node < NODES; node++)
        for (uint32_t gpu = 0; gpu < pair->cluster->nodes.items[node].gpu_count; gpu++)
            check_card(pair, node, gpu);
}

/* Most jobs end early, and a few late. Returns whether the first to start had only just been submitted. */
static bool run_side(const struct pair *pair, struct side *side)
{
    struct sched_starts starts = {0};
    sched_run(side->sched, pair->now, &starts);
    sched_check(side->sched);
    VEC_EACH (start, &starts) {
        struct twin_job *job = CONTAINER_OF(*start, struct twin_job, sched);
        const struct alloc *alloc = job->sched.alloc;
        uint64_t dice = pair->seed * JOBS + alloc->job_id;
        job->ends = pair->now + 1 + MIN(alloc->end - alloc->start, 3600) * pick(&dice, 110) / 100;
        alloc_list_tres(alloc, pair->cluster, &job->used);
        policy_charge(side->policy, alloc->assoc_policy, &job->used, 1, (double)pair->now);
        seen.backfilled += alloc->backfilled;
        seen.components += job->sched.next_component != NULL;
    }
    size_t count, started = starts.count;
    bool is_new = started && starts.items[0]->eligible_since == pair->now;
    const struct preempt_action *actions = sched_preempt_actions(side->sched, &count);
    for (size_t i = 0; i < count; i++)
        CONTAINER_OF(actions[i].job, struct twin_job, sched)->ends = actions[i].job->alloc->end;
    VEC_FREE(&starts);
    seen.starts += started;
    seen.actions += count;
    return is_new;
}

/* Where the scheduler sees no need of a pass for a submission, one is run all the same, and must not start that job. */
static void run(struct pair *pair)
{
    for (size_t passes = 0; passes < MAX_PASSES; passes++) {
        bool has_news = sched_has_news(pair->sides[0].sched, pair->now);
        if (!has_news && !sched_has_news(pair->sides[1].sched, pair->now))
            return;
        bool started_new = run_side(pair, &pair->sides[1]);
        run_side(pair, &pair->sides[0]);
        if (!has_news && started_new)
            fail_msg("seed %u, at %d: a pass was needed", (unsigned)pair->seed, (int)(pair->now - START));
        seen.passes_saved += !has_news;
        compare(pair);
        if (has_parts(pair->seed))
            check_cards(pair);
    }
    fail_msg("seed %u, at %d: the passes never settle", (unsigned)pair->seed, (int)(pair->now - START));
}

/* Only the first side is asked, so any mark that the question leaves shows as a difference. */
static void ask_what_if(struct pair *pair, const struct twin_job *job, uint32_t id)
{
    SCOPED(whatif_omissions, without);
    SCOPED(numbers, ahead);
    whatif_omit_waiting(&without, &job->sched);
    for (uint32_t other = 1; other <= JOBS; other += 1 + id % 5)
        VEC_PUSH(&without.running, other);
    struct whatif *whatif = whatif_new(pair->sides[0].sched, &without);
    struct shape *const *shapes = job->whole ? &job->whole : job->shapes;
    whatif_watch(whatif, &job->sched, shapes, job->whole ? 1 : job->shape_count, shapes[0], 1, id);
    if (!whatif_run(whatif, pair->now))
        whatif_list_ahead(whatif, false, &without, &ahead);
    seen.forecasts += whatif_foresee(whatif, pair->now) > pair->now;
    whatif_free(whatif);
    sched_check(pair->sides[0].sched);
}

static void disturb(struct pair *pair)
{
    uint32_t event = pick(&pair->dice, 40), node = pick(&pair->dice, NODES), gpus = pick(&pair->dice, 3);
    uint32_t index = pick(&pair->dice, pair->submitted + !pair->submitted);
    if (event == 0)
        end_job(pair, index);
    if (event > 36 && pair->sides[0].jobs[index].sched.ticket_count)
        ask_what_if(pair, &pair->sides[0].jobs[index], index + 1);
    for (struct side *side = pair->sides; side < pair->sides + 2; side++) {
        struct sched_job *job = &side->jobs[index].sched;
        if (event == 1)
            sched_set_usable(side->sched, node, gpus);
        else if (event == 2)
            sched_set_gpus_out(side->sched, node, gpus == 2);
        else if (event < 8 && job->alloc && job->alloc->end != NEVER)
            sched_set_end(side->sched, job, job->alloc->end + 400 * ((int64_t)gpus - 1));
        else if (event == 8)
            sched_want_plan(side->sched, pair->now);
        sched_weigh(side->sched, (double)pair->now, false);
        sched_check(side->sched);
    }
}

/* It has dice of its own, so that all else is as it would be with every node awake. */
static void switch_nodes(struct pair *pair)
{
    for (uint32_t turns = pick(&pair->sleep_dice, 3); turns--;) {
        uint32_t node = pick(&pair->sleep_dice, NODES);
        enum node_sleep sleep = (enum node_sleep)pick(&pair->sleep_dice, SLEEP_LEVELS);
        for (struct side *side = pair->sides; side < pair->sides + 2; side++)
            sched_set_sleep(side->sched, node, sleep);
    }
}

static bool advance(struct pair *pair)
{
    int64_t next = pair->submitted < JOBS ? pair->next_arrival : NEVER;
    for (const struct twin_job *job = pair->sides[1].jobs; job < pair->sides[1].jobs + JOBS; job++)
        next = MIN(next, job->sched.alloc ? job->ends : NEVER);
    if (next == NEVER)
        return false;
    pair->now = MAX(pair->now, MIN(next, sched_wake_time(pair->sides[1].sched)));
    for (size_t i = 0; i < JOBS; i++)
        if (pair->sides[1].jobs[i].sched.alloc && pair->sides[1].jobs[i].ends <= pair->now)
            end_job(pair, i);
    while (pair->submitted < JOBS && pair->next_arrival <= pair->now)
        submit(pair);
    disturb(pair);
    if (pair->has_sleepers)
        switch_nodes(pair);
    return true;
}

static void play(uint64_t seed)
{
    struct pair *pair = pair_new(seed);
    while (advance(pair))
        run(pair);
    pair_free(pair);
}

TEST(its_decisions_are_those_of_a_naive_full_pass)
{
    uint32_t seeds = SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 1; seed <= seeds; seed++)
        play(seed);
    assert_true(seen.starts > seeds * JOBS && seen.backfilled > seeds && seen.bookings > seeds * JOBS);
    assert_true(seen.passes_saved > 0 && seen.actions > 0 && seen.forecasts > 0);
}

TEST(so_are_they_with_shared_cpus_exclusive_users_and_caps)
{
    uint32_t seeds = SHARING_SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    size_t backfilled = seen.backfilled;
    for (uint64_t seed = 0; seed < seeds; seed++)
        play(FIRST_SHARING_SEED + seed);
    assert_true(seen.backfilled > backfilled + seeds);
}

TEST(and_so_they_are_with_heterogeneous_jobs)
{
    uint32_t seeds = HET_SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 0; seed < seeds; seed++)
        play(FIRST_HET_SEED + seed);
    assert_true(seen.components > seeds * JOBS / 2);
}

TEST(so_are_they_with_parts_of_gpus_and_no_card_is_wrongly_shared)
{
    uint32_t seeds = PART_SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    size_t backfilled = seen.backfilled;
    for (uint64_t seed = 0; seed < seeds; seed++)
        play(FIRST_PART_SEED + seed);
    assert_true(seen.backfilled > backfilled + seeds && seen.strangers > seeds && seen.neighbours > seen.strangers);
}

static void play_with_sleepers(uint64_t seed)
{
    static const uint64_t first_seeds[] = {0, FIRST_SHARING_SEED, FIRST_HET_SEED};
    struct pair *pair = pair_new(first_seeds[seed % COUNT(first_seeds)] + seed);
    pair->has_sleepers = true;
    pair->sleep_dice = seed;
    while (advance(pair))
        run(pair);
    pair_free(pair);
}

TEST(so_are_they_with_nodes_that_are_off)
{
    uint32_t seeds = SLEEP_SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    size_t backfilled = seen.backfilled;
    for (uint64_t seed = 1; seed <= seeds; seed++)
        play_with_sleepers(seed);
    assert_true(seen.backfilled > backfilled + seeds);
}

/* These are rare, so each has a seed that comes to it. */

TEST(a_victim_s_minutes_are_not_handed_out_in_the_middle_of_a_pass)
{
    play(258);
}

TEST(a_pass_stops_short_even_if_the_preemptor_that_gives_up_is_its_last_job)
{
    play(609);
}

TEST(a_booking_gains_when_a_start_steers_it_off_a_limited_type_of_gpu)
{
    play(648);
}

TEST(a_job_that_a_reservation_keeps_out_still_has_the_one_ahead_booked)
{
    play(1240);
}

TEST(a_job_is_booked_behind_one_with_no_time_limit_that_starts_as_booked)
{
    play(125);
}

TEST(a_job_with_no_reserve_puts_no_other_behind)
{
    play(832);
}

TEST(an_exclusive_job_is_steered_off_a_limited_type_by_whole_nodes)
{
    play(FIRST_SHARING_SEED + 73);
}

TEST(what_a_preemptor_does_not_take_is_not_handed_out_in_the_middle_of_a_pass)
{
    play(3287);
}

TEST(whether_a_heterogeneous_job_fits_does_not_depend_on_which_nodes_are_off)
{
    play_with_sleepers(92);
}

TEST(with_no_backfill_a_job_that_a_reservation_keeps_out_is_still_booked_for_a_rival)
{
    play(FIRST_PART_SEED + 404);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(its_decisions_are_those_of_a_naive_full_pass),
        CASE(so_are_they_with_shared_cpus_exclusive_users_and_caps),
        CASE(and_so_they_are_with_heterogeneous_jobs),
        CASE(so_are_they_with_parts_of_gpus_and_no_card_is_wrongly_shared),
        CASE(so_are_they_with_nodes_that_are_off),
        CASE(a_victim_s_minutes_are_not_handed_out_in_the_middle_of_a_pass),
        CASE(a_pass_stops_short_even_if_the_preemptor_that_gives_up_is_its_last_job),
        CASE(a_booking_gains_when_a_start_steers_it_off_a_limited_type_of_gpu),
        CASE(a_job_that_a_reservation_keeps_out_still_has_the_one_ahead_booked),
        CASE(a_job_is_booked_behind_one_with_no_time_limit_that_starts_as_booked),
        CASE(a_job_with_no_reserve_puts_no_other_behind),
        CASE(with_no_backfill_a_job_that_a_reservation_keeps_out_is_still_booked_for_a_rival),
        CASE(an_exclusive_job_is_steered_off_a_limited_type_by_whole_nodes),
        CASE(what_a_preemptor_does_not_take_is_not_handed_out_in_the_middle_of_a_pass),
        CASE(whether_a_heterogeneous_job_fits_does_not_depend_on_which_nodes_are_off)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
