/* A whole supervisor, and all that can be said to it: by the job's owner, a stranger, the agent, the tasks, berth-pmix
 * and the probe. The first byte chooses the job, and the rest are moves. The machine is that of fake_system.h.
 *
 * Beside what the sanitizers and the supervisor's asserts find, it checks that the job can always be brought to its
 * end, and that no descriptor is left open. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "fake_system.h"
#include "fuzz.h"
#include "invent.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { CPUS = 8, GPUS = 2, CALLERS = 6, STEP_IDS = 4, AGENT = 0, STRANGER = 4321 };

struct world {
    struct arena *arena;
    struct dice dice;
    struct supervisor *supervisor;
    struct channel callers[CALLERS];
    int probe_listener;
    struct channel probe;
    uint32_t last_serial; /* that the probe was asked */
};

/* A record in the arena, with every field at its default. */
#define NEW(world, type, init) ((type *)arena_copy((world)->arena, &(type)init, sizeof(type)))

static uint32_t roll(struct world *world, uint32_t count)
{
    return dice_roll(&world->dice) % count;
}

static void add_hardware(struct world *world, Launch *launch, NodeAlloc *node_alloc)
{
    node_alloc->n_cpus = launch->n_cpus = CPUS;
    node_alloc->cpus = ARENA_NEW(world->arena, uint32_t, CPUS);
    launch->cpus = ARENA_NEW(world->arena, Cpu *, CPUS);
    for (uint32_t i = 0; i < CPUS; i++) {
        Cpu *cpu = launch->cpus[i] = NEW(world, Cpu, CPU__INIT);
        node_alloc->cpus[i] = i;
        cpu->os = &node_alloc->cpus[i];
        cpu->n_os = 1;
        cpu->core = i / 2;
        cpu->socket = cpu->numa = i / (CPUS / GPUS);
        cpu->near_gpus = 1U << cpu->socket;
    }
    node_alloc->n_gpus = GPUS;
    node_alloc->gpus = ARENA_NEW(world->arena, Gpu *, GPUS);
    for (uint32_t i = 0; i < GPUS; i++) {
        node_alloc->gpus[i] = NEW(world, Gpu, GPU__INIT);
        node_alloc->gpus[i]->index = 2 * i;
    }
}

/* It names no cgroup, so none is ever made. */
static Launch *make_launch(struct world *world, uint8_t choices)
{
    enum { SALLOC = 1, TUNED = 2, CONFINED = 4, TASK_EPILOG = 8, EPILOG = 16, WARNED = 32, PROLOG = 192 };
    Launch *launch = NEW(world, Launch, LAUNCH__INIT);
    launch->identity_case = LAUNCH__IDENTITY_UID;
    launch->uid = FAKE_OWNER;
    launch->control = NEW(world, Control, CONTROL__INIT);
    launch->control->now_ms = 1;
    launch->tuning = choices & TUNED ? NEW(world, Tuning, TUNING__INIT) : NULL;
    launch->confinement = choices & CONFINED ? NEW(world, Confinement, CONFINEMENT__INIT) : NULL;
    launch->payload = choices & SALLOC ? NULL : NEW(world, Payload, PAYLOAD__INIT);

    Allocation *allocation = launch->allocation = NEW(world, Allocation, ALLOCATION__INIT);
    allocation->spec = NEW(world, JobSpec, JOB_SPEC__INIT);
    allocation->spec->kind = choices & SALLOC ? JOB_KIND__SALLOC : JOB_KIND__BATCH;
    allocation->spec->warn_signal = choices & WARNED ? SIGUSR1 : 0;
    allocation->site = NEW(world, Site, SITE__INIT);
    allocation->site->kill_wait_s = 3;
    allocation->site->task_epilog = choices & TASK_EPILOG ? "task-epilog" : "";
    allocation->site->epilog = choices & EPILOG ? "epilog" : "";
    allocation->site->prolog = (choices & PROLOG) == PROLOG ? "prolog" : "";
    allocation->job = NEW(world, Job, JOB__INIT);
    allocation->job->n_node_allocs = 1;
    allocation->job->node_allocs = ARENA_NEW(world->arena, NodeAlloc *, 1);
    allocation->job->node_allocs[0] = NEW(world, NodeAlloc, NODE_ALLOC__INIT);
    add_hardware(world, launch, allocation->job->node_allocs[0]);
    return launch;
}

