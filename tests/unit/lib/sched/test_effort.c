/* A long queue of jobs that all differ: the order that they start in, and the work that one event takes. */
#include <inttypes.h>

#include "lib/conf/conf.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/sched/parts.h"
#include "lib/sched/whatif.h"
#include "support.h"

enum { NODES = 4, START = 1000000, ORDINARY = 900, FEW = 2000, MANY = 20000 };

#define CLUSTER                                                                                                        \
    "GresTypes=gpu\nLicenses=tool:2\nSelectTypeParameters=CR_Core_Memory\nAccountingStorageEnforce=limits\n"           \
    "NodeName=n[1-4] Sockets=2 CoresPerSocket=8 RealMemory=100000 Gres=gpu:x:4\n"                                      \
    "PartitionName=p Nodes=ALL Default=YES\n"

static const char pairs[] = "Name=gpu Type=x File=/dev/nvidia0 Links=-1,2,0,0\n"
                            "Name=gpu Type=x File=/dev/nvidia1 Links=2,-1,0,0\n"
                            "Name=gpu Type=x File=/dev/nvidia2 Links=0,0,-1,2\n"
                            "Name=gpu Type=x File=/dev/nvidia3 Links=0,0,2,-1\n";

/* What keeps the jobs waiting. */
struct hardship {
    const char *name, *conf;
    const char *limits; /* of the jobs' QOS */
    char *gres, *licenses, *links;
    bool has_maintenance, lacks_nodes, has_broken_pairs;
    bool wants_parts; /* of GPUs, in place of `gres` */
};

struct job {
    struct sched_job sched;
    struct shape *shape;
};

struct world {
    const struct hardship *hardship;
    struct cluster *cluster;
    struct policy *policy;
    struct sched *sched;
    struct job *jobs;
    uint32_t count;
    uint32_t part_step_mb; /* such that a queue of any length comes down to parts that fit beside the first two */
    uint64_t dice;
    int64_t now;
};

static void load(struct world *world)
{
    SCOPED(arena, arena);
    SCOPED(problems, problems);
    struct error err;
    write_text("slurm.conf", arena_printf(&arena, "%s" CLUSTER, world->hardship->conf ? world->hardship->conf : ""));
    write_text("gres.conf", pairs);
    world->cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(world->cluster);
    VEC_EACH (node, &world->cluster->nodes)
        for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
            node->gpus[gpu].mem_mb = node->gpus[gpu].bookable_mb = 100000;
    const char *dump = arena_printf(&arena,
                                    "QOS - 'low'\nQOS - 'work'%s\nCluster - 'c':QOS='low,work'\nParent - 'root'\n"
                                    "Account - 'lab'\nParent - 'lab'\nUser - 'ann'\nUser - 'bob'\nUser - 'cat'\n",
                                    world->hardship->limits ? world->hardship->limits : "");
    Accounts *accounts = accounts_from_dump(world->cluster, dump, &err);
    if (!accounts)
        fail_msg("%s", err.text);
    world->policy = policy_new(accounts);
    policy_reset(world->policy, world->cluster, NULL);
}

static struct world world_new(const struct hardship *hardship)
{
    struct world world = {.hardship = hardship, .dice = 1, .now = START, .jobs = xcalloc(MANY + 2, sizeof(struct job))};
    struct sched_reservation maintenance = {"work", {.start = START + 300, .end = START + 9000000}, true};
    load(&world);
    world.sched = sched_new(world.cluster, world.policy);
    for (uint32_t node = 0; node < NODES; node++) {
        sched_set_usable(world.sched, node, !hardship->lacks_nodes);
        if (hardship->has_maintenance)
            VEC_PUSH(&maintenance.alloc.placement, (struct part){node, .pool = *sched_serving_on(world.sched, node)});
        if (hardship->has_broken_pairs)
            sched_set_gpus_out(world.sched, node, node ? 0x5 : 0);
    }
    if (hardship->has_maintenance)
        sched_put_reservation(world.sched, &maintenance);
    return world;
}

