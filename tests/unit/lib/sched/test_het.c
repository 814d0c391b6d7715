/* Heterogeneous jobs: where and when they start, beside a search of every choice of nodes; and random workloads under
 * limits and preemption, checking what must hold whatever is chosen. */
#include <assert.h>

#include "lib/conf/conf.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/sched/sched.h"
#include "support.h"

enum { NODES = 5, JOBS = 90, MOST_PARTS = 3, START = 1000000, MAX_PASSES = 50 };
enum { MAX_USER_CPUS = 24, MAX_USER_JOBS = 5, TOOLS = 3 };

#define CLUSTER                                                                                                        \
    "GresTypes=gpu\nLicenses=tool:3\nSelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=10\n"                           \
    "SchedulerParameters=bf_resolution=1\nPriorityType=priority/basic\n"                                               \
    "NodeName=a[0-1] CPUs=8 RealMemory=8000 Gres=gpu:4\nNodeName=a2 CPUs=4 RealMemory=8000 Gres=gpu:2\n"               \
    "NodeName=a[3-4] CPUs=12 RealMemory=8000\nPartitionName=p Nodes=ALL Default=YES\n"

static const uint32_t node_cpus[NODES] = {8, 8, 4, 12, 12}, node_gpus[NODES] = {4, 4, 2, 0, 0};

static const char accounts[] = "QOS - 'low':GraceTime=30\nQOS - 'high':Priority=10:Preempt='low'\n"
                               "Cluster - 'c':QOS='normal,low,high'\nParent - 'root'\nAccount - 'lab'\nParent - 'lab'\n"
                               "User - 'ann':GrpTRES=cpu=24\nUser - 'bob':MaxJobs=5\nUser - 'cat'\n";

/* A plain job, or one component. It wants so many CPUs and GPUs on each of its nodes. */
struct part_job {
    struct sched_job sched;
    struct shape *shape, *whole;
    JobSpec spec;
    uint32_t nodes, cpus, gpus;
    uint32_t size; /* of the job that it is the first component of; 0 for a later one */
    int64_t ends;
};

struct world {
    struct cluster *cluster;
    struct policy *policy;
    struct sched *sched;
    struct part_job jobs[JOBS];
    uint32_t count;
    int64_t now;
    uint64_t seed, dice;
};

static struct world *world_new(const char *settings, uint64_t seed)
{
    SCOPED(problems, problems);
    SCOPED(arena, arena);
    struct world *world = xcalloc(1, sizeof(*world));
    write_text("slurm.conf", arena_printf(&arena, "%s" CLUSTER, settings));
    world->cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(world->cluster);
    world->policy = policy_new(accounts_from_dump(world->cluster, accounts, &(struct error){0}));
    policy_reset(world->policy, world->cluster, NULL);
    world->sched = sched_new(world->cluster, world->policy);
    world->now = START;
    world->seed = world->dice = seed;
    for (uint32_t node = 0; node < NODES; node++)
        sched_set_usable(world->sched, node, true);
    return world;
}

static void world_free(struct world *world)
{
    for (struct part_job *job = world->jobs; job < world->jobs + world->count; job++) {
        sched_dequeue(world->sched, &job->sched);
        sched_release(world->sched, &job->sched);
        if (job->whole)
            sched_put_shape(world->sched, job->whole);
        sched_put_shape(world->sched, job->shape);
    }
    sched_free(world->sched);
    policy_free(world->policy);
    cluster_free(world->cluster);
    free(world);
}

static void expect(const struct world *world, bool holds, const char *what)
{
    if (!holds)
        fail_msg("seed %u, at %d: %s", (unsigned)world->seed, (int)(world->now - START), what);
}

/* One that could run by itself. */
static struct part_job *add_part(struct world *world, const JobSpec *owner)
{
    static char *const gres[] = {"", "gpu:1", "gpu:2", "gpu:3"};
    struct part_job *job = &world->jobs[world->count++];
    while (!job->shape) {
        job->nodes = 1 + !pick(&world->dice, 3);
        job->cpus = 1 + pick(&world->dice, 10);
        job->gpus = pick(&world->dice, 2) ? pick(&world->dice, 4) : 0;
        job->spec = *owner;
        job->spec.min_nodes = job->spec.max_nodes = job->nodes;
        job->spec.cpus_per_task = job->cpus;
        job->spec.gres = gres[job->gpus];
        job->spec.time_limit_min = 1 + pick(&world->dice, 30);
        job->shape = sched_get_shape(world->sched, world->cluster->partitions.items, &job->spec, &(struct error){0});
    }
    return job;
}

