#include "daemon/supervisor/steps/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* A read of a terminal gives at most 4 KiB, so draining one takes more reads than a pipe does. */
enum { CHUNK = 65536, MAX_DRAINED_CHUNKS = 64 };
enum { MAX_SRUN_BACKLOG = 256 << 10, MAX_SATTACH_BACKLOG = 16 << 20, MAX_UNTAKEN_INPUT = 16 << 20 };
enum { MAX_UNTAKEN_OWN_INPUT = 64 << 10, RECENT_BYTES = 8 << 10 };

/* The supervisor's end of a task's standard output or error. */
struct outlet {
    struct streams *streams;
    int fd; /* or -1 */
    uint32_t rank;
    bool is_error;
};

struct task_streams {
    struct outlet out, err;
    int in;               /* or -1 */
    size_t input_sent;    /* of `input` */
    struct buf own_input; /* from an sattach that feeds only this task */
};

struct client {
    struct channel *channel;
    bool awaits_taking; /* of its input */
    bool feeds_one;
    uint32_t fed_rank;
};

struct streams {
    struct task_streams *tasks;
    size_t task_count;
    const struct outlet *terminal; /* or NULL */
    struct client srun;            /* its channel is NULL before it has come and after it has gone */
    VEC(struct client) sattaches;
    bool is_feeding;
    struct buf input;                    /* until every task has it */
    struct buf older_frames, new_frames; /* of output, for an sattach that comes later */
};

void task_ends_done(struct task_ends *ends)
{
    for (size_t i = 0; i < COUNT(ends->fds); i++)
        fd_close(&ends->fds[i]);
}

struct streams *streams_new(const StepAlloc *part)
{
    struct streams *streams = xcalloc(1, sizeof(*streams));
    streams->task_count = part->n_ranks;
    streams->tasks = xcalloc(part->n_ranks, sizeof(struct task_streams));
    for (size_t i = 0; i < part->n_ranks; i++) {
        streams->tasks[i] = (struct task_streams){
            .out = {.streams = streams, .fd = -1, .rank = part->ranks[i]},
            .err = {.streams = streams, .fd = -1, .rank = part->ranks[i], .is_error = true},
            .in = -1,
        };
    }
    return streams;
}

static void close_own_ends(struct task_streams *task)
{
    buf_done(&task->own_input);
    fd_close(&task->in);
    fd_close(&task->out.fd);
    fd_close(&task->err.fd);
}

void streams_free(struct streams *streams)
{
    for (size_t i = 0; i < streams->task_count; i++)
        close_own_ends(&streams->tasks[i]);
    free(streams->tasks);
    VEC_FREE(&streams->sattaches);
    buf_done(&streams->input);
    buf_done(&streams->older_frames);
    buf_done(&streams->new_frames);
    free(streams);
}

/* ---- Opening ---- */

static bool open_input_pipe(int *task_end, int *own_end)
{
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) != 0)
        return false;
    *task_end = fds[0];
    *own_end = fds[1];
    return fcntl(*own_end, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_output_pipe(int *task_end, int *own_end)
{
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) != 0)
        return false;
    *own_end = fds[0];
    *task_end = fds[1];
    return fcntl(*own_end, F_SETFL, O_NONBLOCK) == 0;
}

