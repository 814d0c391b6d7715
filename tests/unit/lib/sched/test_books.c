/* The scheduler's bookkeeping: side tables, kinds of nodes, the change log, and that sched_check() finds what is wrong.
 */
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/conf/conf.h"
#include "lib/sched/parts.h"
#include "lib/sched/sched.h"
#include "support.h"

enum { START = 1000 };

static struct cluster *load(const char *nodes)
{
    SCOPED(problems, problems);
    SCOPED(arena, arena);
    write_text("slurm.conf", arena_printf(&arena,
                                          "GresTypes=gpu,shard,nic\nLicenses=tool:2\n"
                                          "SelectTypeParameters=CR_Core_Memory\n"
                                          "NodeName=DEFAULT Sockets=2 CoresPerSocket=4 RealMemory=8000 Gres=gpu:x:2\n"
                                          "%s\nPartitionName=p Nodes=ALL Default=YES\n",
                                          nodes));
    struct cluster *cluster = conf_load(&(struct conf_source){"./slurm.conf", true}, &problems);
    assert_non_null(cluster);
    return cluster;
}

static void free_numbers(void *record)
{
    numbers_done(record);
}

TEST(a_slots_new_owner_finds_a_zeroed_record_that_never_moves)
{
    SCOPED(side_slots, slots);
    struct side_table table = side_table_for(sizeof(struct numbers), free_numbers);
    struct side_slot old = side_slots_take(&slots);
    assert_null(side_table_find(&table, old));
    struct numbers *record = side_table_at(&table, old);
    VEC_PUSH(record, 7);
    for (size_t i = 0; i < 1000; i++)
        side_table_at(&table, side_slots_take(&slots));
    assert_ptr_equal(side_table_find(&table, old), record);
    assert_int_equal(record->items[0], 7);

    side_slots_give_back(&slots, old);
    struct side_slot fresh = side_slots_take(&slots);
    assert_int_equal(fresh.index, old.index);
    assert_null(side_table_find(&table, fresh));
    record = side_table_at(&table, fresh);
    assert_int_equal(record->count, 0);
    assert_null(side_table_find(&table, old));
    side_table_done(&table);
}

TEST(nodes_are_of_one_kind_only_if_placement_cannot_tell_them_apart)
{
    static const struct {
        const char *difference;
        uint32_t kinds;
    } cases[] = {
        {"", 1},
        {"Features=new", 1},
        {"NodeAddr=elsewhere", 1},
        {"Weight=2", 2},
        {"RealMemory=9000", 2},
        {"MemSpecLimit=100", 2},
        {"TmpDisk=10", 2},
        {"CpuSpecList=0", 2},
        {"ThreadsPerCore=2", 2},
        {"RestrictedCoresPerGPU=1", 2},
        {"Gres=gpu:x:1", 2},
        {"Gres=gpu:y:2", 2},
        {"Gres=gpu:x:2,shard:4", 2},
        {"Gres=gpu:x:2,nic:1", 2},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        SCOPED(arena, arena);
        struct cluster *cluster =
            load(arena_printf(&arena, "NodeName=a\nNodeName=b %s\nNodeName=c", cases[i].difference));
        struct node_kinds *kinds = node_kinds_new(cluster);
        if (node_kinds_count(kinds) != cases[i].kinds)
            fail_msg("with \"%s\" there are %u kinds", cases[i].difference, node_kinds_count(kinds));
        assert_int_equal(node_kinds_kind_of(kinds, 0), node_kinds_kind_of(kinds, 2));
        struct pool real;
        struct pool seen;
        pool_fill(&real, &cluster->nodes.items[1]);
        pool_fill(&seen, node_kinds_nodes(kinds)[1]);
        assert_true(pool_equals(&real, &seen));
        node_kinds_free(kinds);
        cluster_free(cluster);
    }
}

static size_t count_openings(const struct change_log *log, const struct change_mark *mark)
{
    const struct opening *openings;
    size_t count;
    return change_log_list_openings(log, mark, &openings, &count) ? count : SIZE_MAX;
}

