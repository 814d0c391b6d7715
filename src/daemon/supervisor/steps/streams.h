/* Carrying the input and output of a step's tasks on this node to and from its srun, and any sattach.
 *
 * The tasks and srun each wait for the slower, so nothing piles up. The tasks do not wait for an sattach, so one that
 * falls far behind is let go. */
#pragma once

#include "lib/base/poller.h"
#include "lib/wire/channel.h"

/* A task's own ends of its standard streams. Where one is -1, the task opens a file or has none. */
struct task_ends {
    int fds[3];
    bool is_terminal;
};

#define NO_TASK_ENDS ((struct task_ends){.fds = {-1, -1, -1}})

void task_ends_done(struct task_ends *ends);

struct streams;

/* Tasks are known by their index in `part`, which is borrowed. */
struct streams *streams_new(const StepAlloc *part);
void streams_free(struct streams *streams);

/* ---- The tasks' side ---- */

/* Makes the pipes or terminal that the launch asks for, owned by the user. False with errno set. */
bool streams_open_task(struct streams *streams, size_t task, const StepLaunch *launch, uid_t owner,
                       struct task_ends *ends);
/* For a task that has ended: passes on what it left, and closes its input. Its children may still write. */
void streams_drain_task(struct streams *streams, size_t task);
/* The same, and nothing more is read. */
void streams_close_task(struct streams *streams, size_t task);
void streams_watch(struct streams *streams, struct poller *poller);

/* ---- The callers' side ---- */

void streams_set_srun(struct streams *streams, struct channel *srun);
/* It is sent the latest output, and then told that it may send input. */
void streams_add_sattach(struct streams *streams, struct channel *sattach);
/* Call before any channel is closed. */
void streams_drop_channel(struct streams *streams, const struct channel *channel);
bool streams_is_srun(const struct streams *streams, const struct channel *channel);
bool streams_is_sattach(const struct streams *streams, const struct channel *channel);

/* A caller gets INPUT_TAKEN when every task has had its input, and any that it sends before then is dropped. No bytes
 * from srun means the end of the input. */
void streams_take_input(struct streams *streams, const struct channel *from, const ProtobufCBinaryData *input);
/* From now on, that sattach's input is only for this task. */
void streams_filter_input(struct streams *streams, const struct channel *sattach, uint32_t rank);
void streams_resize(const struct streams *streams, const WindowSize *size);

void streams_tell_srun(const struct streams *streams, const Message *message);
void streams_tell_all(struct streams *streams, const Message *message);
/* Berth's own words, as if the task had written them to its standard error. */
void streams_print(struct streams *streams, size_t task, const char *format, ...) PRINTF(3, 4);
