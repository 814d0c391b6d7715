#include "daemon/supervisor/callers.h"

#include <unistd.h>

#include "daemon/supervisor/extern/adopt.h"
#include "daemon/supervisor/monitor/loads.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/features.h"
#include "lib/wire/socket.h"

struct caller {
    struct callers *callers;
    struct channel channel;
    uid_t uid;
    pid_t pid;
    bool was_owner;      /* and has released the job */
    bool has_launched;   /* a step, which a connection does only once */
    bool is_handed_over; /* to a child */
};

struct callers {
    struct caller_services services;
    int listener;
    uid_t own_uid;
    VEC(struct caller *) all;
};

static const struct caller_services *services_of(const struct caller *caller)
{
    return &caller->callers->services;
}

static bool is_daemon(const struct caller *caller)
{
    return caller->uid == caller->callers->own_uid;
}

static bool is_job_owner(const struct caller *caller)
{
    return caller->uid == services_of(caller)->run->launch->uid;
}

static bool is_agent(const struct caller *caller)
{
    return journal_is_agent(services_of(caller)->journal, &caller->channel);
}

/* ---- The daemons' requests ---- */

static void handle_welcome(struct caller *caller, UNUSED const Message *message)
{
    journal_set_agent(services_of(caller)->journal, &caller->channel);
    unkillable_tell_agent(services_of(caller)->unkillable);
}

static void take_refused_step(struct steps *steps, const RefusedStep *refused)
{
    struct error why;
    error_set_code(&why, ERR_NEWER_RELEASE_NEEDED);
    if (refused->failure)
        failure_to_error(refused->failure, &why);
    steps_refuse(steps, refused->step, &why);
}

static void handle_order(struct caller *caller, const Message *message)
{
    const struct caller_services *services = services_of(caller);
    const Order *order = message->order;
    switch (order->kind_case) {
    case ORDER__KIND_CONTROL:
        job_control(services->job, order->control);
        break;
    case ORDER__KIND_STEP:
        steps_allow(services->steps, order->step);
        break;
    case ORDER__KIND_REFUSED_STEP:
        take_refused_step(services->steps, order->refused_step);
        break;
    case ORDER__KIND_SIGNAL:
        job_signal(services->job, order->signal);
        break;
    case ORDER__KIND_NOTICE:
        job_notify(services->job, order->notice);
        break;
    case ORDER__KIND_FORGET:
        journal_forget(services->journal);
        break;
    case ORDER__KIND_DESCRIBE:
        job_describe(services->job, &caller->channel);
        break;
    default:
        break;
    }
    if (!is_agent(caller)) /* `berth down`, which would otherwise wait for the connection to close */
        unkillable_tell_caller(services->unkillable, &caller->channel);
}

static void handle_adopt(struct caller *caller, const Message *message)
{
    const struct caller_services *services = services_of(caller);
    adopt_login(services->run, services->phase, services->confine, services->spawner, message->adopt, &caller->channel);
}

static void handle_measure(struct caller *caller, UNUSED const Message *message)
{
    sstat_ask(services_of(caller)->sstat, &caller->channel);
}

static void handle_list_processes(struct caller *caller, UNUSED const Message *message)
{
    job_list_processes(services_of(caller)->job, &caller->channel);
}

/* ---- The owner's requests ---- */

static void handle_own(struct caller *caller, UNUSED const Message *message)
{
    job_take_owner(services_of(caller)->job, &caller->channel);
}

static void handle_release(struct caller *caller, const Message *message)
{
    caller->was_owner |= job_is_owner(services_of(caller)->job, &caller->channel);
    job_release(services_of(caller)->job, &caller->channel, message->release);
}

/* A connection serves at most one step at a time, and none after one that it has launched. */
static bool is_free_for_step(const struct caller *caller)
{
    return !caller->has_launched && !steps_find_by_caller(services_of(caller)->steps, &caller->channel);
}

static void launch_step(struct caller *caller, const StepLaunch *launch)
{
    if (!is_free_for_step(caller))
        return;
    caller->has_launched = true;
    steps_launch(services_of(caller)->steps, &caller->channel, launch);
}

static void handle_step_launch(struct caller *caller, const Message *message)
{
    launch_step(caller, message->step_launch);
}

static void handle_attach(struct caller *caller, const Message *message)
{
    if (is_free_for_step(caller))
        steps_attach(services_of(caller)->steps, &caller->channel, message->attach);
}

/* A connection that the supervisor has no other use for. */
static bool may_be_handed_over(const struct caller *caller)
{
    return is_free_for_step(caller) && !is_agent(caller) && !job_is_owner(services_of(caller)->job, &caller->channel);
}

static void handle_file_header(struct caller *caller, const Message *message)
{
    if (may_be_handed_over(caller))
        caller->is_handed_over = sbcast_receive(services_of(caller)->sbcast, &caller->channel, message->file_header);
}

static void handle_x11_offer(struct caller *caller, const Message *message)
{
    if (may_be_handed_over(caller))
        caller->is_handed_over = x11_open_display(services_of(caller)->x11, &caller->channel, &message->x11_offer);
}