/* A copy of the record with a few more fields of any content, or the record itself if that cannot be read. */
static void *embellish(struct world *world, void *record)
{
    const ProtobufCMessageDescriptor *type = ((ProtobufCMessage *)record)->descriptor;
    SCOPED(buf, packed);
    record_pack(&packed, record);
    for (uint32_t left = roll(world, 4); left--;)
        invent_field(&world->dice, &type->fields[roll(world, type->n_fields)], &packed);
    void *copy = record_unpack(type, world->arena, buf_text(&packed), packed.size);
    return copy ? copy : record;
}

/* Pieces of a language, mixed with any bytes. */
static char *invent_phrase(struct world *world, const char *const *pieces, size_t count)
{
    SCOPED(buf, text);
    for (uint32_t left = roll(world, 12); left--;) {
        uint8_t choice = dice_roll(&world->dice);
        if (choice < 192)
            buf_puts(&text, pieces[choice % count]);
        else
            buf_fill(&text, (char)dice_roll(&world->dice), 1);
    }
    return arena_strdup(world->arena, buf_text(&text));
}

static char *invent_binding(struct world *world)
{
    static const char *const pieces[] = {
        ",",       "0",          "1",         "2",        "7",         "0x3",       "f0",
        "*",       "4294967295", "v,",        "none",     "threads",   "cores",     "sockets",
        "ldoms",   "rank",       "rank_ldom", "map_cpu:", "mask_cpu:", "map_ldom:", "mask_ldom:",
        "closest", "single:",    "per_task:", "map_gpu:", "mask_gpu:",
    };
    return invent_phrase(world, pieces, COUNT(pieces));
}

static struct channel *any_caller(struct world *world)
{
    return &world->callers[roll(world, CALLERS)];
}

static void tell_as_agent(struct world *world, Order *order)
{
    channel_send(&world->callers[AGENT], MESSAGE(ORDER, order, order));
}

/* ---- Moves ---- */

static void connect_as(struct channel *caller, uid_t uid)
{
    int fd = socket_connect_at_once("supervisor.sock");
    fake_set_caller(uid);
    if (fd >= 0)
        channel_open(caller, fd);
}

static void move_connect(struct world *world)
{
    struct channel *caller = any_caller(world);
    if (caller == &world->callers[AGENT]) {
        connect_as(caller, 0);
        channel_send(caller, EMPTY_MESSAGE(WELCOME, welcome));
    } else {
        connect_as(caller, roll(world, 16) == 15 ? STRANGER : FAKE_OWNER);
    }
}

static void move_allow_step(struct world *world)
{
    StepAlloc here = STEP_ALLOC__INIT, there = STEP_ALLOC__INIT;
    here.ranks = (uint32_t[]){0, 1, 2, 3, 4};
    here.n_ranks = 1 + roll(world, 5);
    here.cpu_list = (uint32_t[]){1, 2, 3, 6};
    here.n_cpu_list = roll(world, 5);
    here.gpus = (uint32_t[]){1, 0};
    here.n_gpus = roll(world, GPUS + 1);
    there.node_index = 1;
    there.ranks = (uint32_t[]){(uint32_t)here.n_ranks};
    there.n_ranks = 1;
    Step step = STEP__INIT;
    step.id = roll(world, STEP_IDS);
    step.node_allocs = (StepAlloc *[]){embellish(world, &here), &there};
    step.n_node_allocs = 1 + roll(world, 2);
    step.tasks = (uint32_t)(here.n_ranks + step.n_node_allocs - 1);
    tell_as_agent(world, ORDER(STEP, step, embellish(world, &step)));
}

static void move_launch_step(struct world *world)
{
    struct channel *srun = any_caller(world);
    Command command = COMMAND__INIT;
    StepLaunch launch = STEP_LAUNCH__INIT;
    launch.step = roll(world, STEP_IDS);
    launch.commands = (Command *[]){&command};
    launch.n_commands = 1;
    launch.offers_pmi = launch.offers_pmix = true;
    launch.cpu_bind = invent_binding(world);
    launch.gpu_bind = invent_binding(world);
    channel_send(srun, MESSAGE(STEP_LAUNCH, step_launch, embellish(world, &launch)));
}

