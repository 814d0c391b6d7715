/* The controller's logic, with a clock, a network and commits that the test drives. */
#include "daemon/controller/controller.h"
#include "lib/accounting/answer.h"
#include "lib/conf/conf.h"
#include "lib/store/lookup.h"
#include "support.h"

enum { USER = 1000, START_S = 1800000000 };

struct caller {
    struct peer *peer;
    struct channel inbox;
};

static struct world {
    struct arena arena;
    struct controller_io io;
    struct controller *controller;
    struct store *store;
    const struct batch *batch;
    const struct read_trip *trip;
    bool holds_reads;
    size_t trips; /* that have been run */
    int64_t now_s;
    struct caller user, agent;
} world;

static int64_t now_ms(UNUSED void *context)
{
    return world.now_s * 1000;
}

static void deliver(UNUSED void *context, void *connection, struct buf *frames)
{
    buf_add(&((struct caller *)connection)->inbox.in, frames->data, frames->size);
    buf_done(frames);
}

static void begin_commit(UNUSED void *context, const struct batch *batch)
{
    world.batch = batch;
}

static void begin_read(UNUSED void *context, const struct read_trip *trip)
{
    world.trip = trip;
}

static void end_read(void)
{
    read_trip_run(world.trip, world.store);
    world.trip = NULL;
    world.trips++;
    controller_read_done(world.controller);
}

static enum lookup any_group(UNUSED void *context, UNUSED gid_t gid, struct buf *name)
{
    buf_puts(name, "name");
    return LOOKUP_FOUND;
}

static enum lookup any_user(void *context, uid_t uid, struct buf *name, gid_t *gid)
{
    *gid = uid;
    return any_group(context, uid, name);
}

static const struct name_service any_names = {.user = any_user, .group = any_group};

static void ignore_hooks(UNUSED void *context, UNUSED const ClientHooks *hooks)
{
}

static void answer_usage(void *context, void *connection, const Message *query, const char *cluster)
{
    struct buf frames = {0};
    struct accounting_answer *answer = accounting_answer_new(query, cluster, world.now_s);
    while (accounting_answer_take_turn(answer, world.store, &frames))
        continue;
    accounting_answer_free(answer);
    deliver(context, connection, &frames);
}

static void end_commit(void)
{
    assert_true(store_commit(world.store, world.batch, &(struct error){0}));
    world.batch = NULL;
    controller_committed(world.controller);
}

static void settle(void)
{
    for (;;) {
        controller_settle(world.controller);
        if (world.trip && !world.holds_reads)
            end_read();
        else if (world.batch)
            end_commit();
        else
            return;
    }
}

static const Message *next(struct caller *caller)
{
    return channel_take(&caller->inbox, &world.arena);
}

static const Message *ask(struct caller *caller, Message *message)
{
    controller_receive(world.controller, caller->peer, message);
    settle();
    return next(caller);
}

static void start(void)
{
    SCOPED(problems, problems);
    struct error err;
    world.controller =
        controller_new(&world.io, world.store, conf_load(&(struct conf_source){"./slurm.conf", true}, &problems), &err);
    assert_non_null(world.controller);
    world.user.peer = controller_accept(world.controller, &world.user, USER, USER);
    world.agent.peer = controller_accept(world.controller, &world.agent, 0, 0);
}

/* As a crash would: whatever has not been committed is lost. */
static void stop(void)
{
    controller_drop(world.controller, world.user.peer);
    controller_drop(world.controller, world.agent.peer);
    cluster_free(controller_free(world.controller));
    channel_done(&world.user.inbox);
    channel_done(&world.agent.inbox);
    world.trip = NULL;
    world.batch = NULL;
}

static int set_up(void **state)
{
    struct error err;
    int result = enter_scratch(state);
    write_text("slurm.conf",
               "MinJobAge=60\nGresTypes=gpu\nNodeName=n CPUs=1 Gres=gpu:2\nPartitionName=p Nodes=n Default=YES\n");
    world = (struct world){.now_s = START_S};
    world.store = store_open("./db", &err);
    world.io = (struct controller_io){.read = begin_read,
                                      .now_ms = now_ms,
                                      deliver,
                                      begin_commit,
                                      answer_usage,
                                      .names = &any_names,
                                      .steady_us = now_ms,
                                      .cpu_us = now_ms,
                                      .publish_hooks = ignore_hooks,
                                      .checks_rules = true,
                                      .origin = ""};
    start();
    return result;
}