/* Queues the last `size` that were added as one job, unless it is refused or barred. */
static struct part_job *submit(struct world *world, uint32_t size)
{
    struct part_job *first = &world->jobs[world->count - size];
    struct het_component components[MOST_PARTS];
    first->size = size;
    for (uint32_t i = 0; i < size && size > 1; i++) {
        components[i] = (struct het_component){&first[i].shape, 1};
        first[i].sched.next_component = &first[(i + 1) % size].sched;
    }
    if (size > 1)
        first->whole = sched_get_het_shape(world->sched, components, size, &(struct error){0});
    if (size == 1 || first->whole)
        sched_enqueue(world->sched, &first->sched, size > 1 ? &first->whole : &first->shape, 1, 1,
                      world->count - size + 1);
    return first;
}

static void check_start(const struct world *world, const struct part_job *first)
{
    uint64_t taken = 0;
    for (const struct part_job *job = first; job < first + first->size; job++) {
        const struct alloc *alloc = job->sched.alloc;
        expect(world, alloc && alloc->start == world->now, "a job starts without one of its components");
        assert(alloc);
        expect(world, alloc->job_id == job - world->jobs + 1, "a component has the wrong id");
        expect(world, alloc->placement.count == job->nodes, "a component has the wrong number of nodes");
        VEC_EACH (part, &alloc->placement) {
            expect(world, part->pool.cpu_count == job->cpus && count_bits(part->pool.gpus) == job->gpus,
                   "a component does not get what it asked for");
            expect(world, !(taken & BIT(part->node)) || shape_het(first->whole)->shares_nodes, "a node is shared");
            taken |= BIT(part->node);
        }
    }
}

static void run_once(struct world *world)
{
    struct sched_starts starts = {0};
    sched_run(world->sched, world->now, &starts);
    sched_check(world->sched);
    VEC_EACH (start, &starts) {
        struct part_job *job = CONTAINER_OF(*start, struct part_job, sched);
        check_start(world, job);
        job->ends = job->sched.alloc->end;
    }
    VEC_FREE(&starts);
}

/* ---- Beside a search of every choice ---- */

struct vacancy {
    uint32_t cpus[NODES], gpus[NODES];
};

static struct vacancy vacancy_at(const struct world *world, int64_t time)
{
    struct vacancy vacancy;
    memcpy(vacancy.cpus, node_cpus, sizeof(node_cpus));
    memcpy(vacancy.gpus, node_gpus, sizeof(node_gpus));
    for (const struct part_job *job = world->jobs; job < world->jobs + world->count; job++) {
        for (size_t i = 0; job->sched.alloc && job->ends > time && i < job->nodes; i++) {
            vacancy.cpus[job->sched.alloc->placement.items[i].node] -= job->cpus;
            vacancy.gpus[job->sched.alloc->placement.items[i].node] -= job->gpus;
        }
    }
    return vacancy;
}

static bool take_nodes(const struct part_job *job, uint64_t nodes, bool may_share, struct vacancy *vacancy)
{
    EACH_BIT (node, nodes) {
        if (vacancy->cpus[node] < job->cpus || vacancy->gpus[node] < job->gpus)
            return false;
        vacancy->cpus[node] = may_share ? vacancy->cpus[node] - job->cpus : 0;
        vacancy->gpus[node] -= job->gpus;
    }
    return count_bits(nodes) == job->nodes;
}

/* Each choice has a set of nodes for each component. */
static bool could_fit(const struct part_job *first, bool may_share, struct vacancy vacancy)
{
    for (uint64_t choice = 0; choice < BIT(NODES * first->size); choice++) {
        struct vacancy left = vacancy;
        uint32_t placed = 0;
        while (placed < first->size &&
               take_nodes(&first[placed], choice >> (NODES * placed) & first_bits(NODES), may_share, &left))
            placed++;
        if (placed == first->size)
            return true;
    }
    return false;
}

