#include "daemon/supervisor/steps/mpi/pmi.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/wire/pmix.h"

enum { LONGEST_KEY = 64, LONGEST_VALUE = 1024, LONGEST_LINE = 4096, MAX_STORED = 256 << 20 };

struct client {
    struct pmi *pmi;
    size_t index;
    int fd; /* or -1 */
    struct buf unread;
    bool is_at_barrier;
};

struct pmi {
    const Step *step;
    const StepAlloc *part;
    struct mpi_server_hooks hooks;
    struct client *clients;
    struct arena arena; /* of the values */
    struct map values;
    size_t stored_bytes;
    struct buf unshared;          /* keys and values that the other nodes have yet to be told, each ended by a NUL */
    size_t arrivals, nodes_heard; /* at the barrier */
};

/* One line from a task. */
struct request {
    struct client *client;
    const char *line;
    struct arena arena;
};

struct pmi *pmi_new(const Step *step, const StepAlloc *part, struct mpi_server_hooks hooks)
{
    struct pmi *pmi = xcalloc(1, sizeof(*pmi));
    *pmi = (struct pmi){.step = step, .part = part, .hooks = hooks};
    pmi->clients = xcalloc(part->n_ranks, sizeof(struct client));
    for (size_t i = 0; i < part->n_ranks; i++)
        pmi->clients[i] = (struct client){.pmi = pmi, .index = i, .fd = -1};
    return pmi;
}

void pmi_free(struct pmi *pmi)
{
    for (size_t i = 0; i < pmi->part->n_ranks; i++) {
        fd_close(&pmi->clients[i].fd);
        buf_done(&pmi->clients[i].unread);
    }
    free(pmi->clients);
    map_done(&pmi->values);
    arena_done(&pmi->arena);
    buf_done(&pmi->unshared);
    free(pmi);
}

int pmi_open_task(struct pmi *pmi, size_t task)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pmi->clients[task].fd = ends[0];
    return ends[1];
}

/* A task waits for each answer, so one whose socket is full is not following the protocol. */
PRINTF(2, 3) static void reply(struct client *client, const char *format, ...)
{
    if (client->fd < 0)
        return;
    SCOPED(buf, line);
    va_list args;
    va_start(args, format);
    buf_vprintf(&line, format, args);
    va_end(args);
    buf_puts(&line, "\n");
    if (send(client->fd, line.data, line.size, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)line.size)
        fd_close(&client->fd);
}

/* A value runs to the end of the line, and any other field to the next space. "" if it is missing. */
static const char *field(struct request *request, const char *name)
{
    const char *at = request->line;
    while (*at) {
        const char *rest = text_after(at, name);
        if (rest && scan_byte(&rest, '='))
            return arena_copy(&request->arena, rest, streq(name, "value") ? strlen(rest) : strcspn(rest, " "));
        at += strcspn(at, " ");
        at += strspn(at, " ");
    }
    return "";
}

static bool store(struct pmi *pmi, const char *key, const char *value)
{
    enum { ENTRY_OVERHEAD = 64 };
    size_t key_size = strlen(key), value_size = strlen(value);
    if (!key_size || key_size > LONGEST_KEY || value_size > LONGEST_VALUE || pmi->stored_bytes > MAX_STORED)
        return false;
    pmi->stored_bytes += key_size + value_size + ENTRY_OVERHEAD;
    map_put_text(&pmi->values, key, arena_strdup(&pmi->arena, value));
    return true;
}

/* Neighbouring nodes that have as many neighbouring ranks each. */
struct block {
    uint32_t first_node, nodes, ranks_on_each;
};

/* "(vector,(FIRST NODE,NODES,RANKS ON EACH),...)". Without it, as when it is too long, a library asks each rank where
 * it is. */
