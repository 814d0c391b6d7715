/* The rules of who may share a node, against a model that knows them CPU by CPU and tries every set of CPUs. */
#include "lib/conf/conf.h"
#include "lib/policy/sacctmgr/edit.h"
#include "lib/sched/sched.h"
#include "support.h"

enum { JOBS = 60, SEEDS = 100, NODES = 2, CPUS = 8, SOCKET_CPUS = 4, GPUS = 2, MEM_MB = 8000, START = 1000000 };

/* The model reads these, and not the scheduler's copy of them. */
static const struct rules {
    const char *keys;
    uint32_t jobs_per_cpu;
    bool is_forced, is_for_one_user;
    uint32_t node_cap, socket_cap;
    bool preempts;
} partitions[] = {
    {""},
    {"OverSubscribe=FORCE:2", .jobs_per_cpu = 2, .is_forced = true},
    {"OverSubscribe=FORCE:3", .jobs_per_cpu = 3, .is_forced = true},
    {"OverSubscribe=FORCE:1", .is_forced = true},
    {"OverSubscribe=YES:2", .jobs_per_cpu = 2},
    {"ExclusiveUser=YES", .is_for_one_user = true},
    {"Exclusive=USER OverSubscribe=FORCE:2", .jobs_per_cpu = 2, .is_forced = true, .is_for_one_user = true},
    {"MaxCPUsPerNode=5", .node_cap = 5},
    {"MaxCPUsPerSocket=3", .socket_cap = 3},
    {"MaxCPUsPerNode=5 MaxCPUsPerSocket=3 OverSubscribe=YES:2", .jobs_per_cpu = 2, .node_cap = 5, .socket_cap = 3},
    {"PriorityTier=2", .preempts = true},
    {"PriorityTier=2 OverSubscribe=FORCE:2", .jobs_per_cpu = 2, .is_forced = true, .preempts = true},
};

struct trial_job {
    struct sched_job sched;
    struct shape *shape;
    JobSpec spec;
    const struct rules *rules;
    uint32_t gpus;
};

struct trial {
    struct cluster *cluster;
    struct policy *policy;
    struct sched *sched;
    struct trial_job jobs[JOBS];
    uint32_t submitted;
    bool preempts;
    uint64_t seed, dice;
    int64_t now;
    /* The first in line, and when it must have started. */
    const struct trial_job *head;
    int64_t promised;
};

/* A job's part of one node. A suspended job has no CPUs. */
struct stay {
    const struct trial_job *job;
    uint64_t cpus;
};

struct stays {
    struct stay items[JOBS + 1];
    size_t count;
};

static struct {
    size_t shared, kept_out, idle_first, victims, resumed;
} seen;

/* ---- The model ---- */

static bool shares(const struct trial_job *job)
{
    return job->rules->jobs_per_cpu && (job->rules->is_forced || job->spec.oversubscribe);
}

static bool keeps_node(const struct trial_job *job)
{
    return job->rules->is_for_one_user || job->spec.exclusive_to_owner;
}

static bool get_along(const struct trial *trial, struct stay a, struct stay b)
{
    if (a.job->spec.uid != b.job->spec.uid && (keeps_node(a.job) || keeps_node(b.job)))
        return false;
    bool one_minds = !(shares(a.job) ? b : a).job->rules->is_forced;
    if (a.cpus && b.cpus && a.job->rules != b.job->rules && shares(a.job) != shares(b.job) && one_minds)
        return false;
    if (!(a.cpus & b.cpus))
        return true;
    return shares(a.job) && shares(b.job) && !(trial->preempts && a.job->rules->preempts != b.job->rules->preempts);
}

static bool partition_keeps_rules(const struct stays *stays, const struct rules *rules)
{
    uint32_t loads[CPUS] = {0};
    uint64_t cpus = 0;
    for (const struct stay *stay = stays->items; stay < stays->items + stays->count; stay++) {
        EACH_BIT (cpu, stay->job->rules == rules ? stay->cpus : 0) {
            cpus |= BIT(cpu);
            if (++loads[cpu] > MAX(rules->jobs_per_cpu, 1))
                return false;
        }
    }
    uint32_t on_socket = MAX(count_bits(cpus & first_bits(SOCKET_CPUS)), count_bits(cpus >> SOCKET_CPUS));
    return (!rules->node_cap || count_bits(cpus) <= rules->node_cap) &&
           (!rules->socket_cap || on_socket <= rules->socket_cap);
}

static bool is_lawful(const struct trial *trial, const struct stays *stays)
{
    uint64_t mem_mb = 0;
    uint32_t gpus = 0;
    for (size_t i = 0; i < stays->count; i++) {
        mem_mb += stays->items[i].job->spec.mem_mb;
        gpus += stays->items[i].job->gpus;
        for (size_t j = 0; j < i; j++)
            if (!get_along(trial, stays->items[i], stays->items[j]))
                return false;
        if (!partition_keeps_rules(stays, stays->items[i].job->rules))
            return false;
    }
    return mem_mb <= MEM_MB && gpus <= GPUS;
}