static void send_invented(struct world *world, struct channel *channel, const ProtobufCFieldDescriptor *field)
{
    SCOPED(buf, packed);
    invent_field(&world->dice, field, &packed);
    Message *message = record_unpack(&message__descriptor, world->arena, packed.data, packed.size);
    if (!message)
        return;
    if (roll(world, 32) == 31) {
        message->needs = (char *[]){"later"};
        message->n_needs = 1;
    }
    channel_send(channel, message);
}

static const ProtobufCFieldDescriptor *kind_of_message(Message__BodyCase kind)
{
    return protobuf_c_message_descriptor_get_field(&message__descriptor, kind);
}

static void move_request(struct world *world)
{
    static const Message__BodyCase kinds[] = {
        MESSAGE__BODY_INPUT,       MESSAGE__BODY_MEASURE,     MESSAGE__BODY_OWN,      MESSAGE__BODY_RELEASE,
        MESSAGE__BODY_ATTACH,      MESSAGE__BODY_FILE_HEADER, MESSAGE__BODY_RESIZE,   MESSAGE__BODY_SIGNAL_STEP,
        MESSAGE__BODY_STOP_STEP,   MESSAGE__BODY_STOP_CAUSE,  MESSAGE__BODY_EXCHANGE, MESSAGE__BODY_ORDER,
        MESSAGE__BODY_STEP_LAUNCH, MESSAGE__BODY_ADOPT,       MESSAGE__BODY_WELCOME,
    };
    struct channel *caller = any_caller(world);
    send_invented(world, caller, kind_of_message(kinds[roll(world, COUNT(kinds))]));
}

static void move_any_message(struct world *world)
{
    struct channel *caller = any_caller(world);
    send_invented(world, caller, &message__descriptor.fields[roll(world, message__descriptor.n_fields)]);
}

static void move_garbage(struct world *world)
{
    struct channel *caller = any_caller(world);
    for (uint32_t left = roll(world, 32); caller->is_open && left--;)
        buf_fill(&caller->out, (char)dice_roll(&world->dice), 1);
}

static void move_hang_up(struct world *world)
{
    channel_done(any_caller(world));
}

static void move_control(struct world *world)
{
    Control control = CONTROL__INIT;
    control.suspended = roll(world, 2) == 1;
    control.end_ms = (int64_t)roll(world, 4) * 100000;
    tell_as_agent(world, ORDER(CONTROL, control, embellish(world, &control)));
}

static void move_signal(struct world *world)
{
    Signal signal = SIGNAL__INIT;
    tell_as_agent(world, ORDER(SIGNAL, signal, embellish(world, &signal)));
}

static void move_end_child(struct world *world)
{
    size_t which = roll(world, 256);
    fake_end_child(which, W_EXITCODE((int)roll(world, 2), 0));
}

static void move_pass_time(struct world *world)
{
    fake_pass_time((int64_t)1 << roll(world, 18));
}

