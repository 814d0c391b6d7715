#include "lib/wire/fanout.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { DEFAULT_WIDTH = 16 };

Dial dial_for(const Job *job, const struct words *nodes, uint32_t width)
{
    Dial dial = DIAL__INIT;
    dial.job_id = job->id;
    dial.attempt = job->attempt;
    dial.width = width;
    RECORD_BORROW(&dial, nodes, nodes);
    return dial;
}

bool fan_connect_here(const char *state, const Dial *dial, struct channel *channel, struct error *err)
{
    SCOPED(arena, arena);
    const char *node = dial->nodes[0], *dir = state_node_dir(&arena, state, node);
    int fd = strchr(node, '/') ? -1 : socket_connect(state_job_file(&arena, dir, dial->job_id, dial->attempt, "sock"));
    if (fd >= 0 && socket_peer_is_trusted(fd)) {
        channel_open(channel, fd);
        return true;
    }
    error_set(err, fd < 0 ? "job %u is no longer running on %s" : "the socket of job %u on %s belongs to another user",
              dial->job_id, node);
    fd_close(&fd);
    return false;
}

/* Leaves the error as it is on a machine that stands alone. */
static bool connect_through_relay(const char *state, const Dial *dial, struct channel *channel, struct error *err)
{
    SCOPED(arena, arena);
    int fd = socket_connect(state_relay_socket(&arena, state));
    if (fd < 0 && errno == ENOENT)
        return false;
    if (fd < 0 || !socket_peer_is_trusted(fd)) {
        fd_close(&fd);
        return FAIL(err, "cannot reach %s: this machine's relay is not running; `berth up` restarts it",
                    dial->nodes[0]);
    }
    channel_open(channel, fd);
    channel_send(channel, MESSAGE(DIAL, dial, (Dial *)dial));
    return true;
}

bool fan_connect_one(const char *state, const Dial *dial, struct channel *channel, struct error *err)
{
    SCOPED(arena, arena);
    if (fan_connect_here(state, dial, channel, err))
        return true;
    if (!connect_through_relay(state, dial, channel, err))
        return false;
    const Message *answer = channel_receive(channel, &arena, -1);
    if (answer && answer->body_case == MESSAGE__BODY_DONE)
        return true;
    error_set(err, "cannot reach %s", dial->nodes[0]);
    if (answer && answer->body_case == MESSAGE__BODY_FAILURE)
        failure_to_error(answer->failure, err);
    channel_done(channel);
    return false;
}

/* A line on which the failure arrives as any other would. */
static void open_dead_end(struct channel *channel, const struct error *err)
{
    int ends[2] = {-1, -1};
    SCOPED(buf, frame);
    frame_put_failure(&frame, err);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0)
        fd_write_all(ends[1], frame.data, frame.size);
    fd_close(&ends[1]);
    if (ends[0] >= 0)
        channel_open(channel, ends[0]);
}

void fan_open(struct fan *fan, const char *state, const Dial *dial)
{
    size_t size = divide_up(dial->n_nodes, dial->width > 1 ? dial->width : DEFAULT_WIDTH);
    fan->is_open = memset(xcalloc(dial->n_nodes, sizeof(bool)), true, dial->n_nodes);
    fan->open = dial->n_nodes;
    for (size_t first = 0; first < dial->n_nodes;) {
        struct branch branch = {.first = first, .count = 1};
        struct error err;
        Dial part = *dial;
        part.nodes += first;
        part.n_nodes = MIN(size, dial->n_nodes - first);
        if (!fan_connect_here(state, &part, &branch.channel, &err) &&
            connect_through_relay(state, &part, &branch.channel, &err))
            branch.count = part.n_nodes;
        if (!branch.channel.is_open)
            open_dead_end(&branch.channel, &err);
        branch.open = branch.count;
        first += branch.count;
        VEC_PUSH(&fan->branches, branch);
    }
}

void fan_done(struct fan *fan)
{
    VEC_EACH (branch, &fan->branches)
        channel_done(&branch->channel);
    VEC_FREE(&fan->branches);
    free(fan->is_open);
    *fan = (struct fan){0};
}

void fan_send(struct fan *fan, const Message *message)
{
    SCOPED(buf, frame);
    frame_put(&frame, message);
    VEC_EACH (branch, &fan->branches) {
        if (!branch->open)
            continue;
        buf_add(&branch->channel.out, frame.data, frame.size);
        channel_flush(&branch->channel);
    }
}

size_t fan_backlog(const struct fan *fan)
{
    size_t most = 0;
    VEC_EACH (branch, &fan->branches)
        most = MAX(most, channel_backlog(&branch->channel));
    return most;
}

static int compare_with_branch(const void *node, const void *entry)
{
    const struct branch *branch = entry;
    return *(const size_t *)node < branch->first ? -1 : *(const size_t *)node >= branch->first + branch->count;
}

void fan_close(struct fan *fan, size_t node)
{
    struct branch *branch =
        bsearch(&node, fan->branches.items, fan->branches.count, sizeof(*branch), compare_with_branch);
    if (!branch || !fan->is_open[node])
        return;
    fan->is_open[node] = false;
    fan->open--;
    if (!--branch->open)
        channel_done(&branch->channel);
}

void fan_watch(const struct fan *fan, bool reads, struct pollfd *fds)
{
    VEC_EACH (branch, &fan->branches) {
        short events = (short)(channel_events(&branch->channel) & (reads ? ~0 : ~POLLIN));
        *fds++ = (struct pollfd){branch->channel.is_open && events ? branch->channel.fd : -1, events};
    }
}

static void part(struct fan *fan, size_t node, fan_handler *handle, void *context)
{
    if (!fan->is_open[node])
        return;
    fan_close(fan, node);
    handle(context, node, NULL);
}

/* Returns whether there was one. */
static bool deliver(struct fan *fan, struct branch *branch, fan_handler *handle, void *context)
{
    SCOPED(arena, arena);
    Message *message = channel_take(&branch->channel, &arena);
    size_t node = message ? branch->first + MIN(message->origin, branch->count - 1) : 0;
    if (message && message->body_case == MESSAGE__BODY_PARTED)
        part(fan, node, handle, context);
    else if (message && message->body_case != MESSAGE__BODY_DONE && fan->is_open[node])
        handle(context, node, message);
    return message;
}

void fan_serve(struct fan *fan, const struct pollfd *fds, fan_handler *handle, void *context)
{
    VEC_EACH (branch, &fan->branches) {
        short events = fds++->revents;
        if (!events && branch->channel.is_open)
            continue;
        channel_flush(&branch->channel);
        bool alive = branch->channel.is_open && (!(events & ~POLLOUT) || channel_fill(&branch->channel));
        while (deliver(fan, branch, handle, context))
            continue;
        for (size_t i = 0; branch->open && (!alive || branch->channel.fault) && i < branch->count; i++)
            part(fan, branch->first + i, handle, context);
    }
}

bool fan_wait(struct fan *fan, int timeout_ms, fan_handler *handle, void *context)
{
    struct pollfd *fds = xcalloc(fan->branches.count, sizeof(*fds));
    fan_watch(fan, true, fds);
    int ready = poll(fds, fan->branches.count, timeout_ms);
    fan_serve(fan, fds, handle, context);
    free(fds);
    return ready != 0;
}