static void handle_x11_take(struct caller *caller, const Message *message)
{
    if (may_be_handed_over(caller))
        caller->is_handed_over = x11_hand_over(services_of(caller)->x11, &caller->channel, message->x11_take);
}

static void handle_emulated_load(struct caller *caller, const Message *message)
{
    const struct caller_services *services = services_of(caller);
    struct error err;
    if (load_begin(services->run, services->tree, services->claims, caller->pid, message->emulated_load, &err))
        channel_send(&caller->channel, MESSAGE(DONE, done, &(Done)DONE__INIT));
    else
        frame_put_failure(&caller->channel.out, &err);
}

static void handle_step_message(struct caller *caller, const Message *message)
{
    struct step *step = steps_find_by_caller(services_of(caller)->steps, &caller->channel);
    if (step)
        step_take_message(step, &caller->channel, message);
}

/* ---- Routing ---- */

enum sender { FROM_DAEMON = 1, FROM_OWNER = 2 };

static const struct route {
    Message__BodyCase kind;
    enum sender senders;
    void (*handle)(struct caller *caller, const Message *message);
} routes[] = {
    {MESSAGE__BODY_WELCOME, FROM_DAEMON, handle_welcome},
    {MESSAGE__BODY_ORDER, FROM_DAEMON, handle_order},
    {MESSAGE__BODY_ADOPT, FROM_DAEMON, handle_adopt},
    {MESSAGE__BODY_MEASURE, FROM_DAEMON | FROM_OWNER, handle_measure},
    {MESSAGE__BODY_LIST_PROCESSES, FROM_DAEMON | FROM_OWNER, handle_list_processes},
    {MESSAGE__BODY_OWN, FROM_OWNER, handle_own},
    {MESSAGE__BODY_RELEASE, FROM_OWNER, handle_release},
    {MESSAGE__BODY_STEP_LAUNCH, FROM_OWNER, handle_step_launch},
    {MESSAGE__BODY_ATTACH, FROM_OWNER, handle_attach},
    {MESSAGE__BODY_FILE_HEADER, FROM_OWNER, handle_file_header},
    {MESSAGE__BODY_X11_OFFER, FROM_OWNER, handle_x11_offer},
    {MESSAGE__BODY_X11_TAKE, FROM_OWNER, handle_x11_take},
    {MESSAGE__BODY_EMULATED_LOAD, FROM_OWNER, handle_emulated_load},
    {MESSAGE__BODY_INPUT, FROM_OWNER, handle_step_message},
    {MESSAGE__BODY_INPUT_RANK, FROM_OWNER, handle_step_message},
    {MESSAGE__BODY_RESIZE, FROM_OWNER, handle_step_message},
    {MESSAGE__BODY_SIGNAL_STEP, FROM_OWNER, handle_step_message},
    {MESSAGE__BODY_STOP_STEP, FROM_OWNER, handle_step_message},
    {MESSAGE__BODY_STOP_CAUSE, FROM_OWNER, handle_step_message},
    {MESSAGE__BODY_EXCHANGE, FROM_OWNER, handle_step_message},
};

/* NULL if the kind is unknown, or not for this caller to send. */
static const struct route *find_route(const struct caller *caller, Message__BodyCase kind)
{
    for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
        if (route->kind != kind)
            continue;
        if ((route->senders & FROM_DAEMON) && is_daemon(caller))
            return route;
        if ((route->senders & FROM_OWNER) && is_job_owner(caller))
            return route;
    }
    return NULL;
}

/* A step that either side cannot have as it asked is ended, so that the other side does not wait for it. */
static void end_refused_step(struct caller *caller, const Message *message, const struct error *why)
{
    if (message->body_case == MESSAGE__BODY_ORDER && message->order->kind_case == ORDER__KIND_STEP) {
        steps_refuse(services_of(caller)->steps, message->order->step->id, why);
    } else if (message->body_case == MESSAGE__BODY_STEP_LAUNCH) {
        StepLaunch with_no_command = STEP_LAUNCH__INIT;
        with_no_command.step = message->step_launch->step;
        launch_step(caller, &with_no_command);
    }
}

static void dispatch(struct caller *caller, const Message *message)
{
    const struct route *route = find_route(caller, message->body_case);
    struct error err;
    if (!features_check(message, "the job's supervisor", &err)) {
        frame_put_failure(&caller->channel.out, &err);
        if (route)
            end_refused_step(caller, message, &err);
    } else if (route) {
        route->handle(caller, message);
    }
}

static bool has_message_to_take(const struct caller *caller)
{
    const struct caller_services *services = services_of(caller);
    if (caller->is_handed_over || !channel_can_take(&caller->channel))
        return false;
    if (sstat_is_waiting(services->sstat, &caller->channel))
        return false;
    return !caller->has_launched || !steps_holds_back(services->steps, &caller->channel);
}