static void move_pmi_line(struct world *world)
{
    static const char *const pieces[] = {
        "\n",
        "cmd=init pmi_version=1\n",
        "cmd=barrier_in\n",
        "cmd=finalize\n",
        "cmd=put key=",
        "cmd=get key=",
        " value=",
        "cmd=abort exitcode=",
        "cmd=get_maxes\n",
        "endcmd\n",
        "k",
        "cmd=",
    };
    int fd = fake_child_socket(roll(world, 256));
    const char *text = invent_phrase(world, pieces, COUNT(pieces));
    send(fd, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void move_call_pmix(UNUSED struct world *world)
{
    fake_call_pmix();
}

static void move_pmix_message(struct world *world)
{
    int fd = fake_child_socket(roll(world, 256));
    SCOPED(channel, server);
    if (fd >= 0)
        channel_open(&server, fcntl(fd, F_DUPFD_CLOEXEC, 0));
    if (fd >= 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0)
        send_invented(world, &server, kind_of_message(roll(world, 8) ? MESSAGE__BODY_EXCHANGE : MESSAGE__BODY_FAILURE));
}

static void move_probe_answers(struct world *world)
{
    ClaimAnswer answer = CLAIM_ANSWER__INIT;
    answer.serial = world->last_serial - roll(world, 3);
    answer.fault = roll(world, 4) == 3 ? "it has vanished" : "";
    channel_send(&world->probe, MESSAGE(CLAIM_ANSWER, claim_answer, &answer));
}

static void move_mishap(struct world *world)
{
    uint32_t which = roll(world, 8);
    if (which < 4)
        channel_done(&world->probe);
    else if (which < 7)
        fake_fail_next_fork();
    else
        fake_signal_supervisor(SIGTERM);
}

/* The seed inputs depend on this order. */
static void (*const moves[])(struct world *world) = {
    move_connect,   move_allow_step,   move_launch_step,   move_request,     move_end_child, move_pass_time,
    move_control,   move_signal,       move_hang_up,       move_any_message, move_garbage,   move_pmi_line,
    move_call_pmix, move_pmix_message, move_probe_answers, move_mishap,
};

/* ---- The loop ---- */

static void hear(struct world *world, struct channel *channel)
{
    SCOPED(arena, arena);
    if (!channel->is_open)
        return;
    channel_flush(channel);
    bool is_alive = channel_fill(channel);
    for (const Message *message; (message = channel_take(channel, &arena));)
        if (message->body_case == MESSAGE__BODY_CLAIM && message->claim->serial)
            world->last_serial = message->claim->serial;
    if (channel->fault) /* the supervisor has sent what cannot be read */
        abort();
    if (!is_alive)
        channel_done(channel);
}

static void turn(struct world *world)
{
    if (!supervisor_is_done(world->supervisor))
        supervisor_turn(world->supervisor);
    for (int fd; (fd = socket_accept(world->probe_listener)) >= 0;)
        channel_open(&world->probe, fd);
    hear(world, &world->probe);
    for (size_t i = 0; i < CALLERS; i++)
        hear(world, &world->callers[i]);
}

static void check_that_it_ends(struct world *world)
{
    enum { MAX_TURNS = 400, STRIDE_MS = 10000 };
    fake_signal_supervisor(SIGTERM);
    for (size_t turns = 0; !supervisor_is_done(world->supervisor); turns++) {
        if (turns == MAX_TURNS)
            abort();
        turn(world);
        fake_pass_time(STRIDE_MS);
    }
}

static void play(struct world *world, const struct run *run)
{
    SCOPED_FD listener = socket_listen("supervisor.sock");
    connect_as(&world->callers[AGENT], 0);
    struct channel agent = {0};
    channel_open(&agent, socket_accept(listener));
    if (agent.fd < 0 || world->probe_listener < 0)
        abort();
    world->supervisor = supervisor_new(run, listener, fake_system_begin(), &agent);
    while (world->dice.at < world->dice.end && !supervisor_is_done(world->supervisor)) {
        moves[roll(world, COUNT(moves))](world);
        turn(world);
    }
    check_that_it_ends(world);
    supervisor_free(world->supervisor);
    fake_system_end();
}

static size_t count_descriptors(struct arena *arena)
{
    SCOPED(words, names);
    dir_list(arena, "/proc/self/fd", &names);
    return names.count;
}

void fuzz(struct arena *arena, const char *text, size_t size)
{
    static const struct local_node node = {
        .name = "n", .state_dir = ".", .dir = ".", .programs_dir = ".", .boot_id = ""};
    signal(SIGPIPE, SIG_IGN); /* as the agent leaves it */
    size_t descriptors = count_descriptors(arena);
    struct world world = {
        .arena = arena,
        .dice = {.at = (const uint8_t *)text, .end = (const uint8_t *)text + size},
        .probe_listener = socket_listen(state_probe_socket(arena, node.dir)),
    };
    struct run run;
    if (!run_init(&run, &node, make_launch(&world, dice_roll(&world.dice))))
        abort();
    play(&world, &run);

    for (size_t i = 0; i < CALLERS; i++)
        channel_done(&world.callers[i]);
    channel_done(&world.probe);
    close(world.probe_listener);
    if (count_descriptors(arena) != descriptors)
        abort();
}
