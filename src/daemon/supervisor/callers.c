/* Who may call a supervisor, and what each may ask. docs/messages.md has the table. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/socket.h"

static bool is_trusted(const struct caller *caller)
{
    return caller->uid == geteuid();
}

struct caller *caller_accept(struct supervisor *supervisor)
{
    struct ucred peer;
    int fd = socket_accept(supervisor->listener);
    if (fd < 0 || !socket_peer(fd, &peer) ||
        !(peer.uid == geteuid() || (supervisor->launch && peer.uid == supervisor->launch->uid))) {
        fd_close(&fd);
        return NULL;
    }
    if (peer.uid != geteuid() &&
        supervisor->callers.count + supervisor->receivers.count >= allowance_of_connections()) {
        allowance_turn_away(fd, peer.uid);
        return NULL;
    }
    struct caller *caller = xcalloc(1, sizeof(*caller));
    caller->uid = peer.uid;
    channel_open(&caller->channel, fd);
    VEC_PUSH(&supervisor->callers, caller);
    return caller;
}

static void drop_caller(struct supervisor *supervisor, struct caller *caller)
{
    if (caller->step) {
        caller->step->caller = NULL;
        step_kill(supervisor, caller->step, JOB_STATE__CANCELLED);
    }
    if (caller->joined)
        VEC_DROP(&caller->joined->watchers, caller);
    if (supervisor->agent == caller)
        supervisor->agent = NULL;
    if (supervisor->owner == caller) {
        supervisor->owner = NULL;
        job_stop(supervisor, JOB_STATE__CANCELLED);
    }
    VEC_DROP(&supervisor->callers, caller);
    channel_done(&caller->channel);
    record_free(caller->launch);
    free(caller);
}

static void describe(struct supervisor *supervisor, struct caller *agent)
{
    SCOPED(arena, arena);
    RunState state = RUN_STATE__INIT;
    state.allocation = supervisor->launch->allocation;
    state.node_index = supervisor->launch->node_index;
    state.control = &supervisor->control;
    state.next_step = supervisor->next_step;
    state.steps = ARENA_NEW(&arena, Step *, supervisor->steps.count);
    VEC_EACH (step, &supervisor->steps)
        state.steps[state.n_steps++] = (*step)->record;
    channel_send(&agent->channel, MESSAGE(RUN_STATE, run_state, &state));
}

static void obey(struct supervisor *supervisor, struct caller *caller, const Order *order)
{
    if (order->kind_case == ORDER__KIND_CONTROL)
        job_control(supervisor, order->control);
    else if (order->kind_case == ORDER__KIND_STEP)
        step_allow(supervisor, order->step);
    else if (order->kind_case == ORDER__KIND_SIGNAL)
        job_signal(supervisor, order->signal);
    else if (order->kind_case == ORDER__KIND_FORGET)
        supervisor->forgotten = true;
    else if (order->kind_case == ORDER__KIND_DESCRIBE)
        describe(supervisor, caller);
}

static void serve_step(struct supervisor *supervisor, struct step *step, const Message *message)
{
    if (message->body_case == MESSAGE__BODY_INPUT)
        stream_take_input(step, step->caller, &message->input);
    else if (message->body_case == MESSAGE__BODY_EXCHANGE)
        mpi_take(step, message->exchange);
    else if (message->body_case == MESSAGE__BODY_RESIZE)
        stream_resize(step, message->resize);
    else if (message->body_case == MESSAGE__BODY_STOP_CAUSE)
        step_take_stop_cause(supervisor, step, message->stop_cause);
    else if (message->body_case == MESSAGE__BODY_STOP_STEP)
        step_kill(supervisor, step, JOB_STATE__CANCELLED);
    /* An srun inside a job that is stopping passes on a TERM that its tasks have already had. */
    else if (message->body_case == MESSAGE__BODY_SIGNAL_STEP &&
             !(message->signal_step == SIGTERM && supervisor->outcome))
        step_signal(supervisor, step, (int)message->signal_step);
}

static void serve_guest(struct supervisor *supervisor, struct caller *caller, const Message *message)
{
    bool attaches = message->body_case == MESSAGE__BODY_ATTACH && !caller->joined;
    struct step *step = attaches ? step_find_started(supervisor, message->attach) : caller->joined;
    if (attaches && step)
        stream_attach(step, caller);
    else if (attaches)
        channel_send(&caller->channel, EMPTY_MESSAGE(STEP_DONE, step_done));
    else if (step && message->body_case == MESSAGE__BODY_INPUT)
        stream_take_input(step, caller, &message->input);
    else if (step && message->body_case == MESSAGE__BODY_RESIZE)
        stream_resize(step, message->resize);
    else if (!step && message->body_case == MESSAGE__BODY_FILE_HEADER && caller != supervisor->owner &&
             caller != supervisor->agent)
        guests_receive_file(supervisor, caller, message->file_header);
}

