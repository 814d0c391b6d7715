/* Random workloads under limits, reservations and preemption, checking what must hold whatever is chosen. */
#include "lib/conf/conf.h"
#include "lib/model/record.h"
#include "lib/policy/charge.h"
#include "lib/policy/fair_share.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/sched/sched.h"
#include "support.h"

enum { JOBS = 80, SEEDS = 60, NODES = 4, START = 1000000, MAINTENANCE_AT = START + 7200, MAINTENANCE_S = 1800 };

#define CLUSTER                                                                                                        \
    "GresTypes=gpu\nLicenses=tool:3\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=500\n"                          \
    "NodeName=a[1-3] Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000 Gres=gpu:x:4\n"                      \
    "NodeName=b CPUs=8 RealMemory=8000 Gres=gpu:y:2\nPartitionName=p Nodes=ALL Default=YES\n"

static const char pairs[] = "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia0 Cores=0-3 Links=-1,2,0,0\n"
                            "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia1 Cores=0-3 Links=2,-1,0,0\n"
                            "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia2 Cores=4-7 Links=0,0,-1,2\n"
                            "NodeName=a[1-3] Name=gpu Type=x File=/dev/nvidia3 Cores=4-7 Links=0,0,2,-1\n";

/* limits_hold() repeats these numbers. */
static const char accounts[] =
    "QOS - 'low':MaxTRESPerUser=gres/gpu:x=3:MaxJobsPerUser=4:GraceTime=30\n"
    "QOS - 'high':Priority=10:Preempt='low':MaxTRESPerAccount=node=2:MaxTRESPerNode=cpu=12\n"
    "Cluster - 'c':QOS='normal,low,high'\nParent - 'root'\nAccount - 'lab':GrpTRES=gres/gpu=7,cpu=30\n"
    "Account - 'other':GrpJobs=5:GrpTRESRunMins=cpu=900\nParent - 'lab'\nAccount - 'team':GrpTRES=mem=9000\n"
    "User - 'ann':MaxJobs=3\nParent - 'team'\nUser - 'bob'\nParent - 'other'\nUser - 'cat'\nUser - 'dan'\n";

struct trial_job {
    struct sched_job sched;
    struct shape *shape;
    JobSpec spec;
    int64_t arrives, ends, promised;
    uint32_t percent; /* of its time that it uses */
    bool done;
};

struct world {
    struct cluster *cluster;
    struct policy *policy;
    struct sched *sched;
    struct trial_job jobs[JOBS];
    int64_t now;
    uint64_t seed;
};

static struct {
    size_t promises, backfilled, limited, preempted;
} seen;

static struct world *world_new(const char *settings, const char *dump)
{
    SCOPED(problems, problems);
    SCOPED(arena, arena);
    struct world *world = xcalloc(1, sizeof(*world));
    write_text("slurm.conf", arena_printf(&arena, "%s" CLUSTER, settings));
    write_text("gres.conf", pairs);
    world->cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(world->cluster);
    struct error err;
    Accounts *loaded = accounts_from_dump(world->cluster, dump, &err);
    if (!loaded)
        fail_msg("%s", err.text);
    world->policy = policy_new(loaded);
    policy_reset(world->policy, world->cluster, NULL);
    world->sched = sched_new(world->cluster, world->policy);
    world->now = START;
    for (uint32_t node = 0; node < NODES; node++)
        sched_set_usable(world->sched, node, true);
    return world;
}

static void world_free(struct world *world)
{
    for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++) {
        sched_dequeue(world->sched, &job->sched);
        sched_release(world->sched, &job->sched);
    }
    for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
        if (job->shape)
            sched_put_shape(world->sched, job->shape);
    sched_free(world->sched);
    policy_free(world->policy);
    cluster_free(world->cluster);
    free(world);
}