static int64_t earliest_start(const struct world *world, const struct part_job *first, bool may_share)
{
    int64_t earliest = could_fit(first, may_share, vacancy_at(world, world->now)) ? world->now : NEVER;
    for (const struct part_job *job = world->jobs; job < first; job++)
        if (job->sched.alloc && job->ends < earliest && could_fit(first, may_share, vacancy_at(world, job->ends)))
            earliest = job->ends;
    return earliest;
}

static void fill_at_random(struct world *world, const JobSpec *owner)
{
    for (uint32_t left = pick(&world->dice, 9); left--;) {
        add_part(world, owner);
        struct part_job *job = submit(world, 1);
        run_once(world);
        sched_dequeue(world->sched, &job->sched);
    }
}

/* Returns whether the job is placed as well as it can be. That is certain for two components on nodes of their own, if
 * either takes only one. */
static bool place_one(struct world *world)
{
    JobSpec owner = JOB_SPEC__INIT;
    owner.user = "cat";
    fill_at_random(world, &owner);
    uint32_t size = 2 + !pick(&world->dice, 4);
    for (uint32_t i = 0; i < size; i++)
        add_part(world, &owner);
    struct part_job *first = submit(world, size);
    bool fits_apart = could_fit(first, false, vacancy_at(world, NEVER));
    bool is_easy = fits_apart && size == 2 && MIN(first[0].nodes, first[1].nodes) == 1;
    int64_t best = earliest_start(world, first, !fits_apart);
    if (!first->whole || shape_het(first->whole)->shares_nodes == fits_apart) {
        expect(world, !is_easy, "a job that fits is refused, or made to share");
        return best == NEVER;
    }
    int64_t start = world->now;
    sched_want_plan(world->sched, world->now);
    run_once(world);
    for (uint32_t i = 0; i < size && !first->sched.alloc; i++) {
        int64_t own;
        const struct alloc *booked = sched_booking(&first[i].sched, &own);
        expect(world, booked && booked->shape == first[i].shape && (!i || own == start), "it is not booked as one");
        start = own;
    }
    expect(world, start >= best, "it is given more than there is");
    expect(world, start == best || !is_easy, "it could start sooner");
    return start == best;
}

TEST(a_job_starts_or_is_booked_as_soon_as_any_choice_of_nodes_allows)
{
    uint32_t seeds = 500, best = 0;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        struct world *world = world_new("", seed);
        best += place_one(world);
        world_free(world);
    }
    print_message("%u of %u are placed as well as they can be\n", best, seeds);
    assert_true(best >= seeds * 0.97);
}

/* ---- Workloads ---- */

static struct {
    size_t promises, preempted_hets, het_preemptors;
} seen;

static void submit_any(struct world *world, bool has_rules)
{
    JobSpec owner = JOB_SPEC__INIT;
    uint32_t size = pick(&world->dice, 2) ? 1 : 2 + pick(&world->dice, 2);
    owner.user = has_rules ? ONE_OF(&world->dice, "ann", "bob", "cat") : "cat";
    owner.qos = ONE_OF(&world->dice, "normal", "low", "low", "high");
    for (uint32_t i = 0; i < size; i++) {
        owner.qos = pick(&world->dice, 8) ? owner.qos : "normal";
        owner.licenses = has_rules && !pick(&world->dice, 6) ? "tool:1" : "";
        add_part(world, &owner);
    }
    submit(world, size);
}

static void check_limits(const struct world *world)
{
    uint32_t cpus = 0, jobs = 0, tools = 0;
    struct pool used[NODES] = {0};
    for (const struct part_job *job = world->jobs; job < world->jobs + world->count; job++) {
        if (!job->sched.alloc)
            continue;
        cpus += streq(job->spec.user, "ann") ? job->nodes * job->cpus : 0;
        jobs += streq(job->spec.user, "bob");
        tools += *job->spec.licenses != '\0';
        VEC_EACH (part, &job->sched.alloc->placement) {
            uint64_t busy_cpus = job->sched.alloc->yields_cpus ? 0 : part->pool.cpus[0];
            expect(world, !(used[part->node].cpus[0] & busy_cpus) && !(used[part->node].gpus & part->pool.gpus),
                   "two jobs have the same CPU or GPU");
            used[part->node].cpus[0] |= busy_cpus;
            used[part->node].gpus |= part->pool.gpus;
        }
    }
    expect(world, cpus <= MAX_USER_CPUS && jobs <= MAX_USER_JOBS && tools <= TOOLS, "a limit is broken");
}

