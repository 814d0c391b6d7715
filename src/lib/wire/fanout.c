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

static int connect_job(void *state, const char *node, uint32_t job_id, uint32_t attempt)
{
    SCOPED(arena, arena);
    if (strchr(node, '/')) {
        errno = EINVAL;
        return -1;
    }
    return socket_connect(state_job_file(&arena, state_node_dir(&arena, state, node), job_id, attempt, "sock"));
}

static int connect_relay(void *state)
{
    SCOPED(arena, arena);
    return socket_connect(state_relay_socket(&arena, state));
}

static struct fan_connector direct_connector(const char *state)
{
    return (struct fan_connector){.job = connect_job, .relay = connect_relay, .context = (void *)state};
}

bool fan_connect_here(const struct fan_connector *connector, const Dial *dial, struct channel *channel,
                      struct error *err)
{
    const char *node = dial->nodes[0];
    int fd = connector->job(connector->context, node, dial->job_id, dial->attempt);
    if (fd < 0 && (errno == ENOENT || errno == ECONNREFUSED || errno == EINVAL))
        return FAIL(err, "job %u is no longer running on %s", dial->job_id, node);
    if (fd < 0)
        return FAIL(err, "cannot reach job %u on %s: %s", dial->job_id, node, strerror(errno));
    if (!socket_peer_is_trusted(fd)) {
        close(fd);
        return FAIL(err, "the socket of job %u on %s belongs to another user", dial->job_id, node);
    }
    channel_open(channel, fd);
    return true;
}

/* Leaves the error as it is on a machine that stands alone. */
static bool connect_through_relay(const struct fan_connector *connector, const Dial *dial, struct channel *channel,
                                  struct error *err)
{
    int fd = connector->relay(connector->context);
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
    struct fan_connector connector = direct_connector(state);
    if (fan_connect_here(&connector, dial, channel, err))
        return true;
    if (!connect_through_relay(&connector, dial, channel, err))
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

/* A node on this machine has a branch to itself. Any other is the head of a branch of up to `size` nodes, whose relay
 * fans out to the rest. */
static struct branch open_branch(const struct fan_connector *connector, const Dial *dial, size_t first, size_t size)
{
    struct branch branch = {.first = first, .count = 1};
    struct error err;
    Dial part = *dial;
    part.nodes += first;
    part.n_nodes = MIN(size, dial->n_nodes - first);
    if (!fan_connect_here(connector, &part, &branch.channel, &err)) {
        if (connect_through_relay(connector, &part, &branch.channel, &err))
            branch.count = part.n_nodes;
        else
            open_dead_end(&branch.channel, &err);
    }
    branch.open = branch.count;
    return branch;
}

void fan_open_with(struct fan *fan, const struct fan_connector *connector, const Dial *dial)
{
    size_t branch_size = divide_up(dial->n_nodes, dial->width > 1 ? dial->width : DEFAULT_WIDTH);
    fan->is_open = xcalloc(dial->n_nodes, sizeof(bool));
    for (size_t node = 0; node < dial->n_nodes; node++)
        fan->is_open[node] = true;
    fan->open = dial->n_nodes;
    for (size_t first = 0; first < dial->n_nodes;) {
        struct branch branch = open_branch(connector, dial, first, branch_size);
        VEC_PUSH(&fan->branches, branch);
        first += branch.count;
    }
}

void fan_open(struct fan *fan, const char *state, const Dial *dial)
{
    struct fan_connector connector = direct_connector(state);
    fan_open_with(fan, &connector, dial);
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

static int compare_with_branch(const void *key, const void *entry)
{
    size_t node = *(const size_t *)key;
    const struct branch *branch = entry;
    if (node < branch->first)
        return -1;
    return node < branch->first + branch->count ? 0 : 1;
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

struct pollfd fan_watch_channel(const struct channel *channel, bool reads)
{
    short events = channel_events(channel);
    if (!reads)
        events &= ~POLLIN;
    return (struct pollfd){.fd = channel->is_open && events ? channel->fd : -1, .events = events};
}

void fan_watch(const struct fan *fan, bool reads, struct pollfd *fds)
{
    for (size_t i = 0; i < fan->branches.count; i++)
        fds[i] = fan_watch_channel(&fan->branches.items[i].channel, reads);
}

static void part(struct fan *fan, size_t node, fan_handler *handle, void *context)
{
    if (!fan->is_open[node])
        return;
    fan_close(fan, node);
    handle(context, node, NULL);
}

/* Returns whether there was a message. A Done only says that a tunnel is open. */
static bool deliver(struct fan *fan, struct branch *branch, fan_handler *handle, void *context)
{
    SCOPED(arena, arena);
    Message *message = channel_take(&branch->channel, &arena);
    if (!message)
        return false;
    size_t node = branch->first + MIN(message->origin, branch->count - 1);
    if (message->body_case == MESSAGE__BODY_PARTED)
        part(fan, node, handle, context);
    else if (message->body_case != MESSAGE__BODY_DONE && fan->is_open[node])
        handle(context, node, message);
    return true;
}

static void serve_branch(struct fan *fan, struct branch *branch, short events, fan_handler *handle, void *context)
{
    bool is_alive = branch->channel.is_open;
    channel_flush(&branch->channel);
    if (is_alive && events & ~POLLOUT)
        is_alive = channel_fill(&branch->channel);
    while (deliver(fan, branch, handle, context))
        continue;
    if (is_alive && !branch->channel.fault)
        return;
    for (size_t i = 0; branch->open && i < branch->count; i++)
        part(fan, branch->first + i, handle, context);
}

void fan_serve(struct fan *fan, const struct pollfd *fds, fan_handler *handle, void *context)
{
    for (size_t i = 0; i < fan->branches.count; i++) {
        struct branch *branch = &fan->branches.items[i];
        if (fds[i].revents || !branch->channel.is_open)
            serve_branch(fan, branch, fds[i].revents, handle, context);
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
