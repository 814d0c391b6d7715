#include "daemon/pmix/proxy.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>

#include "daemon/pmix/greeting.h"
#include "lib/base/files.h"
#include "lib/node/tcp_owner.h"
#include "lib/wire/channel.h"

enum { MAX_BACKLOG = 1 << 20 };

struct side {
    struct channel channel;
    struct side *other;
    bool has_closed;
    bool owes_greeting;
    struct buf greeting; /* what has come of it */
};

/* A task's connection, and the one to the library that goes with it. */
struct pair {
    struct side task, library;
};

struct proxy {
    int listener;
    uint32_t port;
    VEC(struct pair *) pairs;
};

struct proxy *proxy_new(int listener, uint32_t port)
{
    struct proxy *proxy = xcalloc(1, sizeof(*proxy));
    *proxy = (struct proxy){.listener = listener, .port = port};
    return proxy;
}

static void free_pair(struct pair *pair)
{
    buf_done(&pair->task.greeting);
    channel_done(&pair->task.channel);
    channel_done(&pair->library.channel);
    free(pair);
}

void proxy_free(struct proxy *proxy)
{
    VEC_EACH (pair, &proxy->pairs)
        free_pair(*pair);
    VEC_FREE(&proxy->pairs);
    free(proxy);
}

static int connect_to_library(uint32_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0 && errno != EINPROGRESS)
        fd_close(&fd);
    return fd;
}

static void open_side(struct side *side, int fd, struct side *other)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    channel_open(&side->channel, fd);
    side->other = other;
}

static void on_listener(void *context, UNUSED short events)
{
    struct proxy *proxy = context;
    int task = tcp_accept_own_user(proxy->listener);
    if (task < 0)
        return;
    int library = connect_to_library(proxy->port);
    if (library < 0) {
        fd_close(&task);
        return;
    }
    struct pair *pair = xcalloc(1, sizeof(*pair));
    open_side(&pair->task, task, &pair->library);
    open_side(&pair->library, library, &pair->task);
    pair->task.owes_greeting = true;
    VEC_PUSH(&proxy->pairs, pair);
}

static void take_greeting(struct side *task, ProtobufCBinaryData bytes)
{
    buf_add(&task->greeting, bytes.data, bytes.len);
    enum greeting_result result = greeting_rewrite(&task->greeting, &task->other->channel.out);
    task->owes_greeting = result == GREETING_PARTIAL;
    if (result == GREETING_BAD)
        task->has_closed = true;
}

static void on_side(void *context, short events)
{
    struct side *side = context;
    channel_flush(&side->channel);
    if (!(events & ~POLLOUT))
        return;
    if (!channel_fill(&side->channel))
        side->has_closed = true;
    ProtobufCBinaryData bytes = channel_take_bytes(&side->channel);
    if (side->owes_greeting)
        take_greeting(side, bytes);
    else
        buf_add(&side->other->channel.out, bytes.data, bytes.len);
    channel_flush(&side->other->channel);
}

static void watch_side(struct side *side, struct poller *poller)
{
    short events = channel_events(&side->channel);
    if (channel_backlog(&side->other->channel) >= MAX_BACKLOG)
        events &= ~POLLIN;
    poller_add(poller, side->channel.fd, events, on_side, side);
}

void proxy_watch(struct proxy *proxy, struct poller *poller)
{
    for (size_t i = proxy->pairs.count; i--;) {
        struct pair *pair = proxy->pairs.items[i];
        if (pair->task.has_closed || pair->library.has_closed) {
            free_pair(pair);
            VEC_SWAP_OUT(&proxy->pairs, i);
            continue;
        }
        watch_side(&pair->task, poller);
        watch_side(&pair->library, poller);
    }
    poller_add(poller, proxy->listener, POLLIN, on_listener, proxy);
}