static void take_messages(struct caller *caller)
{
    while (has_message_to_take(caller)) {
        SCOPED(arena, arena);
        const Message *message = channel_take(&caller->channel, &arena);
        if (message)
            dispatch(caller, message);
    }
}

/* ---- Connections ---- */

static struct caller *add_caller(struct callers *callers, uid_t uid, pid_t pid)
{
    struct caller *caller = xcalloc(1, sizeof(*caller));
    *caller = (struct caller){.callers = callers, .uid = uid, .pid = pid};
    VEC_PUSH(&callers->all, caller);
    return caller;
}

static void drop_caller(struct caller *caller)
{
    const struct caller_services *services = services_of(caller);
    steps_drop_channel(services->steps, &caller->channel);
    sstat_drop_channel(services->sstat, &caller->channel);
    journal_drop_channel(services->journal, &caller->channel);
    job_drop_channel(services->job, &caller->channel);
    VEC_DROP(&caller->callers->all, caller);
    channel_done(&caller->channel);
    free(caller);
}

struct callers *callers_new(const struct caller_services *services, int listener, struct channel *agent)
{
    struct callers *callers = xcalloc(1, sizeof(*callers));
    *callers = (struct callers){.services = *services, .listener = listener, .own_uid = geteuid()};
    struct caller *first = add_caller(callers, callers->own_uid, 0);
    first->channel = *agent;
    *agent = (struct channel){0};
    journal_set_agent(services->journal, &first->channel);
    return callers;
}

void callers_free(struct callers *callers)
{
    VEC_EACH (caller, &callers->all) {
        channel_done(&(*caller)->channel);
        free(*caller);
    }
    VEC_FREE(&callers->all);
    free(callers);
}

static bool owner_has_too_many(const struct callers *callers)
{
    return callers->all.count + sbcast_receiver_count(callers->services.sbcast) >= conn_limits_per_user();
}

static void on_listener(void *context, UNUSED short events)
{
    struct callers *callers = context;
    struct ucred peer;
    int fd = socket_accept(callers->listener);
    if (fd < 0)
        return;
    if (!socket_peer(fd, &peer) || (peer.uid != callers->own_uid && peer.uid != callers->services.run->launch->uid))
        fd_close(&fd);
    else if (peer.uid != callers->own_uid && owner_has_too_many(callers))
        conn_limits_turn_away(fd, peer.uid);
    else
        channel_open(&add_caller(callers, peer.uid, peer.pid)->channel, fd);
}

/* A step whose srun is slow has some output waiting as a matter of course. */
static size_t bytes_held(const struct caller *caller)
{
    enum { ORDINARY_BACKLOG = 4 << 20 };
    size_t waiting_launch = steps_waiting_bytes(services_of(caller)->steps, &caller->channel);
    size_t backlog = channel_backlog(&caller->channel);
    if (caller->has_launched && !waiting_launch)
        backlog -= MIN(backlog, ORDINARY_BACKLOG);
    return channel_unread(&caller->channel) + waiting_launch + backlog;
}

static bool holds_too_much(const struct caller *caller)
{
    enum { SMALL = 64 << 10 };
    if (is_daemon(caller) || bytes_held(caller) < SMALL)
        return false;
    size_t held = 0;
    VEC_EACH (each, &caller->callers->all)
        held += bytes_held(*each);
    return held > MAX_HELD_BYTES;
}

static bool is_finished_with(const struct caller *caller)
{
    return caller->channel.fault || caller->is_handed_over;
}

static void on_caller(void *context, short events)
{
    struct caller *caller = context;
    channel_flush(&caller->channel);
    bool is_alive = true;
    if (events & ~POLLOUT)
        is_alive = channel_fill(&caller->channel);
    take_messages(caller);
    if (is_alive && !caller->is_handed_over && (events & POLLIN) && holds_too_much(caller)) {
        frame_put_away(&caller->channel.out, TOO_MUCH_HELD);
        channel_flush(&caller->channel);
        is_alive = false;
    }
    if (!is_alive || is_finished_with(caller))
        drop_caller(caller);
}

void callers_watch(struct callers *callers, struct poller *poller)
{
    poller_add(poller, callers->listener, POLLIN, on_listener, callers);
    VEC_EACH (each, &callers->all) {
        struct caller *caller = *each;
        poller_add(poller, caller->channel.fd, channel_events(&caller->channel), on_caller, caller);
        if (has_message_to_take(caller))
            poller_wake_at(poller, 0);
    }
}

void callers_advance(struct callers *callers)
{
    for (size_t i = callers->all.count; i--;) {
        struct caller *caller = callers->all.items[i];
        take_messages(caller);
        if (is_finished_with(caller))
            drop_caller(caller);
    }
}

bool callers_have_backlog(const struct callers *callers)
{
    VEC_EACH (caller, &callers->all)
        if (channel_backlog(&(*caller)->channel))
            return true;
    return false;
}

void callers_dismiss_owner(struct callers *callers)
{
    VEC_EACH (caller, &callers->all)
        if ((*caller)->was_owner)
            shutdown((*caller)->channel.fd, SHUT_WR);
}