/* Of the first node, or of all. */
static void reserve(struct world *world, uint32_t nodes)
{
    struct sched_reservation reservation = {"work", {.start = MAINTENANCE_AT, .end = MAINTENANCE_AT + MAINTENANCE_S}};
    for (uint32_t node = 0; node < nodes; node++)
        VEC_PUSH(&reservation.alloc.placement, (struct part){node, .pool = *sched_serving_on(world->sched, node)});
    sched_put_reservation(world->sched, &reservation);
}

static JobSpec random_spec(uint64_t *seed)
{
    JobSpec spec = JOB_SPEC__INIT;
    spec.user = ONE_OF(seed, "ann", "bob", "cat", "dan");
    spec.qos = ONE_OF(seed, "normal", "low", "low", "high");
    spec.gres = ONE_OF(seed, "", "", "gpu:1", "gpu:1", "gpu:x:2", "gpu:2", "gpu:y:1", "gpu:3");
    spec.gpu_links = ONE_OF(seed, "", "", "require");
    spec.licenses = ONE_OF(seed, "", "", "", "", "tool:1", "tool:2");
    spec.min_nodes = spec.max_nodes = pick(seed, 4) ? 1 : 2;
    spec.cpus_per_task = 2 * (1 + pick(seed, 4));
    spec.time_limit_min = 1 + pick(seed, 60);
    return spec;
}

static void enqueue(struct world *world, struct trial_job *job)
{
    job->sched.eligible_since = job->sched.ages_since = world->now;
    job->promised = NEVER;
    sched_enqueue(world->sched, &job->sched, &job->shape, 1, 1, (uint32_t)(job - world->jobs) + 1);
    sched_check(world->sched);
}

static void make_jobs(struct world *world, uint64_t seed, bool end_early)
{
    struct error unused;
    world->seed = seed;
    for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++) {
        job->spec = random_spec(&seed);
        job->arrives = (job == world->jobs ? START : job[-1].arrives) + pick(&seed, 200);
        job->percent = end_early ? 1 + pick(&seed, 100) : 100;
        job->shape = sched_get_shape(world->sched, world->cluster->partitions.items, &job->spec, &unused);
        job->done = !job->shape || shape_bar(job->shape);
    }
}

struct sum {
    double jobs, cpus, gpus, x_gpus, mem_mb, cpu_minutes, tools;
    uint64_t nodes;
};

/* Of the running jobs of these users with these QOS. It does not use the scheduler's own sums. */
static struct sum add_up(const struct world *world, const char *users, const char *qos)
{
    struct sum sum = {0};
    for (const struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++) {
        if (!job->sched.alloc || !list_has(users, job->spec.user) || (qos && !streq(qos, job->spec.qos)))
            continue;
        sum.jobs++;
        sum.tools += *job->spec.licenses ? job->spec.licenses[strlen("tool:")] - '0' : 0;
        VEC_EACH (part, &job->sched.alloc->placement) {
            sum.cpus += part->pool.cpu_count;
            sum.cpu_minutes += part->pool.cpu_count * (double)(job->sched.alloc->end - world->now) / 60;
            sum.gpus += count_bits(part->pool.gpus);
            sum.x_gpus += part->node < 3 ? count_bits(part->pool.gpus) : 0;
            sum.mem_mb += (double)part->mem_mb;
            sum.nodes |= BIT(part->node);
        }
    }
    return sum;
}

static bool limits_hold(const struct world *world)
{
    static const char *const users[] = {"ann", "bob", "cat", "dan"}, *const accounts_users[] = {"ann", "bob",
                                                                                                "cat,dan"};
    struct sum lab = add_up(world, "ann,bob", NULL), other = add_up(world, "cat,dan", NULL);
    bool hold = lab.gpus <= 7 && lab.cpus <= 30 && other.jobs <= 5 && other.cpu_minutes <= 900.001 &&
                add_up(world, "bob", NULL).mem_mb <= 9000 && lab.tools + other.tools <= 3;
    /* The QOS's own MaxJobsPerUser takes the place of the association's. */
    hold &= add_up(world, "ann", "normal").jobs + add_up(world, "ann", "high").jobs <= 3;
    for (size_t i = 0; i < COUNT(users); i++)
        hold &= add_up(world, users[i], "low").x_gpus <= 3 && add_up(world, users[i], "low").jobs <= 4;
    for (size_t i = 0; i < COUNT(accounts_users); i++)
        hold &= count_bits(add_up(world, accounts_users[i], "high").nodes) <= 2;
    return hold;
}

