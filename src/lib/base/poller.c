#include "lib/base/poller.h"

#include "lib/base/dates.h"

/* The steady clock counts the time for which the machine sleeps, and poll() does not. */
enum { LONGEST_WAIT_MS = 60000 };

void poller_done(struct poller *poller)
{
    VEC_FREE(&poller->fds);
    VEC_FREE(&poller->watches);
}

void poller_add(struct poller *poller, int fd, short events, poller_callback *callback, void *context)
{
    if (fd < 0)
        return;
    VEC_PUSH(&poller->fds, (struct pollfd){.fd = fd, .events = events});
    VEC_PUSH(&poller->watches, (struct poller_watch){.callback = callback, .context = context});
}

void poller_wake_at(struct poller *poller, int64_t at_ms)
{
    if (at_ms == NEVER || (poller->has_deadline && poller->deadline_ms <= at_ms))
        return;
    poller->has_deadline = true;
    poller->deadline_ms = at_ms;
}

static int timeout_ms(const struct poller *poller)
{
    if (!poller->has_deadline)
        return -1;
    int64_t now_ms = clock_steady_ms();
    if (poller->deadline_ms <= now_ms)
        return 0;
    return (int)MIN(poller->deadline_ms - now_ms, LONGEST_WAIT_MS);
}

void poller_wait(struct poller *poller)
{
    poll(poller->fds.items, poller->fds.count, timeout_ms(poller));
    for (size_t i = 0; i < poller->fds.count; i++) {
        const struct poller_watch *watch = &poller->watches.items[i];
        if (poller->fds.items[i].revents)
            watch->callback(watch->context, poller->fds.items[i].revents);
    }
    poller->fds.count = 0;
    poller->watches.count = 0;
    poller->has_deadline = false;
}
