/* Work on many jobs, which the controller does in stints between other requests. */
#include "lib/conf/conf.h"
#include "world.h"

static uint32_t submit_array(char *indexes)
{
    JobSpec spec = plain;
    spec.array = indexes;
    return submit(&spec);
}

/* It takes one turn. */
static uint64_t count_waiting(void)
{
    controller_receive(world.controller, world.user.peer, MESSAGE(DIAGNOSE, diagnose, false));
    take_turn();
    return next(&world.user)->statistics->pending;
}

TEST(others_are_answered_during_a_long_change_and_none_of_its_jobs_starts)
{
    struct caller canceller;
    enrol("boot", 0);
    submit_array("1-200");
    expect_order(ORDER__KIND_LAUNCH, 1);
    world.io.longest_stint = 2;
    connect_caller(&canceller);
    send_change(&canceller, CHANGE_JOBS__ACTION__CANCEL, 0);
    assert_in_range(count_waiting(), 100, 198);
    expect_order(ORDER__KIND_CONTROL, 1);
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.attempt = first_attempt_of(1);
    report.state = JOB_STATE__CANCELLED;
    controller_receive(world.controller, world.agent.peer, MESSAGE(REPORT, report, &report));
    assert_in_range(count_waiting(), 100, 198);
    assert_null(next(&canceller));

    finish_work();
    assert_int_equal(next(&canceller)->done->n_failures, 0);
    for (const Message *message; (message = next(&world.agent));)
        assert_int_not_equal(message->order->kind_case, ORDER__KIND_LAUNCH);
    hang_up(&canceller);
    stop();
    start();
    assert_int_equal(count_waiting(), 0);
}

TEST(a_long_change_goes_on_when_its_caller_has_gone_and_leaves_later_jobs_alone)
{
    struct caller canceller;
    submit_array("1-200");
    world.io.longest_stint = 2;
    connect_caller(&canceller);
    send_change(&canceller, CHANGE_JOBS__ACTION__CANCEL, 0);
    hang_up(&canceller);
    controller_receive(world.controller, world.user.peer, submission(&plain, false));
    finish_work();
    assert_int_equal(next(&world.user)->submitted->job_id, 201);
    assert_int_equal(count_waiting(), 1);
}

TEST(others_are_answered_while_a_shutdown_cancels_a_long_queue)
{
    submit_array("1-200");
    world.io.longest_stint = 2;
    controller_receive(world.controller, world.agent.peer, MESSAGE(SHUTDOWN, shutdown, false));
    assert_in_range(count_waiting(), 100, 200);
    assert_null(next(&world.agent));
    finish_work();
    assert_int_equal(next(&world.agent)->body_case, MESSAGE__BODY_DONE);
    assert_int_equal(count_waiting(), 0);
}

static void begin_large_array(struct caller *caller, bool repeated)
{
    JobSpec spec = plain;
    spec.array = "1-200";
    spec.token = 7;
    world.io.longest_stint = 2;
    connect_caller(caller);
    controller_receive(world.controller, caller->peer, submission(&spec, repeated));
}

TEST(a_large_array_comes_whole_or_not_at_all)
{
    struct caller first, second;
    begin_large_array(&first, false);
    for (int turn = 0; turn < 5; turn++)
        assert_int_equal(count_waiting(), 0);
    hang_up(&first);
    stop();
    start();
    assert_int_equal(count_waiting(), 0);

    begin_large_array(&first, false);
    begin_large_array(&second, true);
    finish_work();
    assert_int_equal(next(&first)->submitted->job_id, next(&second)->submitted->job_id);
    hang_up(&first);
    hang_up(&second);
    stop();
    start();
    assert_int_equal(count_waiting(), 200);
}

TEST(jobs_that_are_released_together_start_by_priority_however_many_turns_that_takes)
{
    JobSpec gate = plain, dependent = plain;
    gate.hold = true;
    dependent.dependency = "afterany:1";
    enrol("boot", 0);
    submit(&gate);
    for (dependent.nice = 100; dependent.nice > 0; dependent.nice--)
        submit(&dependent);
    world.io.longest_stint = 2;
    change(CHANGE_JOBS__ACTION__CANCEL, 1);
    expect_order(ORDER__KIND_LAUNCH, 101);
}