static bool open_pty(int *task_end, int *own_end)
{
    *own_end = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (*own_end >= 0 && unlockpt(*own_end) == 0)
        *task_end = ioctl(*own_end, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (*task_end < 0)
        fd_close(own_end);
    return *task_end >= 0;
}

/* The C library holds back what goes to a pipe, and not what goes to a terminal. A raw one passes each byte as it is.
 * A machine has only so many terminals, and without one the task still runs. */
static bool open_output(const StepLaunch *launch, int *task_end, int *own_end)
{
    if (!launch->unbuffered || !open_pty(task_end, own_end))
        return open_output_pipe(task_end, own_end);
    struct termios raw;
    if (tcgetattr(*task_end, &raw) != 0)
        return false;
    cfmakeraw(&raw);
    return tcsetattr(*task_end, TCSANOW, &raw) == 0;
}

static bool open_terminal(struct streams *streams, struct task_streams *task, const StepLaunch *launch, uid_t owner,
                          struct task_ends *ends)
{
    if (!open_pty(&ends->fds[STDIN_FILENO], &task->out.fd))
        return false;
    int terminal = ends->fds[STDIN_FILENO];
    ends->fds[STDOUT_FILENO] = fcntl(terminal, F_DUPFD_CLOEXEC, 0);
    ends->fds[STDERR_FILENO] = fcntl(terminal, F_DUPFD_CLOEXEC, 0);
    ends->is_terminal = true;
    task->in = fcntl(task->out.fd, F_DUPFD_CLOEXEC, 0);
    streams->terminal = &task->out;
    streams_resize(streams, launch->terminal);
    if (task->in < 0 || ends->fds[STDOUT_FILENO] < 0 || ends->fds[STDERR_FILENO] < 0)
        return false;
    return fchown(terminal, owner, (gid_t)-1) == 0;
}

static bool open_pipes(struct task_streams *task, const StepLaunch *launch, uid_t owner, struct task_ends *ends)
{
    bool is_reader = !launch->reader_case || launch->input_rank == task->out.rank;
    if (!*launch->input && is_reader && !open_input_pipe(&ends->fds[STDIN_FILENO], &task->in))
        return false;
    if (!*launch->output && !open_output(launch, &ends->fds[STDOUT_FILENO], &task->out.fd))
        return false;
    /* Even with --error, since it may be that file which cannot be opened. */
    if (!open_output_pipe(&ends->fds[STDERR_FILENO], &task->err.fd))
        return false;
    /* So that the task can open them again, as /dev/stdout. */
    for (size_t i = 0; i < COUNT(ends->fds); i++)
        if (ends->fds[i] >= 0 && fchown(ends->fds[i], owner, (gid_t)-1) != 0)
            return false;
    return true;
}

bool streams_open_task(struct streams *streams, size_t task, const StepLaunch *launch, uid_t owner,
                       struct task_ends *ends)
{
    struct task_streams *own = &streams->tasks[task];
    if (!launch->terminal)
        return open_pipes(own, launch, owner, ends);
    if (own->out.rank == 0)
        return open_terminal(streams, own, launch, owner, ends);
    return true; /* under --pty the other tasks have no streams */
}

/* ---- Output ---- */

void streams_tell_srun(const struct streams *streams, const Message *message)
{
    if (streams->srun.channel)
        channel_send(streams->srun.channel, message);
}

static void let_sattach_go(struct streams *streams, struct client *sattach, const char *why)
{
    struct error err;
    error_set(&err, "%s", why);
    frame_put_failure(&sattach->channel->out, &err);
    VEC_SWAP_OUT(&streams->sattaches, sattach - streams->sattaches.items);
}

void streams_tell_all(struct streams *streams, const Message *message)
{
    streams_tell_srun(streams, message);
    for (size_t i = streams->sattaches.count; i--;) {
        struct client *sattach = &streams->sattaches.items[i];
        channel_send(sattach->channel, message);
        if (channel_backlog(sattach->channel) >= MAX_SATTACH_BACKLOG)
            let_sattach_go(streams, sattach, "the output came faster than it was read");
    }
}

static void remember(struct streams *streams, Output output)
{
    if (streams->new_frames.size >= RECENT_BYTES) {
        struct buf oldest = streams->older_frames;
        streams->older_frames = streams->new_frames;
        streams->new_frames = oldest;
        buf_resize(&streams->new_frames, 0);
    }
    size_t kept = MIN(output.data.len, RECENT_BYTES);
    output.data = (ProtobufCBinaryData){.len = kept, .data = output.data.data + output.data.len - kept};
    frame_put(&streams->new_frames, MESSAGE(OUTPUT, output, &output));
}

static void send_output(const struct outlet *outlet, const void *data, size_t size)
{
    Output output = OUTPUT__INIT;
    output.rank = outlet->rank;
    output.is_error = outlet->is_error;
    output.data = (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
    streams_tell_all(outlet->streams, MESSAGE(OUTPUT, output, &output));
    remember(outlet->streams, output);
}

void streams_print(struct streams *streams, size_t task, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (text.size)
        send_output(&streams->tasks[task].err, text.data, text.size);
}

/* Passes on what can be read now, and returns whether there was any. */
static bool forward(struct outlet *outlet)
{
    if (outlet->fd < 0)
        return false;
    static char bytes[CHUNK]; /* on the stack, all of its pages would be touched */
    ssize_t size = read(outlet->fd, bytes, sizeof(bytes));
    if (size > 0)
        send_output(outlet, bytes, (size_t)size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        fd_close(&outlet->fd);
    return size > 0;
}

/* Bounded, since a process that the task left behind may write for ever. */
static void drain(struct outlet *outlet)
{
    for (int i = 0; i < MAX_DRAINED_CHUNKS; i++)
        if (!forward(outlet))
            return;
}

/* ---- Input ---- */

static void ask_for_more(struct client *client)
{
    if (!client->awaits_taking)
        return;
    client->awaits_taking = false;
    channel_send(client->channel, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
}

static bool is_owed_input(const struct streams *streams, const struct task_streams *task)
{
    return task->in >= 0 && (task->input_sent < streams->input.size || task->own_input.size);
}

static void feed_task(const struct streams *streams, struct task_streams *task)
{
    if (!is_owed_input(streams, task))
        return;
    size_t shared = streams->input.size - task->input_sent;
    ssize_t size = shared ? write(task->in, streams->input.data + task->input_sent, shared)
                          : write(task->in, task->own_input.data, task->own_input.size);
    if (size >= 0 && shared)
        task->input_sent += (size_t)size;
    else if (size >= 0)
        buf_drop_front(&task->own_input, (size_t)size);
    else if (errno != EAGAIN && errno != EINTR)
        fd_close(&task->in);
}

static void feed_tasks(struct streams *streams)
{
    if (!streams->is_feeding)
        return;
    bool all_are_fed = true;
    for (size_t i = 0; i < streams->task_count; i++) {
        feed_task(streams, &streams->tasks[i]);
        if (is_owed_input(streams, &streams->tasks[i]))
            all_are_fed = false;
    }
    if (!all_are_fed)
        return;
    streams->is_feeding = false;
    buf_resize(&streams->input, 0);
    for (size_t i = 0; i < streams->task_count; i++)
        streams->tasks[i].input_sent = 0;
    ask_for_more(&streams->srun);
    VEC_EACH (sattach, &streams->sattaches)
        ask_for_more(sattach);
}

static struct client *find_sattach(const struct streams *streams, const struct channel *channel)
{
    VEC_EACH (sattach, &streams->sattaches)
        if (sattach->channel == channel)
            return sattach;
    return NULL;
}

void streams_filter_input(struct streams *streams, const struct channel *sattach, uint32_t rank)
{
    struct client *client = find_sattach(streams, sattach);
    if (!client)
        return;
    client->feeds_one = true;
    client->fed_rank = rank;
}

/* NULL if the one task that it feeds is on another node, or reads no more. */
static struct buf *queue_for(struct streams *streams, const struct client *client)
{
    if (!client->feeds_one)
        return &streams->input;
    for (struct task_streams *task = streams->tasks; task < streams->tasks + streams->task_count; task++)
        if (task->out.rank == client->fed_rank && task->in >= 0)
            return &task->own_input;
    return NULL;
}

void streams_take_input(struct streams *streams, const struct channel *from, const ProtobufCBinaryData *input)
{
    bool is_from_srun = streams_is_srun(streams, from);
    struct client *client = is_from_srun ? &streams->srun : find_sattach(streams, from);
    if (!client || client->awaits_taking || (!input->len && !is_from_srun))
        return;
    /* An sattach can hang up and come again, and its input stays. The supervisor is outside the job's memory limit. */
    struct buf *queue = queue_for(streams, client);
    size_t most = client->feeds_one ? MAX_UNTAKEN_OWN_INPUT : MAX_UNTAKEN_INPUT;
    if (!is_from_srun && queue && queue->size + input->len > most) {
        let_sattach_go(streams, client, "the input came faster than the tasks read it");
        return;
    }
    client->awaits_taking = true;
    streams->is_feeding |= input->len != 0;
    if (input->len && queue)
        buf_add(queue, input->data, input->len);
    if (!input->len)
        for (size_t i = 0; i < streams->task_count; i++)
            fd_close(&streams->tasks[i].in);
    feed_tasks(streams);
}

void streams_resize(const struct streams *streams, const WindowSize *size)
{
    if (!streams->terminal || streams->terminal->fd < 0)
        return;
    struct winsize window = {.ws_row = (unsigned short)size->rows, .ws_col = (unsigned short)size->columns};
    ioctl(streams->terminal->fd, TIOCSWINSZ, &window);
}

/* ---- Tasks and callers, coming and going ---- */

void streams_drain_task(struct streams *streams, size_t task)
{
    drain(&streams->tasks[task].out);
    drain(&streams->tasks[task].err);
    fd_close(&streams->tasks[task].in);
    feed_tasks(streams);
}

void streams_close_task(struct streams *streams, size_t task)
{
    streams_drain_task(streams, task);
    close_own_ends(&streams->tasks[task]);
}

static void on_output(void *outlet, UNUSED short events)
{
    forward(outlet);
}

static void on_room_for_input(void *streams, UNUSED short events)
{
    feed_tasks(streams);
}

void streams_watch(struct streams *streams, struct poller *poller)
{
    bool srun_keeps_up = !streams->srun.channel || channel_backlog(streams->srun.channel) < MAX_SRUN_BACKLOG;
    for (size_t i = 0; i < streams->task_count; i++) {
        struct task_streams *task = &streams->tasks[i];
        if (is_owed_input(streams, task))
            poller_add(poller, task->in, POLLOUT, on_room_for_input, streams);
        if (srun_keeps_up) {
            poller_add(poller, task->out.fd, POLLIN, on_output, &task->out);
            poller_add(poller, task->err.fd, POLLIN, on_output, &task->err);
        }
    }
}

void streams_set_srun(struct streams *streams, struct channel *srun)
{
    streams->srun = (struct client){.channel = srun};
}

void streams_add_sattach(struct streams *streams, struct channel *sattach)
{
    VEC_PUSH(&streams->sattaches, (struct client){.channel = sattach});
    buf_add(&sattach->out, buf_text(&streams->older_frames), streams->older_frames.size);
    buf_add(&sattach->out, buf_text(&streams->new_frames), streams->new_frames.size);
    channel_send(sattach, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
}

void streams_drop_channel(struct streams *streams, const struct channel *channel)
{
    if (streams_is_srun(streams, channel))
        streams->srun = (struct client){0};
    const struct client *sattach = find_sattach(streams, channel);
    if (sattach)
        VEC_SWAP_OUT(&streams->sattaches, sattach - streams->sattaches.items);
}

bool streams_is_srun(const struct streams *streams, const struct channel *channel)
{
    return streams->srun.channel == channel;
}

bool streams_is_sattach(const struct streams *streams, const struct channel *channel)
{
    return find_sattach(streams, channel) != NULL;
}