static void store_mapping(struct pmi *pmi)
{
    SCOPED(arena, arena);
    uint32_t tasks = pmi->step->tasks;
    const uint32_t *node_of = pmix_list_nodes_of_ranks(&arena, pmi->step);
    VEC(struct block) blocks = {0};
    for (uint32_t rank = 0; rank < tasks;) {
        uint32_t node = node_of[rank], count = 0;
        for (; rank < tasks && node_of[rank] == node; rank++)
            count++;
        struct block *last = blocks.count ? &blocks.items[blocks.count - 1] : NULL;
        if (last && last->ranks_on_each == count && last->first_node + last->nodes == node)
            last->nodes++;
        else
            VEC_PUSH(&blocks, (struct block){.first_node = node, .nodes = 1, .ranks_on_each = count});
    }

    SCOPED(buf, text);
    buf_puts(&text, "(vector");
    VEC_EACH (block, &blocks)
        buf_printf(&text, ",(%u,%u,%u)", block->first_node, block->nodes, block->ranks_on_each);
    buf_puts(&text, ")");
    if (text.size < LONGEST_VALUE)
        store(pmi, "PMI_process_mapping", text.data);
    VEC_FREE(&blocks);
}

static void send_news(const struct client *client, Exchange__Kind kind, int status)
{
    const struct pmi *pmi = client->pmi;
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = kind;
    exchange.rank = pmi->part->ranks[client->index];
    exchange.status = status;
    pmi->hooks.send(pmi->hooks.context, &exchange);
}

static void handle_init(struct request *request)
{
    struct client *client = request->client;
    struct pmi *pmi = client->pmi;
    bool is_version_1 = streq(field(request, "pmi_version"), "1");
    if (!pmi->values.count)
        store_mapping(pmi);
    if (!is_version_1)
        pmi->hooks.complain(pmi->hooks.context, client->index,
                            "this program speaks PMI-2, and Berth serves PMI-1 and PMIx");
    send_news(client, EXCHANGE__KIND__BEGUN, 0);
    reply(client, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d", is_version_1 ? 0 : -1);
}

static void handle_get_maxes(struct request *request)
{
    reply(request->client, "cmd=maxes kvsname_max=256 keylen_max=%d vallen_max=%d rc=0", LONGEST_KEY, LONGEST_VALUE);
}

static void handle_get_appnum(struct request *request)
{
    reply(request->client, "cmd=appnum appnum=0 rc=0");
}

static void handle_get_kvsname(struct request *request)
{
    const char *name = pmix_name_of(&request->arena, request->client->pmi->step);
    reply(request->client, "cmd=my_kvsname kvsname=%s rc=0", name);
}

static void handle_get_universe_size(struct request *request)
{
    reply(request->client, "cmd=universe_size size=%u rc=0", request->client->pmi->step->tasks);
}

static void handle_put(struct request *request)
{
    struct pmi *pmi = request->client->pmi;
    const char *key = field(request, "key");
    const char *value = field(request, "value");
    if (pmi->unshared.size >= LARGEST_MESSAGE / 2 || !store(pmi, key, value)) {
        reply(request->client, "cmd=put_result rc=-1 msg=too_large");
        return;
    }
    buf_add(&pmi->unshared, key, strlen(key) + 1);
    buf_add(&pmi->unshared, value, strlen(value) + 1);
    reply(request->client, "cmd=put_result rc=0 msg=success");
}

static void handle_get(struct request *request)
{
    const char *value = map_get_text(&request->client->pmi->values, field(request, "key"));
    if (value)
        reply(request->client, "cmd=get_result rc=0 msg=success value=%s", value);
    else
        reply(request->client, "cmd=get_result rc=-1 msg=key_not_found value=unknown");
}

static void handle_barrier_in(struct request *request)
{
    struct pmi *pmi = request->client->pmi;
    if (request->client->is_at_barrier)
        return;
    request->client->is_at_barrier = true;
    if (++pmi->arrivals < pmi->part->n_ranks)
        return;
    pmi->arrivals = 0;
    SCOPED(buf, shared);
    shared = pmi->unshared;
    pmi->unshared = (struct buf){0};

    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = EXCHANGE__KIND__BARRIER;
    exchange.data = (ProtobufCBinaryData){.len = shared.size, .data = (uint8_t *)shared.data};
    pmi->hooks.send(pmi->hooks.context, &exchange);
}

static void handle_finalize(struct request *request)
{
    send_news(request->client, EXCHANGE__KIND__FINALIZED, 0);
    reply(request->client, "cmd=finalize_ack rc=0");
}

static void handle_abort(struct request *request)
{
    send_news(request->client, EXCHANGE__KIND__ABORT, (int)strtol(field(request, "exitcode"), NULL, 10));
}

static const struct command {
    const char *name;
    void (*handle)(struct request *request);
} commands[] = {
    {"init", handle_init},
    {"get_maxes", handle_get_maxes},
    {"get_appnum", handle_get_appnum},
    {"get_my_kvsname", handle_get_kvsname},
    {"get_universe_size", handle_get_universe_size},
    {"put", handle_put},
    {"get", handle_get},
    {"barrier_in", handle_barrier_in},
    {"finalize", handle_finalize},
    {"abort", handle_abort},
};

static void dispatch(struct request *request)
{
    const char *name = field(request, "cmd");
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (streq(commands[i].name, name)) {
            commands[i].handle(request);
            return;
        }
    }
    if (streq(request->line, "endcmd")) /* the last of the lines of a request to spawn */
        reply(request->client, "cmd=spawn_result rc=-1 msg=not_supported");
    else if (*name)
        reply(request->client, "cmd=%.*s_result rc=-1 msg=not_supported", (int)strcspn(name, "_"), name);
}