static void assert_nothing_shared(const struct world *world)
{
    const struct sched_reservation *reserved = sched_find_reservation(world->sched, "work");
    struct pool used[NODES] = {0};
    for (const struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++) {
        const struct alloc *alloc = job->sched.alloc;
        for (size_t i = 0; alloc && i < alloc->placement.count; i++) {
            const struct part *part = &alloc->placement.items[i];
            struct pool pool = part->pool;
            pool.cpus[0] = alloc->yields_cpus ? 0 : pool.cpus[0];
            assert_int_equal(used[part->node].cpus[0] & pool.cpus[0], 0);
            assert_int_equal(used[part->node].gpus & pool.gpus, 0);
            pool_add(&used[part->node], &pool);
            assert_true(used[part->node].mem_mb <= world->cluster->nodes.items[part->node].mem_mb);
            assert_false(reserved && part->node < reserved->alloc.placement.count &&
                         alloc->start < MAINTENANCE_AT + MAINTENANCE_S && alloc->end > MAINTENANCE_AT);
        }
    }
}

static void take_preempt_actions(struct world *world)
{
    size_t count;
    const struct preempt_action *actions = sched_preempt_actions(world->sched, &count);
    for (const struct preempt_action *action = actions; action && action < actions + count; action++) {
        struct trial_job *job = CONTAINER_OF(action->job, struct trial_job, sched);
        assert_string_equal(job->spec.qos, "low");
        seen.preempted++;
        job->ends = action->mode == PREEMPT_SUSPEND ? NEVER
                    : action->mode == PREEMPT_OFF   ? world->now + 1
                                                    : MIN(job->ends, job->sched.alloc->end);
    }
}

static void run(struct world *world, bool plans)
{
    if (plans)
        sched_want_plan(world->sched, world->now);
    while (sched_has_news(world->sched, world->now)) {
        struct sched_starts starts = {0};
        sched_run(world->sched, world->now, &starts);
        sched_check(world->sched);
        VEC_EACH (start, &starts) {
            struct trial_job *job = CONTAINER_OF(*start, struct trial_job, sched);
            job->ends = world->now + MAX(1, (int64_t)job->spec.time_limit_min * 60 * job->percent / 100);
            seen.backfilled += job->sched.alloc->backfilled;
        }
        VEC_FREE(&starts);
        take_preempt_actions(world);
    }
}

/* Moves to the next arrival or end. False when there is none. */
static bool advance(struct world *world)
{
    int64_t next = sched_wake_time(world->sched);
    for (const struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
        next = MIN(next, job->sched.alloc                              ? job->ends
                         : !job->done && !sched_is_queued(&job->sched) ? job->arrives
                                                                       : NEVER);
    if (next == NEVER || next > START + 100 * 86400)
        return false;
    world->now = MAX(world->now, next);
    for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++) {
        if (job->sched.alloc && job->ends <= world->now) {
            job->done = !job->sched.alloc->is_preempted;
            sched_release(world->sched, &job->sched);
            sched_check(world->sched);
        }
        if (!job->done && !job->sched.alloc && !sched_is_queued(&job->sched) && job->arrives <= world->now)
            enqueue(world, job);
    }
    return true;
}

static void assert_all_ran(const struct world *world)
{
    for (const struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
        if (!job->done)
            fail_msg("seed %u: job %d never ran: reason %d, limit on %s; %s %s %s -N%u -c%u -t%u",
                     (unsigned)world->seed, (int)(job - world->jobs) + 1, sched_why(&job->sched),
                     sched_pending_cause(&job->sched).limit ? sched_pending_cause(&job->sched).limit->record->tres
                                                            : "nothing",
                     job->spec.user, job->spec.qos, job->spec.gres, job->spec.min_nodes, job->spec.cpus_per_task,
                     job->spec.time_limit_min);
}

static uint32_t seeds(void)
{
    uint32_t count = SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &count));
    return count;
}

