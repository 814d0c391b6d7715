/* The controller's commits, launches, restarts and deadlines. */
#include "lib/store/lookup.h"
#include "world.h"

TEST(nothing_is_acknowledged_or_launched_before_its_commit)
{
    struct error err;
    enrol("boot", 0);
    controller_receive(world.controller, world.user.peer, submission(&plain, false));
    controller_settle(world.controller);
    assert_non_null(world.batch);
    assert_null(next(&world.user));
    assert_null(next(&world.agent));
    assert_true(store_commit(world.store, world.batch, &err));
    controller_committed(world.controller);
    assert_int_equal(next(&world.user)->submitted->job_id, 1);
    assert_int_equal(expect_order(ORDER__KIND_LAUNCH, 1)->launch->uid, USER);
}

TEST(a_failed_commit_refuses_its_batch_and_launches_nothing)
{
    enrol("boot", 0);
    controller_receive(world.controller, world.user.peer, submission(&plain, false));
    controller_settle(world.controller);
    controller_commit_failed(world.controller, &(struct error){.text = "disk is full"});
    assert_contains(next(&world.user)->failure->text, "disk is full");
    assert_null(next(&world.agent));
    stop();
    start();
    assert_int_equal(list_jobs()->n_jobs, 0);
}

TEST(a_submission_repeated_after_a_crash_makes_one_job)
{
    JobSpec spec = plain;
    spec.token = 99;
    submit(&spec);
    stop();
    start();
    assert_int_equal(ask(&world.user, submission(&spec, true))->submitted->job_id, 1);
    assert_int_equal(list_jobs()->n_jobs, 1);
}

TEST(the_callers_own_identity_replaces_what_it_claims)
{
    JobSpec spec = plain;
    spec.user = "root";
    submit(&spec);
    assert_int_equal(list_jobs()->jobs[0]->spec->uid, USER);
    assert_string_equal(list_jobs()->jobs[0]->spec->user, "name");
    Message *const privileged[] = {
        MESSAGE(ENROL, enrol, &(Register)REGISTER__INIT),
        MESSAGE(REPORT, report, &(Report)REPORT__INIT),
        MESSAGE(SHUTDOWN, shutdown, true),
        EMPTY_MESSAGE(RECONFIGURE, reconfigure),
        MESSAGE(CHANGE_NODES, change_nodes, &(Amendment)AMENDMENT__INIT),
        MESSAGE(CHANGE_PARTITION, change_partition, &(Amendment)AMENDMENT__INIT),
    };
    for (size_t i = 0; i < COUNT(privileged); i++)
        assert_string_equal(ask(&world.user, privileged[i])->failure->text, "Access/permission denied");
}

TEST(a_launch_that_never_arrived_is_sent_again_and_one_that_did_is_not)
{
    enrol("boot", 0);
    submit(&plain);
    stop();
    start();
    enrol("boot", 0);
    assert_int_equal(expect_order(ORDER__KIND_LAUNCH, 1)->launch->payload->script.len, 2);
    stop();
    start();
    enrol("boot", 1);
    expect_order(ORDER__KIND_CONTROL, 1);
    assert_null(next(&world.agent));
}

TEST(a_job_lost_in_a_reboot_runs_again_as_a_new_attempt)
{
    enrol("boot", 0);
    submit(&plain);
    stop();
    start();
    enrol("another boot", 0);
    assert_int_equal(expect_order(ORDER__KIND_LAUNCH, 1)->attempt->number, 1);
}

TEST(a_stale_run_is_killed_before_its_node_is_used)
{
    submit(&plain);
    enrol("boot", 42);
    assert_int_equal(expect_order(ORDER__KIND_CONTROL, 42)->control->stop, JOB_STATE__CANCELLED);
    assert_null(next(&world.agent));
    const Order *first = report_end(42, JOB_STATE__CANCELLED);
    assert_int_equal(first->kind_case, ORDER__KIND_LAUNCH);
    assert_int_equal(first->attempt->job_id, 1);
    expect_order(ORDER__KIND_FORGET, 42);
}

TEST(deadlines_are_events)
{
    JobSpec later = plain, delayed = plain, doomed = plain;
    later.begin_time = START_S + 100;
    delayed.dependency = "after:1+2";
    doomed.hold = true;
    doomed.deadline = START_S + 500;
    enrol("boot", 0);
    submit(&later);
    submit(&delayed);
    submit(&doomed);
    assert_int_equal(controller_settle(world.controller), (int64_t)(START_S + 100) * 1000);
    world.now_s += 100;
    settle();
    expect_order(ORDER__KIND_LAUNCH, 1);
    assert_int_equal(report_end(1, JOB_STATE__COMPLETED)->kind_case, ORDER__KIND_FORGET);
    world.now_s += 119;
    settle();
    assert_null(next(&world.agent));
    world.now_s += 1;
    settle();
    expect_order(ORDER__KIND_LAUNCH, 2);
    world.now_s = START_S + 501;
    settle();
    assert_int_equal(list_jobs()->jobs[1]->job->state, JOB_STATE__DEADLINE);
}