static struct stays stays_on(const struct trial *trial, uint32_t node, const struct trial_job *without)
{
    struct stays stays = {0};
    for (const struct trial_job *job = trial->jobs; job < trial->jobs + trial->submitted; job++) {
        const struct alloc *alloc = job->sched.alloc;
        if (alloc && job != without && alloc->placement.items->node == node)
            stays.items[stays.count++] =
                (struct stay){job, alloc->yields_cpus ? 0 : alloc->placement.items->pool.cpus[0]};
    }
    return stays;
}

/* Whether any set of CPUs, or of idle ones, would do for the job beside all the others. */
static bool has_room(const struct trial *trial, const struct trial_job *job, bool only_idle)
{
    for (uint32_t node = 0; node < NODES; node++) {
        struct stays stays = stays_on(trial, node, job);
        uint64_t busy = 0;
        for (size_t i = 0; only_idle && i < stays.count; i++)
            busy |= stays.items[i].cpus;
        struct stay *own = &stays.items[stays.count++];
        for (*own = (struct stay){job}; own->cpus < BIT(CPUS); own->cpus++)
            if (count_bits(own->cpus) == job->spec.cpus_per_task && !(own->cpus & busy) && is_lawful(trial, &stays))
                return true;
    }
    return false;
}

/* ---- The trial ---- */

static struct trial *trial_new(uint64_t seed, const char *preempt_mode)
{
    SCOPED(problems, problems);
    SCOPED(buf, text);
    struct error err;
    struct trial *trial = xcalloc(1, sizeof(*trial));
    *trial = (struct trial){.seed = seed, .dice = seed, .preempts = preempt_mode, .now = START};
    buf_puts(&text, "GresTypes=gpu\nSelectTypeParameters=CR_Core_Memory\nPriorityType=priority/basic\n"
                    "NodeName=n[1-2] Sockets=2 CoresPerSocket=4 RealMemory=8000 Gres=gpu:2\n");
    if (preempt_mode)
        buf_printf(&text, "PreemptType=preempt/partition_prio\nPreemptMode=%s\n", preempt_mode);
    for (size_t i = 0; i < COUNT(partitions); i++)
        buf_printf(&text, "PartitionName=p%zu Nodes=ALL %s\n", i, partitions[i].keys);
    write_text("slurm.conf", text.data);
    trial->cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(trial->cluster);

    trial->policy = policy_new(accounts_from_dump(trial->cluster, "Cluster - 'c'\n", &err));
    policy_reset(trial->policy, trial->cluster, NULL);
    trial->sched = sched_new(trial->cluster, trial->policy);
    for (uint32_t node = 0; node < NODES; node++)
        sched_set_usable(trial->sched, node, true);
    return trial;
}

static void trial_free(struct trial *trial)
{
    sched_free(trial->sched);
    policy_free(trial->policy);
    cluster_free(trial->cluster);
    free(trial);
}

/* Each trial keeps to a few partitions, so that their jobs meet. Without preemption, all are of one tier. */
static void submit(struct trial *trial)
{
    static char *const users[] = {"ann", "bob", "cat"};
    static char *const gres[] = {"", "gpu:1"};
    uint64_t *dice = &trial->dice;
    uint64_t which = trial->seed * 3 + pick(dice, 3);
    uint32_t index = pick(&which, COUNT(partitions) - 2);
    if (trial->preempts && !pick(dice, 4))
        index = (uint32_t)COUNT(partitions) - 1 - pick(dice, 2);

    struct error err;
    struct trial_job *job = &trial->jobs[trial->submitted++];
    *job = (struct trial_job){.spec = JOB_SPEC__INIT, .rules = &partitions[index], .gpus = !pick(dice, 5)};
    job->spec.uid = pick(dice, COUNT(users));
    job->spec.user = users[job->spec.uid];
    job->spec.cpus_per_task = 1 + pick(dice, 5);
    job->spec.max_nodes = 1;
    job->spec.gres = gres[job->gpus];
    job->spec.mem_basis = MEMORY_BASIS__PER_NODE;
    job->spec.mem_mb = pick(dice, 6) ? 500 : 4000;
    job->spec.time_limit_min = 1 + pick(dice, 30);
    job->spec.exclusive = job->spec.exclusive_to_owner = !pick(dice, 10);
    job->spec.oversubscribe = !job->spec.exclusive && pick(dice, 2);
    job->shape = sched_get_shape(trial->sched, &trial->cluster->partitions.items[index], &job->spec, &err);
    assert_non_null(job->shape);
    sched_enqueue(trial->sched, &job->sched, &job->shape, 1, 1, trial->submitted);
}

static void expect(const struct trial *trial, bool holds, const char *fault)
{
    if (!holds)
        fail_msg("seed %u, at %d: %s", (unsigned)trial->seed, (int)(trial->now - START), fault);
}

static const struct trial_job *first_waiting(const struct trial *trial)
{
    for (const struct trial_job *job = trial->jobs; job < trial->jobs + trial->submitted; job++)
        if (sched_is_queued(&job->sched))
            return job;
    return NULL;
}

