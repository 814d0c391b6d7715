#include "world.h"

#include "lib/accounting/answer.h"
#include "lib/conf/conf.h"

struct world world;
const JobSpec plain = JOB_SPEC__INIT;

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

void end_read(void)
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

void end_commit(void)
{
    assert_true(store_commit(world.store, world.batch, &(struct error){0}));
    world.batch = NULL;
    controller_committed(world.controller);
}

void settle(void)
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

const Message *next(struct caller *caller)
{
    return channel_take(&caller->inbox, &world.arena);
}

const Message *ask(struct caller *caller, Message *message)
{
    controller_receive(world.controller, caller->peer, message);
    settle();
    return next(caller);
}

void start(void)
{
    SCOPED(problems, problems);
    struct error err;
    world.controller =
        controller_new(&world.io, world.store, conf_load(&(struct conf_source){"./slurm.conf", true}, &problems), &err);
    assert_non_null(world.controller);
    world.user.peer = controller_accept(world.controller, &world.user, USER, USER);
    world.agent.peer = controller_accept(world.controller, &world.agent, 0, 0);
}

void stop(void)
{
    controller_drop(world.controller, world.user.peer);
    controller_drop(world.controller, world.agent.peer);
    cluster_free(controller_free(world.controller));
    channel_done(&world.user.inbox);
    channel_done(&world.agent.inbox);
    world.trip = NULL;
    world.batch = NULL;
}

int set_up(void **state)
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

int tear_down(void **state)
{
    stop();
    store_close(world.store);
    arena_done(&world.arena);
    return leave_scratch(state);
}

Message *submission(const JobSpec *spec, bool repeated)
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

uint32_t submit(const JobSpec *spec)
{
    const Message *answer = ask(&world.user, submission(spec, false));
    assert_int_equal(answer->body_case, MESSAGE__BODY_SUBMITTED);
    return answer->submitted->job_id;
}

Attempt *first_attempt_of(uint32_t job_id)
{
    Attempt attempt = ATTEMPT__INIT;
    attempt.job_id = job_id;
    return arena_copy(&world.arena, &attempt, sizeof(attempt));
}

void enrol(char *boot_id, uint32_t running)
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

const Order *report_end(uint32_t job_id, JobState state)
{
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__JOB_ENDED;
    report.attempt = first_attempt_of(job_id);
    report.state = state;
    return ask(&world.agent, MESSAGE(REPORT, report, &report))->order;
}

const Order *expect_order(Order__KindCase kind, uint32_t job_id)
{
    const Message *message = next(&world.agent);
    assert_non_null(message);
    assert_int_equal(message->order->kind_case, kind);
    assert_int_equal(message->order->attempt->job_id, job_id);
    return message->order;
}

const JobList *list_jobs(void)
{
    const JobList *list = ask(&world.user, MESSAGE(LIST_JOBS, list_jobs, &(ListJobs)LIST_JOBS__INIT))->job_list;
    assert_int_equal(next(&world.user)->body_case, MESSAGE__BODY_DONE);
    return list;
}

bool take_turn(void)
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

void finish_work(void)
{
    while (take_turn())
        continue;
}

uint32_t submit_held(char *indexes)
{
    JobSpec spec = plain;
    spec.hold = true;
    spec.array = indexes;
    return submit(&spec);
}

void connect_caller(struct caller *caller)
{
    *caller = (struct caller){.peer = controller_accept(world.controller, caller, USER, USER)};
}

void hang_up(struct caller *caller)
{
    controller_drop(world.controller, caller->peer);
    channel_done(&caller->inbox);
}

void send_change(struct caller *caller, ChangeJobs__Action action, uint32_t id)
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

void change(ChangeJobs__Action action, uint32_t id)
{
    send_change(&world.user, action, id);
    finish_work();
    assert_int_equal(next(&world.user)->done->n_failures, 0);
}