static void obey_whole_lines(struct client *client)
{
    struct buf *unread = &client->unread;
    char *end;
    while (unread->size && (end = memchr(unread->data, '\n', unread->size))) {
        *end = '\0';
        struct request request = {.client = client, .line = unread->data};
        dispatch(&request);
        arena_done(&request.arena);
        buf_drop_front(unread, (size_t)(end - unread->data) + 1);
    }
}

static void on_client(void *context, UNUSED short events)
{
    struct client *client = context;
    if (client->fd < 0)
        return;
    ssize_t size = recv(client->fd, buf_reserve(&client->unread, LONGEST_LINE), LONGEST_LINE, MSG_DONTWAIT);
    bool has_hung_up = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    buf_resize(&client->unread, client->unread.size + (size_t)MAX(size, 0));
    obey_whole_lines(client);
    if (has_hung_up || client->unread.size > LONGEST_LINE)
        fd_close(&client->fd);
}

void pmi_serve_task(struct pmi *pmi, size_t task)
{
    on_client(&pmi->clients[task], POLLIN);
}

void pmi_watch(struct pmi *pmi, struct poller *poller)
{
    for (size_t i = 0; i < pmi->part->n_ranks; i++)
        poller_add(poller, pmi->clients[i].fd, POLLIN, on_client, &pmi->clients[i]);
}

static void store_shared(struct pmi *pmi, ProtobufCBinaryData data)
{
    if (!data.len)
        return;
    SCOPED(arena, arena);
    const char *key = arena_copy(&arena, data.data, data.len); /* with a NUL after it */
    const char *end = key + data.len;
    while (key < end) {
        const char *value = key + strlen(key) + 1;
        if (value >= end)
            return;
        store(pmi, key, value);
        key = value + strlen(value) + 1;
    }
}

void pmi_take_barrier(struct pmi *pmi, const Exchange *exchange)
{
    store_shared(pmi, exchange->data);
    if (++pmi->nodes_heard < pmi->step->n_node_allocs)
        return;
    pmi->nodes_heard = 0;
    for (size_t i = 0; i < pmi->part->n_ranks; i++) {
        struct client *client = &pmi->clients[i];
        if (client->is_at_barrier)
            reply(client, "cmd=barrier_out rc=0");
        client->is_at_barrier = false;
    }
}
