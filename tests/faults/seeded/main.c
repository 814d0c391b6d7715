/* seeded FIRST [COUNT]: lives through each seed, and says which broke an invariant. With no count, it tells all that
 * happens in one. */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "world.h"

static const char config[] = "ScronParameters=enable\nAccountingStoreFlags=job_script\n"
                             "GresTypes=gpu\nMinJobAge=90\nSlurmdTimeout=20\nReturnToService=2\nDefMemPerCPU=1\n"
                             "PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n"
                             "NodeName=n[0-2] CPUs=4 RealMemory=100 Gres=gpu:x_8gb:4\n"
                             "PartitionName=high Nodes=ALL PriorityTier=2\nPartitionName=low Nodes=ALL Default=YES ";

/* For the partition "low", in one life in five. */
static const struct low_rules some_low_rules[] = {
    {"OverSubscribe=FORCE:2", .shares = true},
    {"Exclusive=USER", .is_for_one_user = true},
    {"MaxCPUsPerNode=3", .cap = 3},
    {"Exclusive=USER OverSubscribe=FORCE:2", .shares = true, .is_for_one_user = true},
};

/* For one life in four: so few that jobs wait for them. */
static const char channels[] = "SwitchType=switch/nvidia_imex\nSwitchParameters=imex_channel_count=5\n";

static void kill_any_supervisor(struct machine_model *node)
{
    size_t back = 1 + roll(4);
    if (back > node->runs.count)
        return;
    struct run *run = node->runs.items[node->runs.count - back];
    note("the supervisor of job %u.%u on %s is killed", run->job_id, run->attempt, node->name);
    run_kill_supervisor(run);
}

static void break_line(struct machine_model *node)
{
    note("the line to %s breaks", node->name);
    line_break(node->controller);
}

static void crash_controller(UNUSED struct machine_model *node)
{
    controller_crash();
}

static void fill_disk(UNUSED struct machine_model *node)
{
    controller_fill_disk();
}

static void slow_name(UNUSED struct machine_model *node)
{
    controller_slow_name();
}

static void fail_names(UNUSED struct machine_model *node)
{
    controller_fail_names();
}

static void spoil_reads(UNUSED struct machine_model *node)
{
    controller_spoil_reads();
}

static void purge(UNUSED struct machine_model *node)
{
    database_check();
    users_purge();
}

static void jump_clock(UNUSED struct machine_model *node)
{
    int64_t jump = (int64_t)roll(10 * MINUTE) - (int64_t)5 * MINUTE;
    note("the clock jumps by %" PRId64 " ms", jump);
    world.wall_offset += jump;
    world.wall_lag = MAX(0, world.wall_lag - jump);
    VEC_EACH (order, &world.orders)
        (*order)->saw_jump |= !(*order)->job_id;
    controller_wake();
}

/* Each seed has only some kinds of fault, since one kind can hide what another would show. */
static void storm(void)
{
    static void (*const faults[])(struct machine_model *) = {
        crash_controller,    fill_disk,         jump_clock,     node_crash, node_kill_agent, node_cut_off, break_line,
        kill_any_supervisor, clocks_kill_probe, node_fill_disk, fail_names, purge,           slow_name,    spoil_reads,
    };
    uint32_t kinds = roll(1 << COUNT(faults)), pace_ms = roll(2) ? 2 * SECOND : 100;
    for (uint32_t turns = 20 + roll(80); turns--;) {
        uint32_t kind = roll(COUNT(faults));
        if (kinds >> kind & 1 && mishap(2))
            faults[kind](&world.nodes[roll(NODES)]);
        else if (roll(3))
            users_act();
        else if (world.saves_power && roll(2))
            power_act();
        else if (!roll(2))
            administrator_act();
        run_for(roll(60) ? roll(roll(3) ? pace_ms : 10) : 2 * MINUTE); /* now and then, jobs leave memory */
    }
}

static void await_ends(void)
{
    enum { MAX_ROUNDS = 60 };
    for (unsigned round = 0;; round++) {
        SCOPED(numbers, ids);
        run_for((int64_t)3 * MINUTE);
        database_check();
        list_unended(&ids);
        if (!ids.count)
            return;
        if (round == MAX_ROUNDS)
            broken("a job never ends: %u is still there", ids.items[0]);
        VEC_EACH (id, &ids)
            users_let_go(*id);
        if (world.saves_power) /* those that have failed to wake */
            power_resume("ALL");
    }
}

