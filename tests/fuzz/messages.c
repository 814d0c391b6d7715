/* Messages to a controller that has jobs, from a user, from root and from an agent. What it answers is then shown as
 * the commands would show it, since one user's job is on every user's screen. */
#include "daemon/controller/controller.h"
#include "fuzz.h"
#include "invent.h"
#include "lib/accounting/answer.h"
#include "lib/conf/conf.h"
#include "lib/format/explanation.h"
#include "lib/format/jobs/accounting_fields.h"
#include "lib/format/jobs/job_record.h"
#include "lib/format/jobs/job_rows.h"
#include "lib/format/jobs/queue_fields.h"
#include "lib/format/nodes/node_fields.h"
#include "lib/format/nodes/node_record.h"

enum { USER, ROOT, AGENT, CALLERS };

static const char config[] =
    "GresTypes=gpu,shard\nLicenses=tool:2\nMaxArraySize=20\nPriorityType=priority/multifactor\nPriorityWeightAge=10\n"
    "PriorityWeightFairshare=10\nPreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\nDefMemPerCPU=10\n"
    "NodeName=DEFAULT Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=4000 Gres=gpu:a100:2,shard:4\n"
    "NodeName=n1 Features=fast\nNodeName=n2 Features=slow\n"
    "PartitionName=main Nodes=ALL Default=YES\nPartitionName=high Nodes=ALL PriorityTier=2\n";

static struct controller_io io;
static struct store *store;
static const struct read_trip *trip;
static struct controller *controller;
static struct peer *peers[CALLERS];
static int64_t now_s;
static bool is_committing;

static void show_job(const struct job_row *row, struct buf *out)
{
    const struct field_table *tables[] = {&queue_fields, &accounting_fields};
    for (size_t i = 0; i < COUNT(tables); i++)
        for (size_t j = 0; j < tables[i]->count; j++)
            field_write(out, &tables[i]->rows[j], row);
    if (row->step)
        format_step_record(out, row, false);
    else
        format_job_record(out, row, true, false);
}

static void show(const Message *answer)
{
    SCOPED(buf, out);
    const JobSpec *spec = NULL;
    const struct job_view view = {now_s, "cluster"};
    for (size_t i = 0; answer->body_case == MESSAGE__BODY_JOB_LIST && i < answer->job_list->n_jobs; i++) {
        const JobInfo *info = answer->job_list->jobs[i];
        spec = info->spec ? info->spec : spec;
        for (size_t step = 0; spec && step <= info->n_steps; step++)
            show_job(&(struct job_row){&view, info->job, spec, step ? info->steps[step - 1] : NULL}, &out);
    }
    for (size_t i = 0; answer->body_case == MESSAGE__BODY_CLUSTER && i < answer->cluster->n_nodes; i++)
        format_node_record(&out, answer->cluster, i, true, false);
    if (answer->body_case == MESSAGE__BODY_EXPLANATION)
        format_explanation(&out, answer->explanation, false);
}

static void io_send(UNUSED void *context, UNUSED void *connection, struct buf *frames)
{
    SCOPED(arena, arena);
    SCOPED(channel, inbox);
    inbox.in = *frames;
    *frames = (struct buf){0};
    for (const Message *answer; (answer = channel_take(&inbox, &arena));)
        show(answer);
}

/* Nothing is stored, so that each input finds the same cluster. */
static void io_commit(UNUSED void *context, UNUSED const struct batch *batch)
{
    is_committing = true;
}

static void io_read(UNUSED void *context, const struct read_trip *next)
{
    trip = next;
}

static void io_answer_history(UNUSED void *context, UNUSED void *connection, const Message *query, const char *cluster)
{
    SCOPED(buf, frames);
    struct accounting_answer *answer = accounting_answer_new(query, cluster, now_s);
    while (accounting_answer_take_turn(answer, store, &frames))
        continue;
    accounting_answer_free(answer);
}

static int64_t io_now_ms(UNUSED void *context)
{
    return now_s * 1000;
}

static struct cluster *io_load_config(UNUSED void *context, struct problems *problems, const Network *network,
                                      const struct cluster *earlier)
{
    return conf_load(&(struct conf_source){"./slurm.conf", true, .network = network, earlier}, problems);
}

static enum lookup find_group(UNUSED void *context, gid_t gid, struct buf *name)
{
    buf_puts(name, gid ? "user" : "root");
    return LOOKUP_FOUND;
}

static enum lookup find_user(void *context, uid_t uid, struct buf *name, gid_t *gid)
{
    *gid = uid;
    return find_group(context, uid, name);
}

