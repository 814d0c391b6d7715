/* Requests and launches that wait for the store, and what the controller does meanwhile. */
#include "lib/accounting/answer.h"
#include "lib/store/lookup.h"
#include "world.h"

static void start_on_wide_node(void)
{
    stop();
    write_text("slurm.conf", "MinJobAge=60\nDefMemPerCPU=1\nNodeName=n CPUs=64 RealMemory=100\n"
                             "PartitionName=p Nodes=n Default=YES\n");
    start();
    enrol("boot", 0);
}

/* They end now, and have left memory when this returns. */
static uint32_t make_past_jobs(char *indexes)
{
    uint32_t id = submit_held(indexes);
    change(CHANGE_JOBS__ACTION__CANCEL, id);
    world.now_s += 100;
    finish_work();
    assert_int_equal(list_jobs()->n_jobs, 0);
    return id;
}

TEST(a_launch_that_waits_for_its_script_holds_back_only_the_later_orders_of_its_own_run)
{
    start_on_wide_node();
    submit_held("");
    world.holds_reads = true;
    send_change(&world.user, CHANGE_JOBS__ACTION__RELEASE, 1);
    settle();
    send_change(&world.user, CHANGE_JOBS__ACTION__CANCEL, 1);
    settle();
    assert_int_equal(next(&world.user)->body_case, MESSAGE__BODY_DONE);
    assert_int_equal(next(&world.user)->body_case, MESSAGE__BODY_DONE);
    expect_order(ORDER__KIND_LAUNCH, submit(&plain));
    assert_null(next(&world.agent));
    end_read();
    assert_int_equal(expect_order(ORDER__KIND_LAUNCH, 1)->launch->payload->script.len, 2);
    assert_int_equal(expect_order(ORDER__KIND_CONTROL, 1)->control->stop, JOB_STATE__CANCELLED);
    assert_int_equal(world.trips, 1);
}

TEST(the_next_jobs_script_is_read_beside_the_commit_that_starts_it_and_leaves_with_that)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.attempt = first_attempt_of(1);
    report.state = JOB_STATE__COMPLETED;
    enrol("boot", 0);
    expect_order(ORDER__KIND_LAUNCH, submit(&plain));
    submit(&plain);
    controller_receive(world.controller, world.agent.peer, MESSAGE(REPORT, report, &report));
    controller_settle(world.controller);
    assert_true(world.trip && world.batch);
    controller_receive(world.controller, world.user.peer, submission(&plain, false)); /* for the next commit */
    end_read();
    controller_settle(world.controller);
    assert_null(next(&world.agent));
    end_commit();
    expect_order(ORDER__KIND_LAUNCH, 2);
    expect_order(ORDER__KIND_FORGET, 1);
    assert_null(next(&world.user));
}

TEST(an_arrays_script_is_read_once)
{
    start_on_wide_node();
    change(CHANGE_JOBS__ACTION__RELEASE, submit_held("1-65"));
    for (uint32_t id = 1; id <= 64; id++)
        assert_int_equal(expect_order(ORDER__KIND_LAUNCH, id)->launch->payload->script.len, 2);
    assert_int_equal(report_end(1, JOB_STATE__COMPLETED)->launch->payload->script.len, 2);
    assert_int_equal(world.trips, 1);
}

TEST(an_array_that_has_left_memory_is_read_once_for_all_who_depend_on_it_and_only_they_wait)
{
    struct caller other;
    JobSpec spec = plain;
    spec.array = "1-200";
    spec.dependency = "afterany:1,afternotok:1_7,aftercorr:1";
    make_past_jobs("1-200");
    world.io.longest_stint = 2;
    world.holds_reads = true;
    connect_caller(&other);
    assert_null(ask(&other, submission(&spec, false)));
    assert_int_equal(list_jobs()->n_jobs, 0);
    finish_work();
    assert_int_equal(next(&other)->submitted->job_id, 201);
    assert_int_equal(world.trips, 1);
    const Job *last = list_jobs()->jobs[199]->job;
    assert_int_equal(last->reason, REASON__DependencyNeverSatisfied);
    assert_int_equal(last->n_conditions, 1);
    hang_up(&other);
}

TEST(a_dependency_on_more_past_jobs_than_one_trip_reads_is_answered)
{
    SCOPED(buf, text);
    JobSpec spec = plain;
    buf_puts(&text, "afterany");
    for (uint32_t id = make_past_jobs("1-100") + 1; id <= 100; id++)
        buf_printf(&text, ":%u", id);
    spec.dependency = text.data;
    enrol("boot", 0);
    expect_order(ORDER__KIND_LAUNCH, submit(&spec));
    assert_in_range(world.trips, 2, 4);
}