static void world_done(struct world *world)
{
    sched_free(world->sched);
    policy_free(world->policy);
    cluster_free(world->cluster);
    free(world->jobs);
}

static struct job *submit(struct world *world, JobSpec *spec)
{
    struct error err;
    struct job *job = &world->jobs[world->count++];
    job->shape = sched_get_shape(world->sched, world->cluster->partitions.items, spec, &err);
    if (!job->shape)
        fail_msg("%s", err.text);
    job->sched.eligible_since = job->sched.ages_since = world->now;
    sched_enqueue(world->sched, &job->sched, &job->shape, 1, 1, world->count);
    return job;
}

/* Each is smaller than the one before, so that none speaks for the next by its own size. */
static JobSpec next_spec(struct world *world)
{
    const struct hardship *hardship = world->hardship;
    JobSpec spec = JOB_SPEC__INIT;
    spec.user = ONE_OF(&world->dice, "ann", "bob", "cat");
    spec.uid = (uint32_t)spec.user[0];
    spec.qos = "work";
    spec.gres = hardship->gres ? hardship->gres : "gpu:3";
    spec.licenses = hardship->licenses ? hardship->licenses : "";
    spec.gpu_links = hardship->links ? hardship->links : "";
    spec.mem_basis = MEMORY_BASIS__PER_NODE;
    spec.mem_mb = 40000 - world->count;
    if (hardship->wants_parts) {
        spec.gres = "";
        spec.gpu_mem_mb = 39000 - world->count * world->part_step_mb;
        spec.mem_mb /= 10;
    }
    spec.time_limit_min = 30000 - world->count;
    return spec;
}

static void settle(struct world *world)
{
    struct sched_starts starts = {0};
    sched_weigh(world->sched, (double)world->now, false);
    while (sched_has_news(world->sched, world->now))
        sched_run(world->sched, world->now, &starts);
    VEC_FREE(&starts);
}

/* Of a job's end, if one runs, and a new plan. */
static uint64_t effort_with(const struct hardship *hardship, uint32_t waiting)
{
    struct world world = world_new(hardship);
    world.part_step_mb = MANY / waiting;
    JobSpec victim = next_spec(&world);
    victim.qos = "low";
    victim.gres = victim.licenses = "";
    victim.mem_mb = 1;
    victim.gpu_mem_mb = 0;
    submit(&world, &victim);
    settle(&world);
    while (world.count < waiting) {
        JobSpec spec = next_spec(&world);
        submit(&world, &spec);
    }
    settle(&world);
    assert_true(sched_is_queued(&world.jobs[waiting / 2].sched));

    const uint64_t *effort = sched_parts_of(world.sched)->view->effort;
    uint64_t before = *effort;
    world.now += 100;
    sched_release(world.sched, &world.jobs[1].sched);
    sched_want_plan(world.sched, world.now);
    settle(&world);
    sched_check(world.sched);
    uint64_t spent = *effort - before;
    world_done(&world);
    return spent;
}