static int tear_down(void **state)
{
    stop();
    store_close(world.store);
    arena_done(&world.arena);
    return leave_scratch(state);
}

static Message *submission(const JobSpec *spec, bool repeated)
{
    Payload payload = PAYLOAD__INIT;
    Submit submit = SUBMIT__INIT;
    SCOPED(buf, packed);
    payload.script = (ProtobufCBinaryData){2, (uint8_t *)"#!"};
    submit.spec = (JobSpec *)spec;
    submit.payload = &payload;
    submit.repeated = repeated;
    record_pack(&packed, MESSAGE(SUBMIT, submit, &submit));
    return record_unpack(&message__descriptor, &world.arena, packed.data, packed.size);
}

static uint32_t submit(const JobSpec *spec)
{
    const Message *answer = ask(&world.user, submission(spec, false));
    assert_int_equal(answer->body_case, MESSAGE__BODY_SUBMITTED);
    return answer->submitted->job_id;
}

static Attempt *first_attempt_of(uint32_t job_id)
{
    Attempt attempt = ATTEMPT__INIT;
    attempt.job_id = job_id;
    return arena_copy(&world.arena, &attempt, sizeof(attempt));
}

/* `running` is a job that the node has, or 0. */
static void enrol(char *boot_id, uint32_t running)
{
    Register enrol = REGISTER__INIT;
    Attempt *attempt = first_attempt_of(running);
    enrol.node = "n";
    enrol.boot_id = boot_id;
    enrol.attempts = &attempt;
    enrol.n_attempts = running > 0;
    assert_int_equal(ask(&world.agent, MESSAGE(ENROL, enrol, &enrol))->body_case, MESSAGE__BODY_WELCOME);
    assert_int_equal(next(&world.agent)->body_case, MESSAGE__BODY_SETUP);
}

/* Returns the first order that follows. */
static const Order *report_end(uint32_t job_id, JobState state)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.attempt = first_attempt_of(job_id);
    report.state = state;
    return ask(&world.agent, MESSAGE(REPORT, report, &report))->order;
}

static const Order *expect_order(Order__KindCase kind, uint32_t job_id)
{
    const Message *message = next(&world.agent);
    assert_non_null(message);
    assert_int_equal(message->order->kind_case, kind);
    assert_int_equal(message->order->attempt->job_id, job_id);
    return message->order;
}

static const JobList *list_jobs(void)
{
    const JobList *list = ask(&world.user, MESSAGE(LIST_JOBS, list_jobs, &(ListJobs)LIST_JOBS__INIT))->job_list;
    assert_int_equal(next(&world.user)->body_case, MESSAGE__BODY_DONE);
    return list;
}

static const JobSpec plain = JOB_SPEC__INIT;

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

#undef CASE
#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* ---- Long work ---- */

/* One turn of the loop, and any commit that it begins. Returns whether there is more to do at once. */
static bool take_turn(void)
{
    bool has_more = controller_settle(world.controller) <= world.now_s * 1000;
    if (world.trip)
        end_read();
    else if (world.batch)
        end_commit();
    else
        return has_more;
    return true;
}

static void finish_work(void)
{
    while (take_turn())
        continue;
}

static uint32_t submit_array(char *indexes)
{
    JobSpec spec = plain;
    spec.array = indexes;
    return submit(&spec);
}

static void connect_caller(struct caller *caller)
{
    *caller = (struct caller){.peer = controller_accept(world.controller, caller, USER, USER)};
}

static void hang_up(struct caller *caller)
{
    controller_drop(world.controller, caller->peer);
    channel_done(&caller->inbox);
}

/* For all jobs if the id is 0. */
static void send_change(struct caller *caller, ChangeJobs__Action action, uint32_t id)
{
    JobRef ref = JOB_REF__INIT;
    JobFilter filter = JOB_FILTER__INIT;
    ChangeJobs request = CHANGE_JOBS__INIT;
    ref.id = id;
    filter.jobs = (JobRef *[]){&ref};
    filter.n_jobs = id != 0;
    request.filter = &filter;
    request.action = action;
    controller_receive(world.controller, caller->peer, MESSAGE(CHANGE_JOBS, change_jobs, &request));
}