static void serve_owner(struct supervisor *supervisor, struct caller *caller, const Message *message)
{
    bool interactive = supervisor->spec->kind != JOB_KIND__BATCH;
    if (message->body_case == MESSAGE__BODY_OWN && interactive && !supervisor->owner) {
        supervisor->owner = caller;
        supervisor->owner_due_ms = NEVER;
        if (supervisor->spec->kind == JOB_KIND__SALLOC && supervisor->notice.size) {
            channel_send(&caller->channel, MESSAGE(NOTICE, notice, supervisor->notice.data));
            buf_done(&supervisor->notice);
        }
        if (supervisor->outcome)
            channel_send(&caller->channel, MESSAGE(REVOKED, revoked, supervisor->outcome));
    } else if (message->body_case == MESSAGE__BODY_RELEASE && supervisor->owner == caller) {
        supervisor->owner = NULL;
        supervisor->status = message->release;
        job_stop(supervisor, message->release ? JOB_STATE__FAILED : JOB_STATE__COMPLETED);
    } else if (message->body_case == MESSAGE__BODY_STEP_LAUNCH && !caller->launch) {
        caller->launch = record_clone(message->step_launch);
        caller->launch_size = step_launch__get_packed_size(caller->launch);
        steps_match(supervisor);
    } else if (caller->step) {
        serve_step(supervisor, caller->step, message);
    } else if (!caller->launch) {
        serve_guest(supervisor, caller, message);
    }
}

static void receive(struct supervisor *supervisor, struct caller *caller, const Message *message)
{
    if (message->body_case == MESSAGE__BODY_WELCOME && is_trusted(caller)) {
        supervisor->agent = caller;
        buf_add(&caller->channel.out, supervisor->journal.frames.data, supervisor->journal.frames.size);
        stuck_tell_agent(supervisor);
    } else if (message->body_case == MESSAGE__BODY_ORDER && is_trusted(caller)) {
        obey(supervisor, caller, message->order);
        /* `berth down` waits for the line to close. */
        if (caller != supervisor->agent && supervisor->stuck && supervisor->stuck->whole_job)
            channel_send(&caller->channel, MESSAGE(STUCK, stuck, supervisor->stuck));
    } else if (message->body_case == MESSAGE__BODY_MEASURE) {
        meter_answer(supervisor, caller);
    } else if (message->body_case == MESSAGE__BODY_ADOPT && is_trusted(caller)) {
        guests_adopt(supervisor, caller, message->adopt);
    } else if (caller->uid == supervisor->launch->uid) {
        serve_owner(supervisor, caller, message);
    }
}

/* What follows a launch waits for its step, which the controller may name later than srun does. */
void caller_take_messages(struct supervisor *supervisor, struct caller *caller)
{
    SCOPED(arena, arena);
    for (Message *message; !caller->is_handed_over && (!caller->launch || caller->served) &&
                           (message = channel_take(&caller->channel, &arena));)
        receive(supervisor, caller, message);
}

/* A step whose srun is slow has some output waiting as a matter of course. */
static size_t bytes_held(const struct caller *caller)
{
    enum { DEFAULT_BACKLOG = 4 << 20 };
    size_t backlog = channel_backlog(&caller->channel);
    return channel_unread(&caller->channel) +
           (caller->served ? backlog - MIN(backlog, DEFAULT_BACKLOG) : backlog + caller->launch_size);
}

/* A supervisor is outside its job's limit on memory. */
static bool holds_too_much(const struct supervisor *supervisor, const struct caller *caller)
{
    enum { SMALL = 64 << 10 };
    size_t held = 0;
    if (is_trusted(caller) || bytes_held(caller) < SMALL)
        return false;
    VEC_EACH (each, &supervisor->callers)
        held += bytes_held(*each);
    return held > MAX_HELD_BYTES;
}

void caller_serve(struct supervisor *supervisor, struct caller *caller, short events)
{
    channel_flush(&caller->channel);
    bool alive = !(events & ~POLLOUT) || channel_fill(&caller->channel);
    caller_take_messages(supervisor, caller);
    if (alive && events & POLLIN && holds_too_much(supervisor, caller)) {
        frame_put_away(&caller->channel.out, TOO_MUCH_HELD);
        channel_flush(&caller->channel);
        alive = false;
    }
    if (!alive || caller->channel.fault || caller->is_handed_over)
        drop_caller(supervisor, caller);
}