/* Node b has two GPUs and no links. These jobs cannot use it, so they need more of type x than their QOS allows. */
static void drop_infeasible(struct world *world)
{
    for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
        job->done |= streq(job->spec.qos, "low") && job->spec.min_nodes > 1 &&
                     (streq(job->spec.gres, "gpu:3") || (streq(job->spec.gres, "gpu:2") && *job->spec.gpu_links));
}

TEST(no_limit_is_ever_exceeded_and_every_feasible_job_runs)
{
    static const char *const modes[] = {"", "PreemptType=preempt/qos\nPreemptMode=REQUEUE\n",
                                        "PreemptType=preempt/qos\nPreemptMode=SUSPEND,GANG\n"};
    seen.limited = seen.preempted = 0;
    for (uint64_t seed = 1; seed <= seeds(); seed++) {
        SCOPED(buf, settings);
        buf_printf(&settings, "AccountingStorageEnforce=limits,qos\nPriorityWeightQOS=%u\n%s",
                   100 * (unsigned)(seed % 2), modes[seed % 3]);
        struct world *world = world_new(settings.data, accounts);
        reserve(world, seed % 3 == 2 ? 0 : (uint32_t)(seed % 5));
        make_jobs(world, seed, seed % 4);
        drop_infeasible(world);
        while (advance(world)) {
            run(world, seed % 5 == 0);
            if (!limits_hold(world))
                fail_msg("seed %u: a limit is exceeded", (unsigned)seed);
            assert_nothing_shared(world);
            for (const struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
                seen.limited += sched_why(&job->sched) == REASON__OverLimit;
        }
        assert_all_ran(world);
        world_free(world);
    }
    assert_true(seen.limited > seeds() && seen.preempted > seeds());
}

/* With `only_first`, of the job at the head of the queue. */
static void check_promises(struct world *world, bool only_first)
{
    for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++) {
        int64_t start;
        if (!sched_is_queued(&job->sched))
            continue;
        if (world->now >= job->promised)
            fail_msg("seed %u: job %d is late", (unsigned)world->seed, (int)(job - world->jobs) + 1);
        if (sched_booking(&job->sched, &start)) {
            seen.promises += job->promised == NEVER;
            job->promised = MIN(job->promised, start);
        }
        if (only_first)
            return;
    }
}