static void change(ChangeJobs__Action action, uint32_t id)
{
    send_change(&world.user, action, id);
    finish_work();
    assert_int_equal(next(&world.user)->done->n_failures, 0);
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

/* ---- Reads of the store ---- */

static void start_on_wide_node(void)
{
    stop();
    write_text("slurm.conf", "MinJobAge=60\nDefMemPerCPU=1\nNodeName=n CPUs=64 RealMemory=100\n"
                             "PartitionName=p Nodes=n Default=YES\n");
    start();
    enrol("boot", 0);
}

static uint32_t submit_held(char *indexes)
{
    JobSpec spec = plain;
    spec.hold = true;
    spec.array = indexes;
    return submit(&spec);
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
    JobSpec spec = plain;
    spec.hold = true;
    spec.array = "1-200";
    enrol("boot", 0);
    submit(&spec);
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
        CASE(nothing_is_acknowledged_or_launched_before_its_commit),
        CASE(a_failed_commit_refuses_its_batch_and_launches_nothing),
        CASE(a_submission_repeated_after_a_crash_makes_one_job),
        CASE(the_callers_own_identity_replaces_what_it_claims),
        CASE(a_launch_that_never_arrived_is_sent_again_and_one_that_did_is_not),
        CASE(a_job_lost_in_a_reboot_runs_again_as_a_new_attempt),
        CASE(a_stale_run_is_killed_before_its_node_is_used),
        CASE(deadlines_are_events),
        CASE(a_waiting_job_whose_srun_does_not_come_back_is_cancelled),
        CASE(case_24_two_gpus_for_half_an_hour_are_one_gpu_hour),
        CASE(a_job_whose_end_is_reported_late_stays_in_memory_until_that_is_stored),
        CASE(a_shutdown_that_is_abandoned_lets_jobs_in_again),
        CASE(a_purged_job_still_answers_dependencies_and_keeps_its_id),
        CASE(others_are_answered_during_a_long_change_and_none_of_its_jobs_starts),
        CASE(a_long_change_goes_on_when_its_caller_has_gone_and_leaves_later_jobs_alone),
        CASE(others_are_answered_while_a_shutdown_cancels_a_long_queue),
        CASE(a_large_array_comes_whole_or_not_at_all),
        CASE(jobs_that_are_released_together_start_by_priority_however_many_turns_that_takes),
        CASE(a_long_list_of_nodes_is_begun_again_if_they_change),
        CASE(a_job_with_many_conditions_is_stored_only_now_and_then),
        CASE(a_job_with_many_conditions_is_first_checked_in_stints_and_misses_no_news_meanwhile),
        CASE(a_condition_stays_met_when_its_job_is_requeued_and_the_controller_restarts),
        CASE(a_launch_that_waits_for_its_script_holds_back_only_the_later_orders_of_its_own_run),
        CASE(the_next_jobs_script_is_read_beside_the_commit_that_starts_it_and_leaves_with_that),
        CASE(an_arrays_script_is_read_once),
        CASE(an_array_that_has_left_memory_is_read_once_for_all_who_depend_on_it_and_only_they_wait),
        CASE(a_dependency_on_more_past_jobs_than_one_trip_reads_is_answered),
        CASE(two_changes_to_a_past_job_both_hold_though_the_first_is_not_yet_stored),
        CASE(an_answer_waits_only_for_the_commits_of_what_it_has_seen),
        CASE(a_purge_in_the_middle_of_a_report_has_no_job_counted_twice),
        CASE(a_singleton_waits_for_an_array_of_its_name_that_is_still_being_made),
        CASE(a_singleton_goes_on_when_the_array_before_it_is_given_up),
        CASE(an_salloc_is_answered_after_the_pass_that_a_long_change_puts_off),
        CASE(an_salloc_is_answered_after_its_first_review_however_long_that_takes),
        CASE(an_salloc_is_answered_after_all_the_passes_that_many_starts_take),
        CASE(an_salloc_that_loses_in_that_pass_is_told_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