TEST(a_purged_job_still_answers_dependencies_and_keeps_its_id)
{
    JobSpec needs_failure = plain, needs_success = plain;
    needs_failure.dependency = "afternotok:1";
    needs_success.dependency = "afterok:1";
    enrol("boot", 0);
    submit(&plain);
    expect_order(ORDER__KIND_LAUNCH, 1);
    assert_int_equal(report_end(1, JOB_STATE__COMPLETED)->kind_case, ORDER__KIND_FORGET);
    world.now_s += 61;
    settle();
    assert_int_equal(list_jobs()->n_jobs, 0);
    stop();
    start();
    const Payload *payload;
    assert_true(store_read_payload(world.store, 1, &world.arena, &payload, &(struct error){0}));
    assert_null(payload);
    enrol("boot", 0);
    assert_int_equal(submit(&needs_failure), 2);
    submit(&needs_success);
    expect_order(ORDER__KIND_LAUNCH, 3);
    assert_int_equal(list_jobs()->jobs[0]->job->reason, REASON__DependencyNeverSatisfied);
}

TEST(a_job_whose_end_is_reported_late_stays_in_memory_until_that_is_stored)
{
    Report report = REPORT__INIT;
    JobSpec dependent = plain;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.attempt = first_attempt_of(1);
    report.state = JOB_STATE__COMPLETED;
    report.time = START_S;
    dependent.dependency = "afterok:1";
    enrol("boot", 0);
    submit(&plain);
    expect_order(ORDER__KIND_LAUNCH, 1);
    world.now_s += 1000;
    controller_receive(world.controller, world.agent.peer, MESSAGE(REPORT, report, &report));
    controller_settle(world.controller);
    submit(&dependent);
    expect_order(ORDER__KIND_FORGET, 1);
    expect_order(ORDER__KIND_LAUNCH, 2);
}

TEST(a_shutdown_that_is_abandoned_lets_jobs_in_again)
{
    ask(&world.agent, MESSAGE(SHUTDOWN, shutdown, true));
    assert_contains(ask(&world.user, submission(&plain, false))->failure->text, "shutting down");
    controller_drop(world.controller, world.agent.peer);
    world.agent.peer = controller_accept(world.controller, &world.agent, 0, 0);
    assert_int_equal(submit(&plain), 1);
}

TEST(a_waiting_job_whose_srun_does_not_come_back_is_cancelled)
{
    JobSpec spec = plain;
    spec.kind = JOB_KIND__SRUN;
    submit(&spec);
    stop();
    start();
    settle();
    assert_int_equal(list_jobs()->jobs[0]->job->reason, REASON__ClientAway);
    world.now_s += 300;
    settle();
    assert_int_equal(list_jobs()->jobs[0]->job->state, JOB_STATE__CANCELLED);
}

static const UsageRow *usage_by(ListUsage__Key key, int64_t since)
{
    ListUsage request = LIST_USAGE__INIT;
    request.filter = &(JobFilter)JOB_FILTER__INIT;
    request.cuts = (int64_t[]){since, world.now_s};
    request.n_cuts = 2;
    request.by = &key;
    request.n_by = 1;
    const UsageTable *table = ask(&world.user, MESSAGE(LIST_USAGE, list_usage, &request))->usage_table;
    assert_int_equal(table->n_rows, 1);
    return table->rows[0];
}

TEST(case_24_two_gpus_for_half_an_hour_are_one_gpu_hour)
{
    static const char *const names[] = {
        [LIST_USAGE__KEY__user] = "name", [LIST_USAGE__KEY__partition] = "p", [LIST_USAGE__KEY__node] = "n"};
    JobSpec spec = plain;
    spec.gres = "gpu:2";
    enrol("boot", 0);
    submit(&spec);
    expect_order(ORDER__KIND_LAUNCH, 1);
    world.now_s += 1800;
    assert_int_equal(report_end(1, JOB_STATE__COMPLETED)->kind_case, ORDER__KIND_FORGET);
    world.now_s += 1800;
    for (ListUsage__Key key = 0; key < COUNT(names); key++) {
        if (!names[key])
            continue;
        assert_string_equal(usage_by(key, START_S - 60)->keys[0], names[key]);
        assert_float_equal(usage_by(key, START_S - 60)->gpu_held_s, 3600, 0);
    }
    assert_float_equal(usage_by(LIST_USAGE__KEY__user, START_S + 900)->gpu_held_s, 1800, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(nothing_is_acknowledged_or_launched_before_its_commit),
        CASE(a_failed_commit_refuses_its_batch_and_launches_nothing),
        CASE(a_submission_repeated_after_a_crash_makes_one_job),
        CASE(the_callers_own_identity_replaces_what_it_claims),
        CASE(a_launch_that_never_arrived_is_sent_again_and_one_that_did_is_not),
        CASE(a_job_lost_in_a_reboot_runs_again_as_a_new_attempt),
        CASE(a_stale_run_is_killed_before_its_node_is_used),
        CASE(deadlines_are_events),
        CASE(a_purged_job_still_answers_dependencies_and_keeps_its_id),
        CASE(a_job_whose_end_is_reported_late_stays_in_memory_until_that_is_stored),
        CASE(a_shutdown_that_is_abandoned_lets_jobs_in_again),
        CASE(a_waiting_job_whose_srun_does_not_come_back_is_cancelled),
        CASE(case_24_two_gpus_for_half_an_hour_are_one_gpu_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
