/* What happens to crontabs and reservations as time passes. The clock starts on a whole minute. */
#include <inttypes.h>

#include "daemon/controller/jobs/cron.h"
#include "world.h"

static void use_scrontab(void)
{
    stop();
    write_text("slurm.conf", "ScronParameters=enable\nNodeName=n CPUs=1\nPartitionName=p Nodes=n Default=YES\n");
    start();
    enrol("boot", 0);
}

static void pass_time(int64_t seconds)
{
    world.now_s += seconds;
    finish_work();
}

static uint32_t submit_entry(void)
{
    JobSpec spec = plain;
    spec.cron = "*/5 * * * *";
    return submit(&spec);
}

/* An empty one if the id is 0. */
static void put_table(uint32_t job_id)
{
    Crontab crontab = CRONTAB__INIT;
    Crontab__Entry entry = CRONTAB__ENTRY__INIT;
    entry.job_id = job_id;
    entry.lines = (uint32_t[]){0};
    entry.n_lines = 1;
    crontab.uid = USER;
    crontab.text = job_id ? "*/5 * * * * true\n" : "";
    crontab.entries = (Crontab__Entry *[]){&entry};
    crontab.n_entries = job_id != 0;
    assert_int_equal(ask(&world.user, MESSAGE(PUT_CRONTAB, put_crontab, &crontab))->body_case, MESSAGE__BODY_DONE);
}

static const Job *first_job(void)
{
    return list_jobs()->jobs[0]->job;
}

TEST(an_entry_runs_again_after_a_failure_and_a_restart)
{
    use_scrontab();
    put_table(submit_entry());
    pass_time(299);
    assert_null(next(&world.agent));
    pass_time(1);
    expect_order(ORDER__KIND_LAUNCH, 1);
    pass_time(310); /* so it misses a time */
    report_end(1, JOB_STATE__FAILED);
    stop();
    start();
    enrol("boot", 0);
    assert_int_equal(first_job()->reason, REASON__BeginTime);
    assert_int_equal(first_job()->not_before, START_S + 900);
    assert_string_equal(ask(&world.user, MESSAGE(GET_CRONTAB, get_crontab, USER))->crontab->text, "*/5 * * * * true\n");
    pass_time(290);
    assert_int_equal(expect_order(ORDER__KIND_LAUNCH, 1)->attempt->number, 1);
}

TEST(a_job_whose_table_never_comes_never_runs)
{
    use_scrontab();
    submit_entry();
    pass_time(CRON_TABLE_WAIT_S - 1);
    assert_int_equal(first_job()->state, JOB_STATE__PENDING);
    pass_time(1);
    assert_int_equal(first_job()->state, JOB_STATE__CANCELLED);
    assert_null(next(&world.agent));
}

TEST(a_run_outlives_its_table_and_is_the_last)
{
    use_scrontab();
    put_table(submit_entry());
    pass_time(300);
    expect_order(ORDER__KIND_LAUNCH, 1);
    put_table(0);
    assert_int_equal(first_job()->state, JOB_STATE__RUNNING);
    report_end(1, JOB_STATE__COMPLETED);
    assert_int_equal(first_job()->state, JOB_STATE__COMPLETED);
    assert_false(first_job()->completing);
}

/* Of the one node, for the user, and an hour long. */
static void reserve(int64_t ahead_s, char *flags)
{
    struct caller root = {.peer = controller_accept(world.controller, &root, 0, 0)};
    char *const words[][2] = {{"Name", "r"},
                              {"Nodes", "n"},
                              {"Users", arena_printf(&world.arena, "%d", USER)},
                              {"StartTime", arena_printf(&world.arena, "%" PRId64, world.now_s + ahead_s)},
                              {"Duration", "60"},
                              {"Flags", flags}};
    Setting settings[COUNT(words)], *list[COUNT(words)];
    ChangeReservation request = CHANGE_RESERVATION__INIT;
    request.settings = list;
    for (size_t i = 0; i < COUNT(words); i++) {
        setting__init(list[request.n_settings++] = &settings[i]);
        settings[i].key = words[i][0];
        settings[i].value = words[i][1];
    }
    controller_receive(world.controller, root.peer, MESSAGE(CHANGE_RESERVATION, change_reservation, &request));
    finish_work();
    assert_int_equal(next(&root)->body_case, MESSAGE__BODY_DONE);
    hang_up(&root);
}

static uint32_t submit_for(uint32_t minutes, char *reservation)
{
    JobSpec spec = plain;
    spec.time_limit_min = minutes;
    spec.reservation = reservation;
    return submit(&spec);
}

static size_t count_reservations(void)
{
    return ask(&world.user, EMPTY_MESSAGE(LIST_RESERVATIONS, list_reservations))->reservations->n_list;
}

TEST(a_floating_reservation_keeps_its_distance)
{
    reserve(1800, "TIME_FLOAT");
    stop();
    world.now_s += 5000;
    start();
    enrol("boot", 0);
    submit_for(31, "");
    for (int i = 0; i < 200; i++)
        pass_time(37);
    assert_null(next(&world.agent));
    expect_order(ORDER__KIND_LAUNCH, submit_for(30, ""));
}

TEST(an_idle_reservation_is_purged_and_one_with_a_waiting_job_is_not)
{
    reserve(0, "PURGE_COMP=2");
    uint32_t job = submit_for(5, "r");
    pass_time(500);
    assert_int_equal(count_reservations(), 1);
    change(CHANGE_JOBS__ACTION__CANCEL, job);
    pass_time(119);
    assert_int_equal(count_reservations(), 1);
    pass_time(1);
    assert_int_equal(count_reservations(), 0);
}

TEST(a_magnet_takes_a_waiting_job_once_it_has_begun_and_only_one_that_it_can_hold)
{
    reserve(60, "MAGNETIC");
    enrol("boot", 0);
    submit_for(61, "");
    uint32_t fitting = submit_for(60, "");
    assert_null(next(&world.agent));
    pass_time(60);
    assert_string_equal(expect_order(ORDER__KIND_LAUNCH, fitting)->launch->allocation->spec->reservation, "r");
    change(CHANGE_JOBS__ACTION__REQUEUE, fitting);
    expect_order(ORDER__KIND_CONTROL, fitting);
    pass_time(1);
    report_end(fitting, JOB_STATE__CANCELLED);
    const JobList *list = list_jobs();
    assert_int_equal(list->jobs[1]->job->state, JOB_STATE__PENDING);
    assert_string_equal(list->jobs[1]->spec->reservation, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(an_entry_runs_again_after_a_failure_and_a_restart),
        CASE(a_job_whose_table_never_comes_never_runs),
        CASE(a_run_outlives_its_table_and_is_the_last),
        CASE(a_floating_reservation_keeps_its_distance),
        CASE(an_idle_reservation_is_purged_and_one_with_a_waiting_job_is_not),
        CASE(a_magnet_takes_a_waiting_job_once_it_has_begun_and_only_one_that_it_can_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