/* When a job ends early, one that comes first may move into another's plan. So then only the head's promise holds. */
TEST(backfill_never_delays_a_planned_start)
{
    seen.promises = seen.backfilled = 0;
    for (uint64_t seed = 1; seed <= seeds(); seed++) {
        struct world *world = world_new("PriorityType=priority/basic\n", accounts);
        bool end_early = seed % 2;
        reserve(world, (uint32_t)(seed % 3));
        make_jobs(world, seed, end_early);
        for (struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
            job->done |= *job->spec.licenses != '\0'; /* a job that lacks licences has no place in the plan */
        while (advance(world)) {
            run(world, true);
            check_promises(world, end_early);
            assert_nothing_shared(world);
        }
        assert_all_ran(world);
        world_free(world);
    }
    assert_true(seen.promises > 10 * seeds() && seen.backfilled > 10 * seeds());
}

/* The fewest of the jobs on one of the linked nodes whose going frees a linked pair and that many CPUs. */
static uint32_t fewest_by_trying_all(const struct world *world, uint32_t cpus)
{
    uint32_t fewest = UINT32_MAX;
    for (uint32_t node = 0; node < 3; node++) {
        const struct pool *held[16];
        size_t count = 0;
        for (const struct trial_job *job = world->jobs; job < world->jobs + JOBS; job++)
            if (job->sched.alloc && job->sched.alloc->placement.items->node == node && streq(job->spec.qos, "low"))
                held[count++] = &job->sched.alloc->placement.items->pool;
        for (uint64_t set = 0; set < BIT(count); set++) {
            struct pool free = *sched_free_on(world->sched, node);
            EACH_BIT (index, set)
                pool_add(&free, held[index]);
            if (free.cpu_count >= cpus && ((free.gpus & 3) == 3 || (free.gpus & 12) == 12))
                fewest = MIN(fewest, count_bits(set));
        }
    }
    return fewest;
}

static struct trial_job *submit(struct world *world, size_t index, JobSpec spec)
{
    struct error unused;
    struct trial_job *job = &world->jobs[index];
    job->spec = spec;
    job->shape = sched_get_shape(world->sched, world->cluster->partitions.items, &job->spec, &unused);
    enqueue(world, job);
    run(world, false);
    return job;
}

static void fill_at_random(struct world *world, uint64_t *seed)
{
    for (size_t i = 0; i + 1 < JOBS; i++) {
        JobSpec spec = JOB_SPEC__INIT;
        spec.qos = ONE_OF(seed, "low", "low", "low", "normal");
        spec.gres = ONE_OF(seed, "gpu:x:1", "gpu:x:1", "gpu:x:1", "gpu:x:2", "");
        spec.cpus_per_task = 2 * (1 + pick(seed, 2));
        sched_dequeue(world->sched, &submit(world, i, spec)->sched);
        if (!pick(seed, 3))
            sched_release(world->sched, &world->jobs[pick(seed, (uint32_t)i + 1)].sched);
    }
}

TEST(preemption_takes_the_fewest_victims_that_free_a_linked_pair)
{
    size_t with_several = 0;
    for (uint64_t turn = 1, seed = 1; turn <= seeds(); turn++) {
        struct world *world = world_new("PreemptType=preempt/qos\nPreemptMode=REQUEUE\n", accounts);
        JobSpec spec = JOB_SPEC__INIT;
        fill_at_random(world, &seed);
        spec.qos = "high";
        spec.gres = "gpu:x:2";
        spec.gpu_links = "require";
        spec.cpus_per_task = 2 * (1 + pick(&seed, 6));
        uint32_t fewest = fewest_by_trying_all(world, spec.cpus_per_task);
        seen.preempted = 0;
        struct trial_job *job = submit(world, JOBS - 1, spec);
        assert_int_equal(seen.preempted, fewest == UINT32_MAX ? 0 : fewest);
        for (struct trial_job *other = world->jobs; other < job; other++)
            if (other->sched.alloc && other->sched.alloc->is_preempted)
                sched_release(world->sched, &other->sched);
        run(world, false);
        assert_int_equal(job->sched.alloc != NULL, fewest != UINT32_MAX);
        with_several += seen.preempted > 1;
        world_free(world);
    }
    assert_true(with_several > seeds() / 10);
}

static struct member *member_of(struct world *world, const char *account, const char *user)
{
    return policy_member(world->policy, tree_find(&world->policy->tree, account, user, ""));
}

static void use(struct world *world, const char *user, double cpus, double from, double to)
{
    SCOPED(tres_list, used);
    JobSpec spec = JOB_SPEC__INIT;
    spec.user = (char *)user;
    tres_add(&used, "billing", cpus);
    const struct assoc_policy *assoc_policy =
        policy_assoc_policy(world->policy, &spec, world->cluster->partitions.items);
    policy_charge(world->policy, assoc_policy, &used, 1, from);
    policy_charge(world->policy, assoc_policy, &used, -1, to);
}

/* Worked by the rules of Slurm's "Fair Tree Fairshare Algorithm": a level is the share among siblings over the use
 * among them. Elvis has used the most of anyone, and comes first because his account is the less served. */
TEST(fair_tree_ranks_a_worked_example)
{
    static const struct {
        const char *account, *user;
        double use, effective, level;
    } rows[] = {{"elvis", "elvis", 554, 1, 1},
                {"beatles", "mccartney", 37, 0.054734, 4.567568},
                {"beatles", "lennon", 102, 0.150888, 1.656863},
                {"beatles", "starr", 236, 0.349112, 0.716102},
                {"beatles", "harrison", 301, 0.445266, 0.561462}};
    struct world *world =
        world_new("PriorityWeightFairshare=1000\nPriorityDecayHalfLife=0\n",
                  "Parent - 'root'\nUser - 'root':Fairshare=0\nAccount - 'beatles':Fairshare=500\n"
                  "Account - 'elvis':Fairshare=500\nParent - 'elvis'\nUser - 'elvis'\nParent - 'beatles'\n"
                  "User - 'harrison':Fairshare=25\nUser - 'lennon':Fairshare=25\n"
                  "User - 'mccartney':Fairshare=25\nUser - 'starr':Fairshare=25\n");
    for (size_t i = 0; i < COUNT(rows); i++)
        use(world, rows[i].user, rows[i].use, START + (double)i, START + (double)i + 1);
    policy_rank(world->policy, START + 10);
    assert_float_equal(member_of(world, "beatles", "")->level, 0.909763, 1e-6);
    assert_float_equal(member_of(world, "elvis", "")->level, 1.110108, 1e-6);
    for (size_t i = 0; i < COUNT(rows); i++) {
        const struct member *member = member_of(world, rows[i].account, rows[i].user);
        assert_float_equal(member->effective_usage, rows[i].effective, 1e-6);
        assert_float_equal(member->level, rows[i].level, 1e-6);
        assert_float_equal(member->fair_share, (6.0 - (double)i) / 6, 1e-6); /* root is a sixth user, and last */
    }
    world_free(world);
}

/* Accounts a and b and the user solo are level. So a's and b's users are ranked together, and solo ties with the best.
 */
TEST(fair_tree_breaks_ties_by_the_manuals_rules)
{
    static const struct {
        const char *account, *user;
        double use, rank;
    } rows[] = {
        {"a", "a1", 10, 6}, {"root", "solo", 100, 6}, {"b", "b1", 50, 4}, {"b", "b2", 50, 4}, {"a", "a2", 90, 2}};
    struct world *world =
        world_new("PriorityWeightFairshare=1000\nPriorityDecayHalfLife=0\n",
                  "Parent - 'root'\nUser - 'root':Fairshare=0\nUser - 'solo'\nAccount - 'a'\nAccount - 'b'\n"
                  "Parent - 'a'\nUser - 'a1'\nUser - 'a2'\nParent - 'b'\nUser - 'b1'\nUser - 'b2'\n");
    for (size_t i = 0; i < COUNT(rows); i++)
        use(world, rows[i].user, rows[i].use, START + (double)i, START + (double)i + 1);
    policy_rank(world->policy, START + 10);
    for (size_t i = 0; i < COUNT(rows); i++)
        assert_float_equal(member_of(world, rows[i].account, rows[i].user)->fair_share, rows[i].rank / 6, 1e-6);
    world_free(world);
}

TEST(use_halves_in_a_half_life)
{
    struct world *world = world_new("PriorityWeightFairshare=1000\nPriorityDecayHalfLife=1-0\n", accounts);
    use(world, "bob", 1000, START, START + 1);
    const struct tally *tally = meter_tally(member_of(world, "lab", "")->meter, BILLED);
    assert_float_equal(tally_at(tally, START + 1), 1000, 0.01);
    assert_float_equal(tally_at(tally, START + 1 + 86400), 500, 0.01);
    world_free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(no_limit_is_ever_exceeded_and_every_feasible_job_runs),
        CASE(backfill_never_delays_a_planned_start),
        CASE(preemption_takes_the_fewest_victims_that_free_a_linked_pair),
        CASE(fair_tree_ranks_a_worked_example),
        CASE(fair_tree_breaks_ties_by_the_manuals_rules),
        CASE(use_halves_in_a_half_life),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