static void live(uint64_t seed)
{
    static struct arena names;
    world.seed = seed * 0x9E3779B97F4A7C15U;
    world.low = seed % 5 == 3 ? some_low_rules[seed / 5 % COUNT(some_low_rules)] : (struct low_rules){""};
    world.saves_power = seed % 4 == 1;
    world.shares_gpus = seed % 3 == 2;
    world.keeps_gpus_to_user = world.shares_gpus && seed % 7 < 2;
    const char *more = world.saves_power ? power_config() : "";
    if (seed % 4 == 0)
        more = channels;
    if (!file_replace("slurm.conf",
                      arena_printf(&names, "%s%s\n%s%s", config, world.low.keys, more,
                                   world.keeps_gpus_to_user ? "GpuSharing=user\n" : ""),
                      0644))
        broken("cannot write the config");
    controller_boot();
    database_open();
    for (size_t i = 0; i < NODES; i++) {
        struct machine_model *node = &world.nodes[i];
        node->dir = node->name = arena_printf(&names, "n%zu", i);
        dir_make(node->dir, 0755);
        node_boot(node);
    }
    run_for(1);
    storm();
    if (roll(2))
        purge(NULL);
    note("the faults stop");
    world.is_calm = true;
    for (size_t i = 0; i < NODES; i++)
        world.nodes[i].writes_left = 0;
    await_ends();
    const struct order *widest = users_submit_widest();
    await_ends();
    if (!widest->job_id)
        broken("the cluster takes no more jobs");
    if (world.saves_power) /* so that the nodes can be told to forget their last jobs */
        power_wake_all();
    run_for((int64_t)10 * MINUTE + world.wall_lag); /* past MinJobAge */
    check_the_end();
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type, UNUSED struct FTW *walk)
{
    return remove(path);
}

/* In a process of its own, so that it starts from nothing and a crash is only one seed's. */
static bool try_seed(uint64_t seed, struct tally *sum)
{
    enum { LONGEST_S = 120 };
    char dir[] = "/dev/shm/berth-seeded-XXXXXX";
    int status = 1;
    if (!mkdtemp(dir))
        broken("cannot make a folder in /dev/shm");
    pid_t pid = fork();
    if (pid == 0) {
        alarm(LONGEST_S);
        if (chdir(dir) != 0 || (!world.is_verbose && dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) < 0))
            _exit(1);
        live(seed);
        const struct tally *own = &world.tally;
        sum->acknowledged += own->acknowledged;
        sum->started += own->started;
        sum->faults += own->faults;
        sum->clocks_set += own->clocks_set;
        sum->purged += own->purged;
        sum->turned_back += own->turned_back;
        sum->switched_off += own->switched_off;
        sum->cards_shared += own->cards_shared;
        sum->digest ^= own->digest;
        _exit(0);
    }
    waitpid(pid, &status, 0);
    nftw(dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (status)
        printf("seed %" PRIu64 " fails%s%s\n", seed, WIFSIGNALED(status) ? ": " : "",
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    fflush(stdout);
    return !status;
}

int main(int argc, char **argv)
{
    enum { MAX_FAILURES = 10 };
    uint32_t first, count = 1, tried = 0, failures = 0;
    if (argc < 2 || argc > 3 || !parse_u32(argv[1], &first) || (argc == 3 && !parse_u32(argv[2], &count))) {
        fputs("usage: seeded FIRST [COUNT]\n", stderr);
        return 2;
    }
    struct tally *sum = mmap(NULL, sizeof(*sum), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    world.is_verbose = argc == 2;
    while (tried < count && failures < MAX_FAILURES)
        failures += !try_seed((uint64_t)first + tried++, sum);
    printf("seeds %u, failed %u, jobs %" PRIu64 ", starts %" PRIu64 ", clocks set %" PRIu64 ", faults %" PRIu64
           ", purged %" PRIu64 ", turned back %" PRIu64 ", switched off %" PRIu64 ", cards shared %" PRIu64
           ", digest %016" PRIx64 "\n",
           tried, failures, sum->acknowledged, sum->started, sum->clocks_set, sum->faults, sum->purged,
           sum->turned_back, sum->switched_off, sum->cards_shared, sum->digest);
    return failures > 0;
}