static struct cluster *load_config(UNUSED void *context, struct problems *problems, UNUSED const Network *network,
                                   UNUSED const struct cluster *earlier)
{
    return conf_load(&(struct conf_source){"./slurm.conf", true}, problems);
}

static void reconfigure(const char *nodes)
{
    write_text("slurm.conf", arena_printf(&world.arena, "NodeName=%s\nPartitionName=p Nodes=ALL\n", nodes));
    world.io.load_config = load_config;
    controller_receive(world.controller, world.agent.peer, EMPTY_MESSAGE(RECONFIGURE, reconfigure));
}

static void ignore_load(UNUSED void *context, UNUSED NodeInfo *info)
{
}

TEST(a_long_list_of_nodes_is_begun_again_if_they_change)
{
    reconfigure("a[1-50]");
    finish_work();
    world.io.longest_stint = 2;
    world.io.read_load = ignore_load;
    controller_receive(world.controller, world.user.peer, EMPTY_MESSAGE(DESCRIBE, describe));
    take_turn();
    assert_null(next(&world.user));
    reconfigure("b[1-50]");
    finish_work();
    const ClusterInfo *cluster = next(&world.user)->cluster;
    assert_int_equal(cluster->n_nodes, 50);
    for (size_t i = 0; i < cluster->n_nodes; i++)
        assert_string_equal(cluster->nodes[i]->status->name, arena_printf(&world.arena, "b%zu", i + 1));
}

/* Its id is 201. */
static void submit_wide_dependent(void)
{
    SCOPED(buf, text);
    JobSpec spec = plain;
    spec.hold = true;
    spec.requeue = CHOICE__YES;
    buf_puts(&text, "afterany");
    for (int i = 0; i < 200; i++)
        buf_printf(&text, ":%u", submit(&spec));
    spec = plain;
    spec.dependency = text.data;
    submit(&spec);
}

static size_t count_conditions(void)
{
    finish_work();
    return list_jobs()->jobs[200]->job->n_conditions;
}

TEST(a_job_with_many_conditions_is_stored_only_now_and_then)
{
    size_t stores = 0;
    submit_wide_dependent();
    for (uint32_t id = 1; id <= 100; id++) {
        send_change(&world.user, CHANGE_JOBS__ACTION__CANCEL, id);
        controller_settle(world.controller);
        stores += batch_count(world.batch) - 1;
        finish_work();
        assert_int_equal(next(&world.user)->done->n_failures, 0);
    }
    assert_in_range(stores, 1, 12);
    assert_int_equal(count_conditions(), 100);
    stop();
    start();
    assert_int_equal(count_conditions(), 100);
}

TEST(a_job_with_many_conditions_is_first_checked_in_stints_and_misses_no_news_meanwhile)
{
    submit_wide_dependent();
    change(CHANGE_JOBS__ACTION__CANCEL, 200);
    world.io.longest_stint = 2;
    JobSpec spec = plain;
    spec.dependency = list_jobs()->jobs[200]->spec->dependency;
    controller_receive(world.controller, world.user.peer, submission(&spec, false));
    take_turn();
    assert_int_equal(next(&world.user)->submitted->job_id, 202);
    controller_receive(world.controller, world.user.peer, MESSAGE(LIST_JOBS, list_jobs, &(ListJobs)LIST_JOBS__INIT));
    send_change(&world.user, CHANGE_JOBS__ACTION__CANCEL, 1);
    finish_work();
    assert_int_equal(next(&world.user)->job_list->jobs[201]->job->n_conditions, 200);
    while (next(&world.user))
        continue;
    assert_int_equal(list_jobs()->jobs[201]->job->n_conditions, 198);
}

TEST(a_condition_stays_met_when_its_job_is_requeued_and_the_controller_restarts)
{
    submit_wide_dependent();
    change(CHANGE_JOBS__ACTION__CANCEL, 5);
    change(CHANGE_JOBS__ACTION__REQUEUE_HOLD, 5);
    stop();
    start();
    assert_int_equal(count_conditions(), 199);
}