static void settle(struct trial *trial)
{
    for (size_t passes = 0; sched_has_news(trial->sched, trial->now); passes++) {
        struct sched_starts starts = {0};
        size_t count;
        expect(trial, passes < JOBS, "the passes never settle");
        sched_run(trial->sched, trial->now, &starts);
        sched_check(trial->sched);
        VEC_FREE(&starts);

        const struct preempt_action *actions = sched_preempt_actions(trial->sched, &count);
        for (size_t i = 0; i < count; i++)
            ++*(actions[i].mode == PREEMPT_OFF ? &seen.resumed : &seen.victims);
        for (uint32_t node = 0; node < NODES; node++) {
            struct stays stays = stays_on(trial, node, NULL);
            expect(trial, is_lawful(trial, &stays), "the jobs on a node break a rule");
        }
    }
}

/* The first in line waits only if it must, and starts by the time that was foreseen when it got there. */
static void check_head(struct trial *trial)
{
    const struct trial_job *head = first_waiting(trial);
    expect(trial, !trial->head || trial->now <= trial->promised, "the first in line has been delayed");
    expect(trial, !head || !has_room(trial, head, false), "the first in line waits though it has room");
    if (head && head != trial->head) {
        SCOPED(placement, where);
        assert_true(sched_foresee(trial->sched, head->shape, trial->now, &trial->promised, &where));
        seen.kept_out += sched_free_on(trial->sched, 0)->cpu_count >= head->spec.cpus_per_task;
    }
    trial->head = head;
}

/* Of a job that had no other to give way to. */
static void check_idle_first(const struct trial *trial, const struct trial_job *job)
{
    if (!job->sched.alloc || !shares(job))
        return;
    const struct part *part = job->sched.alloc->placement.items;
    struct stays others = stays_on(trial, part->node, job);
    bool is_shared = false;
    for (size_t i = 0; i < others.count; i++)
        is_shared |= (others.items[i].cpus & part->pool.cpus[0]) != 0;
    expect(trial, !is_shared || !has_room(trial, job, true), "a job shares CPUs though idle ones would do");
    ++*(is_shared ? &seen.shared : &seen.idle_first);
}

/* NULL if none runs. A suspended job cannot end. */
static struct trial_job *next_to_end(struct trial *trial)
{
    struct trial_job *next = NULL;
    for (struct trial_job *job = trial->jobs; job < trial->jobs + trial->submitted; job++) {
        const struct alloc *alloc = job->sched.alloc;
        if (alloc && !alloc->yields_cpus && (!next || alloc->end < next->sched.alloc->end))
            next = job;
    }
    return next;
}

static void play(uint64_t seed, const char *preempt_mode)
{
    struct trial *trial = trial_new(seed, preempt_mode);
    size_t left;
    for (struct trial_job *next; (next = next_to_end(trial)) || trial->submitted < JOBS;) {
        bool arrives = trial->submitted < JOBS && (!next || pick(&trial->dice, 3));
        bool is_alone = arrives && !first_waiting(trial);
        if (arrives) {
            submit(trial);
        } else {
            trial->now = MAX(trial->now, next->sched.alloc->end);
            sched_release(trial->sched, &next->sched);
        }
        settle(trial);
        if (!trial->preempts)
            check_head(trial);
        if (!trial->preempts && is_alone)
            check_idle_first(trial, &trial->jobs[trial->submitted - 1]);
    }
    sched_allocs(trial->sched, &left);
    expect(trial, !left && !first_waiting(trial), "a job never starts, or never resumes");
    trial_free(trial);
}

static void play_seeds(const char *preempt_mode)
{
    uint32_t seeds = SEEDS;
    assert_true(!getenv("BERTH_TURNS") || parse_u32(getenv("BERTH_TURNS"), &seeds));
    for (uint64_t seed = 1; seed <= seeds; seed++)
        play(seed, preempt_mode);
}

TEST(no_rule_is_broken_and_no_job_waits_that_a_search_finds_room_for)
{
    play_seeds(NULL);
    assert_true(seen.shared > 0 && seen.idle_first > 0 && seen.kept_out > 0);
}

TEST(no_rule_is_broken_by_a_preemptor_or_by_a_job_that_resumes)
{
    play_seeds("CANCEL");
    assert_true(seen.victims > 0);
    play_seeds("SUSPEND,GANG");
    assert_true(seen.resumed > 0);
}

/* These are rare, so each has a seed that comes to it. */

TEST(a_job_that_shares_under_both_caps_is_offered_cpus_on_each_socket)
{
    play(127, NULL);
}

TEST(a_cap_holds_while_a_victim_overlaps_the_booking_that_follows_it)
{
    play(653, "CANCEL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {CASE(no_rule_is_broken_and_no_job_waits_that_a_search_finds_room_for),
                                       CASE(no_rule_is_broken_by_a_preemptor_or_by_a_job_that_resumes),
                                       CASE(a_job_that_shares_under_both_caps_is_offered_cpus_on_each_socket),
                                       CASE(a_cap_holds_while_a_victim_overlaps_the_booking_that_follows_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