TEST(an_event_takes_no_more_work_with_ten_times_the_queue)
{
    static const struct hardship hardships[] = {
        {"a full cluster"},
        {"no backfill", .conf = "SchedulerType=sched/builtin\n"},
        {"no bookings", .limits = ":Flags=NoReserve"},
        {"a limit on GPUs", .limits = ":GrpTRES=gres/gpu=6"},
        {"a limit on memory", .limits = ":GrpTRES=mem=90000"},
        {"a limit on minutes", .limits = ":GrpTRESRunMins=gres/gpu=190000"},
        {"a limit on a type that is not named", .limits = ":GrpTRES=gres/gpu:x=6"},
        {"a limit on nodes", .limits = ":GrpTRES=node=2"},
        {"licences", .licenses = "tool:1"},
        {"too few victims", .conf = "PreemptType=preempt/qos\nPreemptMode=CANCEL\n", .limits = ":Preempt='low'"},
        {"no victims", .conf = "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"},
        {"nodes that are kept for users", .conf = "PartitionName=DEFAULT Exclusive=USER\n", .gres = "gpu:1"},
        {"shared CPUs under a cap", .conf = "PartitionName=DEFAULT OverSubscribe=FORCE:2 MaxCPUsPerNode=1\n",
         .gres = "gpu:1"},
        {"parts of GPUs", .wants_parts = true},
        {"GPUs that are kept for users", .conf = "GpuSharing=user\n", .wants_parts = true},
        {"a limit on parts of GPUs", .limits = ":GrpTRES=gres/gpu=6", .wants_parts = true},
        {"maintenance, with parts", .has_maintenance = true, .wants_parts = true},
        {"maintenance", .has_maintenance = true},
        {"nodes that are down", .lacks_nodes = true},
        {"holding out", .gres = "gpu:2", .links = "prefer:60", .has_broken_pairs = true},
        {"links that are required", .gres = "gpu:2", .links = "require", .has_broken_pairs = true},
    };
    for (const struct hardship *hardship = hardships; hardship < hardships + COUNT(hardships); hardship++) {
        uint64_t few = effort_with(hardship, FEW), many = effort_with(hardship, MANY);
        if (!few || many > 2 * few)
            fail_msg("%s: %" PRIu64 " with few, and %" PRIu64 " with many", hardship->name, few, many);
    }
}

/* The jobs run in waves of an hour, one to each GPU. */
TEST(a_forecast_reaches_the_end_of_a_short_queue)
{
    struct hardship hardship = {"a full cluster", .gres = "gpu:1"};
    struct world world = world_new(&hardship);
    struct job *last = NULL;
    while (world.count < ORDINARY) {
        JobSpec spec = next_spec(&world);
        spec.mem_mb = 1000 - world.count;
        spec.time_limit_min = 60;
        last = submit(&world, &spec);
    }
    settle(&world);

    SCOPED(whatif_omissions, without);
    whatif_omit_waiting(&without, &last->sched);
    struct whatif *whatif = whatif_new(world.sched, &without);
    whatif_watch(whatif, &last->sched, &last->shape, 1, NULL, 1, ORDINARY);
    assert_int_equal(whatif_foresee(whatif, world.now), START + (ORDINARY - 1) / (4 * NODES) * 3600);
    whatif_free(whatif);
    world_done(&world);
}

static uint64_t turn_of(const struct world *world, const struct job *job)
{
    return queue_turn(sched_priority(world->sched, job->shape, &job->sched, 1), (uint32_t)(job - world->jobs) + 1);
}

/* With small weights many priorities tie, and some jobs have reached the greatest age while others have not. */
TEST(jobs_are_taken_by_the_priorities_that_they_show_and_then_by_id)
{
    struct hardship hardship = {"ties", .lacks_nodes = true,
                                .conf = "PriorityWeightTRES=Mem=90\nPriorityWeightAge=7\nPriorityMaxAge=100\n"};
    struct world world = world_new(&hardship);
    for (; world.count < FEW; world.now += pick(&world.dice, 10)) {
        JobSpec spec = next_spec(&world);
        spec.mem_mb = 1 + pick(&world.dice, 90000);
        spec.nice = pick(&world.dice, 4) ? 0 : -2;
        submit(&world, &spec);
    }
    struct walk *walk = sched_parts_of(world.sched)->walk;
    for (int round = 0; round < 5; round++, world.now += 1500) {
        uint64_t last = 0;
        size_t count = 0;
        sched_weigh(world.sched, (double)world.now, true);
        walk_begin(walk);
        for (struct ticket *ticket; (ticket = walk_next(walk)); count++) {
            uint64_t turn = turn_of(&world, CONTAINER_OF(ticket->job, struct job, sched));
            assert_true(turn > last);
            last = turn;
            walk_set_aside(walk, ticket);
        }
        walk_end(walk);
        assert_int_equal(count, FEW);
    }
    world_done(&world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(an_event_takes_no_more_work_with_ten_times_the_queue),
                                       CASE(a_forecast_reaches_the_end_of_a_short_queue),
                                       CASE(jobs_are_taken_by_the_priorities_that_they_show_and_then_by_id)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
