/* Starting another program, and waiting for it. A job's own processes are started by its supervisor, and not here. */
#pragma once

#include <sys/types.h>

#include "lib/base/buf.h"

/* The child has the parent's descriptor `from` as its `to`. */
struct spawn_fd {
    int from, to;
};

enum spawn_group { SPAWN_SAME_GROUP, SPAWN_OWN_GROUP, SPAWN_OWN_SESSION };

/* What is left zero is as in the parent. */
struct spawn {
    const char *const *arguments; /* ends with NULL; the first is the program */
    char *const *environment;
    const struct spawn_fd *fd; /* or NULL */
    enum spawn_group group;
    bool searches_path;
    bool has_no_input;   /* it reads /dev/null */
    bool resets_signals; /* none is ignored or blocked */
};

/* The child's id, or -1 with errno set. */
pid_t spawn_program(const struct spawn *spawn);
/* Starts the program, given by its path, and waits for it. Its wait status, or -1 with errno set. */
int spawn_and_wait(const char *const *arguments);
/* Runs a program, given by its path, and appends what it prints. False unless it succeeds; errno is ETIMEDOUT if it
 * had to be killed. */
bool process_capture(const char *const *words, int timeout_ms, size_t limit, struct buf *out);
/* Waits for any process to end. False if it is still there after the time. */
bool process_await_end(pid_t pid, int timeout_ms);

/* Gives a child that is about to exec the default signal handling and an empty mask. */
void process_reset_signals(void);
/* Lets this process open as many files as it is allowed to. */
void process_raise_file_limit(void);