TEST(a_reader_of_the_change_log_learns_only_what_is_new_to_it)
{
    struct change_log *log = change_log_new(2);
    struct alloc first = {.end = START + 60, .placement = {&(struct part){.node = 0}, 1}};
    struct alloc second = {.end = START + 60, .placement = {&(struct part){.node = 1}, 1}};
    assert_true(change_log_has_opening(log, &(struct change_mark){0}));
    struct change_mark mark = change_log_mark(log);

    change_log_note_closing(log, &first);
    assert_true(change_log_has_closing(log, &mark, &first.placement));
    assert_false(change_log_has_closing(log, &mark, &second.placement));

    /* A job that ends on time is no opening, though its nodes are listed. One that ends early is. */
    change_log_note_release(log, &first);
    change_log_begin_pass(log, first.end);
    assert_false(change_log_has_opening(log, &mark));
    change_log_note_release(log, &second);
    change_log_begin_pass(log, second.end - 1);
    assert_true(change_log_has_opening(log, &mark));

    change_log_forget_before(log, change_log_first_needed(log, &mark));
    assert_int_equal(count_openings(log, &mark), 2);
    change_log_forget_before(log, UINT64_MAX);
    assert_int_equal(count_openings(log, &mark), SIZE_MAX);

    mark = change_log_mark(log);
    assert_int_equal(count_openings(log, &mark), 0);
    change_log_note_upheaval(log);
    assert_int_equal(count_openings(log, &mark), SIZE_MAX);
    assert_true(change_log_has_closing(log, &mark, &second.placement));
    change_log_free(log);
}

/* One job runs, and the other is booked behind it. */
struct scene {
    struct cluster *cluster;
    struct sched *sched;
    struct sched_job running, waiting;
};

static void scene_begin(struct scene *scene)
{
    struct sched_starts starts = {0};
    struct error err;
    JobSpec spec = JOB_SPEC__INIT;
    spec.gres = "gpu:2";
    spec.licenses = "tool:1";
    spec.time_limit_min = 10;
    scene->cluster = load("NodeName=a");
    scene->sched = sched_new(scene->cluster, NULL);
    sched_set_usable(scene->sched, 0, true);
    struct shape *shape = sched_get_shape(scene->sched, scene->cluster->partitions.items, &spec, &err);
    sched_enqueue(scene->sched, &scene->running, &shape, 1, 1, 1);
    sched_enqueue(scene->sched, &scene->waiting, &shape, 1, 1, 2);
    sched_want_plan(scene->sched, START);
    sched_run(scene->sched, START, &starts);
    assert_int_equal(starts.count, 1);
    assert_int_equal(sched_count_bookings(scene->sched), 1);
    VEC_FREE(&starts);
}

enum damage {
    NO_DAMAGE,
    A_HELD_GPU_IS_FREE,
    MEMORY_IS_LOST,
    AN_END_MOVES_UNSEEN,
    A_COUNTER_DRIFTS,
    A_JOB_YIELDS_UNSEEN,
    A_JOB_FORGETS_ITS_ALLOC,
    A_NODE_CHANGES,
    A_TICKET_FORGETS_ITS_BOOKING,
    A_TICKET_CHANGES_ITS_TURN,
    DAMAGES
};

static void do_damage(struct scene *scene, enum damage damage)
{
    struct pool *free = (struct pool *)sched_free_on(scene->sched, 0);
    if (damage == A_HELD_GPU_IS_FREE)
        free->gpus |= 1;
    if (damage == MEMORY_IS_LOST)
        free->mem_mb--;
    if (damage == AN_END_MOVES_UNSEEN)
        scene->running.alloc->end++;
    if (damage == A_COUNTER_DRIFTS)
        sched_parts_of(scene->sched)->view->held.counters.items[0].sum++;
    if (damage == A_JOB_YIELDS_UNSEEN)
        scene->running.alloc->yields_cpus = true;
    if (damage == A_JOB_FORGETS_ITS_ALLOC)
        scene->running.alloc = NULL;
    if (damage == A_NODE_CHANGES)
        scene->cluster->nodes.items[0].weight++;
    if (damage == A_TICKET_FORGETS_ITS_BOOKING)
        scene->waiting.tickets->booking = NULL;
    if (damage == A_TICKET_CHANGES_ITS_TURN)
        scene->waiting.tickets->item.key++;
}

static bool check_aborts(struct scene *scene, enum damage damage)
{
    int status;
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGABRT, SIG_DFL);
        close(STDERR_FILENO);
        do_damage(scene, damage);
        sched_check(scene->sched);
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

TEST(the_check_finds_each_kind_of_damage)
{
    struct scene scene = {0};
    scene_begin(&scene);
    assert_false(check_aborts(&scene, NO_DAMAGE));
    for (enum damage damage = NO_DAMAGE + 1; damage < DAMAGES; damage++)
        if (!check_aborts(&scene, damage))
            fail_msg("damage %d was not found", damage);
    sched_free(scene.sched); /* with the jobs and the shape still in it */
    cluster_free(scene.cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_slots_new_owner_finds_a_zeroed_record_that_never_moves),
        CASE(nodes_are_of_one_kind_only_if_placement_cannot_tell_them_apart),
        CASE(a_reader_of_the_change_log_learns_only_what_is_new_to_it),
        CASE(the_check_finds_each_kind_of_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
