/* One turn of an event loop, for a program that has few descriptors and no libuv.
 *
 * Before each wait, every part of the program adds what it now wants to hear of, and when it must next be woken.
 * Nothing is kept from one turn to the next, so nothing is ever unregistered. Zeroed means empty. */
#pragma once

#include <poll.h>

#include "lib/base/vec.h"

/* `events` is what poll(2) said of the descriptor. */
typedef void poller_callback(void *context, short events);

struct poller_watch {
    poller_callback *callback;
    void *context;
};

struct poller {
    VEC(struct pollfd) fds;
    VEC(struct poller_watch) watches;
    bool has_deadline;
    int64_t deadline_ms;
};

void poller_done(struct poller *poller);

/* A negative descriptor is left out. The context must outlast every callback that was added before this one. */
void poller_add(struct poller *poller, int fd, short events, poller_callback *callback, void *context);
/* By clock_steady_ms(); or NEVER. The earliest counts. */
void poller_wake_at(struct poller *poller, int64_t at_ms);
/* Waits, calls back for each descriptor that is ready in the order in which they were added, and is empty again. It may
 * return before the deadline with nothing ready. */
void poller_wait(struct poller *poller);