static enum lookup find_id(UNUSED void *context, const char *name, uint32_t *id)
{
    if (!list_has("root,user", name))
        return streq(name, "failing") ? LOOKUP_FAILED : LOOKUP_NONE;
    *id = streq(name, "user");
    return LOOKUP_FOUND;
}

static enum lookup find_membership(UNUSED void *context, UNUSED const char *user, UNUSED gid_t own, UNUSED gid_t wanted)
{
    return LOOKUP_NONE;
}

static const struct name_service names = {find_user, find_group, find_id, find_id, find_membership};

static void io_read_load(UNUSED void *context, UNUSED NodeInfo *info)
{
}

static void io_publish_hooks(UNUSED void *context, UNUSED const ClientHooks *hooks)
{
}

static void io_run_site_program(UNUSED void *context, UNUSED enum site_program_kind kind,
                                UNUSED const SiteProgram *site_program)
{
}

static bool io_open_network(UNUSED void *context, UNUSED const Network *network, UNUSED uid_t reserved_id,
                            UNUSED struct arena *arena, UNUSED struct words *addresses, struct error *err)
{
    return FAIL(err, "there is no network");
}

static void say(size_t caller, Message *message)
{
    controller_receive(controller, peers[caller], message);
    for (controller_settle(controller); is_committing || trip; controller_settle(controller)) {
        if (trip) {
            read_trip_run(trip, store);
            trip = NULL;
            controller_read_done(controller);
            continue;
        }
        is_committing = false;
        controller_committed(controller);
    }
}

static void open_store(void)
{
    struct error err;
    put_file("slurm.conf", config, strlen(config));
    store = store_open("./berth.db", &err);
    io = (struct controller_io){.read = io_read,
                                .now_ms = io_now_ms,
                                io_send,
                                io_commit,
                                io_answer_history,
                                io_load_config,
                                &names,
                                io_read_load,
                                io_now_ms,
                                .cpu_us = io_now_ms,
                                .run_site_program = io_run_site_program,
                                io_publish_hooks,
                                .origin = "",
                                .open_network = io_open_network};
    io.checks_rules = true;
}

/* Job 1 runs, and job 2 waits for its GPUs. */
static void begin(void)
{
    SCOPED(problems, problems);
    struct error err;
    Register enrol = REGISTER__INIT;
    JobSpec spec = JOB_SPEC__INIT;
    Payload payload = PAYLOAD__INIT;
    Submit submit = SUBMIT__INIT;
    now_s = 1800000000;
    if (!store)
        open_store();
    controller = controller_new(&io, store, io_load_config(NULL, &problems, NULL, NULL), &err);
    for (size_t i = 0; i < CALLERS; i++)
        peers[i] = controller_accept(controller, NULL, i == USER, i == USER);
    enrol.node = "n1";
    say(AGENT, MESSAGE(ENROL, enrol, &enrol));
    payload.script = (ProtobufCBinaryData){2, (uint8_t *)"#!"};
    submit.spec = &spec;
    submit.payload = &payload;
    spec.ntasks = 2;
    spec.gres = "gpu:1";
    say(USER, MESSAGE(SUBMIT, submit, &submit));
    spec.gres = "gpu:2";
    say(USER, MESSAGE(SUBMIT, submit, &submit));
}

static void end(void)
{
    ListJobs list = LIST_JOBS__INIT;
    Explain explain = EXPLAIN__INIT;
    list.steps = list.plan = true;
    say(ROOT, MESSAGE(LIST_JOBS, list_jobs, &list));
    say(ROOT, EMPTY_MESSAGE(DESCRIBE, describe));
    say(USER, MESSAGE(EXPLAIN, explain, &explain));
    for (size_t i = 0; i < CALLERS; i++)
        controller_drop(controller, peers[i]);
    cluster_free(controller_free(controller));
}

void fuzz(struct arena *arena, const char *text, size_t size)
{
    SCOPED(channel, raw);
    struct dice dice = {(const uint8_t *)text, (const uint8_t *)text + size};
    Message *message;
    begin();
    channel_add(&raw, text, size);
    while ((message = channel_take(&raw, arena)))
        say(USER, message);
    while (!raw.taken && dice.at < dice.end) {
        SCOPED(buf, packed);
        uint8_t turn = dice_roll(&dice);
        now_s += turn >= 240 ? 600 : 0;
        invent_field(&dice, &message__descriptor.fields[dice_roll(&dice) % message__descriptor.n_fields], &packed);
        if ((message = record_unpack(&message__descriptor, arena, packed.data, packed.size)))
            say(turn % CALLERS, message);
    }
    end();
}