/* The job that it follows is made first, and enters the queue last. */
TEST(a_singleton_waits_for_an_array_of_its_name_that_is_still_being_made)
{
    struct caller first;
    JobSpec single = plain;
    single.dependency = "singleton";
    single.hold = true;
    begin_large_array(&first, false);
    controller_receive(world.controller, world.user.peer, submission(&single, false));
    finish_work();
    assert_int_equal(next(&first)->submitted->job_id, 1);
    assert_int_equal(next(&world.user)->submitted->job_id, 201);
    assert_int_equal(count_conditions(), 1);
    hang_up(&first);
}

TEST(a_singleton_goes_on_when_the_array_before_it_is_given_up)
{
    struct caller first;
    JobSpec single = plain;
    single.dependency = "singleton";
    enrol("boot", 0);
    begin_large_array(&first, false);
    controller_receive(world.controller, world.user.peer, submission(&single, false));
    for (int turn = 0; turn < 5; turn++)
        take_turn();
    assert_null(next(&world.agent));
    hang_up(&first);
    finish_work();
    expect_order(ORDER__KIND_LAUNCH, 201);
}

/* Returns whether it was told that its job has started. */
static bool allocate_during(ChangeJobs__Action action, char *dependency)
{
    struct caller changer, salloc;
    JobSpec spec = plain;
    spec.kind = JOB_KIND__SALLOC;
    spec.dependency = dependency;
    spec.name = "other";
    world.io.longest_stint = 2;
    connect_caller(&changer);
    connect_caller(&salloc);
    send_change(&changer, action, 1);
    controller_receive(world.controller, salloc.peer, submission(&spec, false));
    finish_work();
    bool has_started = next(&salloc)->submitted->started;
    hang_up(&changer);
    hang_up(&salloc);
    return has_started;
}

static void submit_held_array(void)
{
    enrol("boot", 0);
    submit_held("1-200");
}

TEST(an_salloc_is_answered_after_the_pass_that_a_long_change_puts_off)
{
    submit_held_array();
    assert_true(allocate_during(CHANGE_JOBS__ACTION__CANCEL, ""));
}

TEST(an_salloc_is_answered_after_its_first_review_however_long_that_takes)
{
    submit_held_array();
    assert_true(allocate_during(CHANGE_JOBS__ACTION__CANCEL, "singleton"));
}

TEST(an_salloc_is_answered_after_all_the_passes_that_many_starts_take)
{
    stop();
    write_text("slurm.conf",
               "NodeName=n CPUs=201 RealMemory=999\nPartitionName=p Nodes=n DefMemPerCPU=1 Default=YES\n");
    start();
    submit_held_array();
    assert_true(allocate_during(CHANGE_JOBS__ACTION__RELEASE, ""));
}

TEST(an_salloc_that_loses_in_that_pass_is_told_so)
{
    submit_held_array();
    assert_false(allocate_during(CHANGE_JOBS__ACTION__RELEASE, ""));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(others_are_answered_during_a_long_change_and_none_of_its_jobs_starts),
        CASE(a_long_change_goes_on_when_its_caller_has_gone_and_leaves_later_jobs_alone),
        CASE(others_are_answered_while_a_shutdown_cancels_a_long_queue),
        CASE(a_large_array_comes_whole_or_not_at_all),
        CASE(jobs_that_are_released_together_start_by_priority_however_many_turns_that_takes),
        CASE(a_long_list_of_nodes_is_begun_again_if_they_change),
        CASE(a_job_with_many_conditions_is_stored_only_now_and_then),
        CASE(a_job_with_many_conditions_is_first_checked_in_stints_and_misses_no_news_meanwhile),
        CASE(a_condition_stays_met_when_its_job_is_requeued_and_the_controller_restarts),
        CASE(a_singleton_waits_for_an_array_of_its_name_that_is_still_being_made),
        CASE(a_singleton_goes_on_when_the_array_before_it_is_given_up),
        CASE(an_salloc_is_answered_after_the_pass_that_a_long_change_puts_off),
        CASE(an_salloc_is_answered_after_its_first_review_however_long_that_takes),
        CASE(an_salloc_is_answered_after_all_the_passes_that_many_starts_take),
        CASE(an_salloc_that_loses_in_that_pass_is_told_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
