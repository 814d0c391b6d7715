/* Carries tasks' input and output to and from their srun. Each side waits for the slower, so nothing piles up. */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"

/* A read of a terminal gives at most 4 KiB, so draining one takes more reads than a pipe does. */
enum { CHUNK = 65536, MAX_BACKLOG = 256 << 10, MAX_DRAINED_CHUNKS = 64 };
enum { RECENT = 8 << 10, MAX_WATCHER_BACKLOG = 16 << 20 };

bool stream_has_room(const struct step *step)
{
    return !step->caller || channel_backlog(&step->caller->channel) < MAX_BACKLOG;
}

/* The tasks do not wait for an sattach, so one that falls far behind is let go. */
void stream_tell(struct step *step, const Message *message)
{
    if (step->caller)
        channel_send(&step->caller->channel, message);
    for (size_t i = step->watchers.count; i--;) {
        struct caller *watcher = step->watchers.items[i];
        channel_send(&watcher->channel, message);
        if (channel_backlog(&watcher->channel) < MAX_WATCHER_BACKLOG)
            continue;
        frame_put_failure(&watcher->channel.out, &(struct error){.text = "the output came faster than it was read"});
        watcher->joined = NULL;
        VEC_SWAP_OUT(&step->watchers, i);
    }
}

void stream_attach(struct step *step, struct caller *caller)
{
    caller->joined = step;
    VEC_PUSH(&step->watchers, caller);
    for (size_t i = 0; i < COUNT(step->recent); i++)
        buf_add(&caller->channel.out, buf_text(&step->recent[i]), step->recent[i].size);
    channel_send(&caller->channel, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
}

static void remember(struct step *step, Output output)
{
    size_t skipped = output.data.len - MIN(output.data.len, RECENT);
    if (step->recent[1].size >= RECENT) {
        struct buf oldest = step->recent[0];
        step->recent[0] = step->recent[1];
        step->recent[1] = oldest;
        buf_resize(&step->recent[1], 0);
    }
    output.data = (ProtobufCBinaryData){output.data.len - skipped, output.data.data + skipped};
    frame_put(&step->recent[1], MESSAGE(OUTPUT, output, &output));
}

void stream_send(struct step *step, uint32_t rank, bool is_error, const void *data, size_t size)
{
    Output output = OUTPUT__INIT;
    output.rank = rank;
    output.is_error = is_error;
    output.data = (ProtobufCBinaryData){size, (uint8_t *)data};
    stream_tell(step, MESSAGE(OUTPUT, output, &output));
    remember(step, output);
}

bool stream_forward(struct step *step, struct task *task, bool is_error)
{
    char bytes[CHUNK];
    int *fd = is_error ? &task->err : &task->out;
    ssize_t size = *fd < 0 ? 0 : read(*fd, bytes, sizeof(bytes));
    if (size > 0)
        stream_send(step, task->rank, is_error, bytes, (size_t)size);
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        fd_close(fd);
    return size > 0;
}

/* Bounded, since a process that the task left behind may write for ever. */
void stream_drain(struct step *step, struct task *task)
{
    for (int i = 0; i < MAX_DRAINED_CHUNKS && stream_forward(step, task, false); i++)
        continue;
    for (int i = 0; i < MAX_DRAINED_CHUNKS && stream_forward(step, task, true); i++)
        continue;
    fd_close(&task->in);
    stream_feed(step);
}

static void ask_for_more(struct caller *caller)
{
    if (!caller || !caller->awaits_taking)
        return;
    caller->awaits_taking = false;
    channel_send(&caller->channel, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
}

void stream_feed(struct step *step)
{
    bool all_fed = true;
    for (struct task *task = step->tasks; step->input.size && task < step->tasks + step->task_count; task++) {
        size_t left = task->in < 0 ? 0 : step->input.size - task->input_sent;
        ssize_t size = left ? write(task->in, step->input.data + task->input_sent, left) : 0;
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            fd_close(&task->in);
        task->input_sent += (size_t)MAX(size, 0);
        all_fed &= task->in < 0 || task->input_sent == step->input.size;
    }
    if (!step->input.size || !all_fed)
        return;
    buf_resize(&step->input, 0);
    for (size_t i = 0; i < step->task_count; i++)
        step->tasks[i].input_sent = 0;
    ask_for_more(step->caller);
    VEC_EACH (watcher, &step->watchers)
        ask_for_more(*watcher);
}

/* Each caller waits for its last input to be taken. Only srun's end is the end. */
void stream_take_input(struct step *step, struct caller *caller, const ProtobufCBinaryData *input)
{
    if (caller->awaits_taking || (!input->len && caller != step->caller))
        return;
    caller->awaits_taking = true;
    for (size_t i = 0; !input->len && i < step->task_count; i++)
        fd_close(&step->tasks[i].in);
    buf_add(&step->input, input->data, input->len);
    stream_feed(step);
}

void stream_resize(const struct step *step, const WindowSize *size)
{
    if (step->has_terminal && step->tasks[0].out >= 0)
        ioctl(step->tasks[0].out, TIOCSWINSZ,
              &(struct winsize){.ws_row = (unsigned short)size->rows, .ws_col = (unsigned short)size->columns});
}