static void check_preemptions(struct world *world)
{
    size_t count;
    const struct preempt_action *actions = sched_preempt_actions(world->sched, &count);
    for (const struct preempt_action *action = actions; count && action < actions + count; action++) {
        const struct alloc *alloc = action->job->alloc;
        CONTAINER_OF(action->job, struct part_job, sched)->ends = alloc->end;
        EACH_COMPONENT (other, action->job) {
            if (!other->alloc)
                continue;
            expect(world, streq(CONTAINER_OF(other, struct part_job, sched)->spec.qos, "low"), "a victim was safe");
            expect(world, other->alloc->is_preempted == alloc->is_preempted, "only part of a job is preempted");
            expect(world, other->alloc->yields_cpus == alloc->yields_cpus, "only part of a job is suspended");
        }
        seen.preempted_hets += action->job->next_component != NULL;
        seen.het_preemptors += action->for_job && world->jobs[action->for_job - 1].size > 1;
    }
}

static void settle(struct world *world)
{
    for (size_t passes = 0; sched_has_news(world->sched, world->now); passes++) {
        expect(world, passes < MAX_PASSES, "the passes never settle");
        run_once(world);
        check_limits(world);
        check_preemptions(world);
    }
}

/* False once nothing runs and nothing more is to come. */
static bool advance(struct world *world, bool has_rules)
{
    bool has_more = world->count + MOST_PARTS <= JOBS;
    int64_t arrival = has_more ? world->now + 1 + pick(&world->dice, 300) : NEVER;
    int64_t next = arrival;
    for (const struct part_job *job = world->jobs; job < world->jobs + world->count; job++)
        next = MIN(next, job->sched.alloc ? job->ends : NEVER);
    if (next == NEVER)
        return false;
    world->now = next;
    for (struct part_job *job = world->jobs; job < world->jobs + world->count; job++)
        if (job->sched.alloc && job->ends <= next)
            sched_release(world->sched, &job->sched);
    if (next == arrival)
        submit_any(world, has_rules);
    return true;
}

static struct part_job *first_waiting(struct world *world)
{
    for (struct part_job *job = world->jobs; job < world->jobs + world->count; job++)
        if (sched_is_queued(&job->sched))
            return job;
    return NULL;
}

TEST(no_later_job_delays_the_first_in_line_and_every_job_runs)
{
    for (uint64_t seed = 1; seed <= 25; seed++) {
        struct world *world = world_new("", seed);
        const struct part_job *head = NULL;
        int64_t promised = NEVER;
        while (advance(world, false)) {
            expect(world, world->now <= promised, "the first in line is late");
            sched_want_plan(world->sched, world->now);
            settle(world);
            if (head == first_waiting(world))
                continue;
            head = first_waiting(world);
            promised = NEVER;
            expect(world, !head || sched_booking(&head->sched, &promised), "the first in line is not booked");
            seen.promises += head && head->size > 1;
        }
        expect(world, !first_waiting(world), "a job never runs");
        world_free(world);
    }
    assert_true(seen.promises > 100);
}

TEST(limits_count_every_component_and_a_job_is_preempted_whole_or_not_at_all)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct world *world = world_new(
            seed % 2 ? "AccountingStorageEnforce=limits,qos\nPreemptType=preempt/qos\nPreemptMode=CANCEL\n"
                     : "AccountingStorageEnforce=limits,qos\nPreemptType=preempt/qos\nPreemptMode=SUSPEND,GANG\n",
            seed);
        while (advance(world, true))
            settle(world);
        expect(world, !first_waiting(world), "a job never runs");
        world_free(world);
    }
    assert_true(seen.preempted_hets > 20 && seen.het_preemptors > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(a_job_starts_or_is_booked_as_soon_as_any_choice_of_nodes_allows),
                                       CASE(no_later_job_delays_the_first_in_line_and_every_job_runs),
                                       CASE(limits_count_every_component_and_a_job_is_preempted_whole_or_not_at_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