static void send_amendment(char *key, char *value)
{
    Setting setting = SETTING__INIT;
    AmendJob request = AMEND_JOB__INIT;
    setting.key = key;
    setting.value = value;
    request.job_id = 1;
    request.settings = (Setting *[]){&setting};
    request.n_settings = 1;
    controller_receive(world.controller, world.user.peer, MESSAGE(AMEND_JOB, amend_job, &request));
    for (controller_settle(world.controller); world.trip; controller_settle(world.controller))
        end_read();
}

TEST(two_changes_to_a_past_job_both_hold_though_the_first_is_not_yet_stored)
{
    const JobSpec *spec;
    make_past_jobs("");
    send_amendment("Comment", "first");
    assert_non_null(world.batch);
    send_amendment("NewWCKey", "second");
    finish_work();
    assert_true(store_read_spec(world.store, 1, &world.arena, &spec, &(struct error){0}));
    assert_string_equal(spec->comment, "first");
    assert_string_equal(spec->wckey, "second");
}

static void send_question(struct caller *caller)
{
    connect_caller(caller);
    controller_receive(world.controller, caller->peer, MESSAGE(DIAGNOSE, diagnose, false));
    controller_settle(world.controller);
}

TEST(an_answer_waits_only_for_the_commits_of_what_it_has_seen)
{
    struct caller early, late;
    controller_receive(world.controller, world.user.peer, submission(&plain, false));
    controller_settle(world.controller);
    send_question(&early);
    controller_receive(world.controller, world.user.peer, submission(&plain, false));
    send_question(&late);
    assert_null(next(&early));
    end_commit();
    controller_settle(world.controller);
    assert_int_equal(next(&early)->statistics->pending, 1);
    assert_null(next(&late));
    end_commit();
    assert_int_equal(next(&late)->statistics->pending, 2);
    hang_up(&early);
    hang_up(&late);
}

/* What the jobs waited for, with a purge of them all after so many turns of the sums. */
static double sum_waits_with_purge(size_t turns)
{
    SCOPED(channel, inbox);
    ListUsage request = LIST_USAGE__INIT;
    request.cuts = (int64_t[]){START_S, world.now_s};
    request.n_cuts = 2;
    request.waits = true;
    struct accounting_answer *answer =
        accounting_answer_new(MESSAGE(LIST_USAGE, list_usage, &request), "", world.now_s);
    while (accounting_answer_take_turn(answer, world.store, &inbox.in)) {
        if (--turns)
            continue;
        controller_receive(world.controller, world.agent.peer, MESSAGE(PURGE, purge, world.now_s));
        finish_work();
        assert_int_equal(next(&world.agent)->body_case, MESSAGE__BODY_DONE);
    }
    accounting_answer_free(answer);
    return channel_take(&inbox, &world.arena)->usage_table->rows[0]->wanted[0]->seconds;
}

TEST(a_purge_in_the_middle_of_a_report_has_no_job_counted_twice)
{
    const JobSpec *spec;
    JobSpec array = plain;
    array.array = "1-1000";
    controller_receive(world.controller, world.user.peer, submission(&array, false));
    finish_work();
    assert_int_equal(next(&world.user)->submitted->job_id, 1);
    world.now_s += 10;
    change(CHANGE_JOBS__ACTION__CANCEL, 1);
    world.now_s += 100;
    assert_float_equal(sum_waits_with_purge(SIZE_MAX), 10000, 0);
    assert_float_equal(sum_waits_with_purge(2), 10000, 0);
    assert_true(store_read_spec(world.store, 1, &world.arena, &spec, &(struct error){0}));
    assert_null(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_launch_that_waits_for_its_script_holds_back_only_the_later_orders_of_its_own_run),
        CASE(the_next_jobs_script_is_read_beside_the_commit_that_starts_it_and_leaves_with_that),
        CASE(an_arrays_script_is_read_once),
        CASE(an_array_that_has_left_memory_is_read_once_for_all_who_depend_on_it_and_only_they_wait),
        CASE(a_dependency_on_more_past_jobs_than_one_trip_reads_is_answered),
        CASE(two_changes_to_a_past_job_both_hold_though_the_first_is_not_yet_stored),
        CASE(an_answer_waits_only_for_the_commits_of_what_it_has_seen),
        CASE(a_purge_in_the_middle_of_a_report_has_no_job_counted_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
