#include "daemon/supervisor/steps/mpi/pmi_state.h"

#include <sys/socket.h>

#include "lib/wire/pmix.h"

enum { MAX_STORED = 256 << 20 };

void pmi_send(struct pmi_client *client, const struct buf *message)
{
    if (client->fd >= 0 &&
        send(client->fd, message->data, message->size, MSG_NOSIGNAL | MSG_DONTWAIT) != (ssize_t)message->size)
        fd_close(&client->fd);
}

bool pmi_store(struct pmi *pmi, struct map *map, const char *key, const char *value)
{
    enum { ENTRY_OVERHEAD = 64 };
    size_t key_size = strlen(key), value_size = strlen(value);
    if (!key_size || key_size > PMI_LONGEST_KEY || value_size > PMI_LONGEST_VALUE || pmi->stored_bytes > MAX_STORED)
        return false;
    pmi->stored_bytes += key_size + value_size + ENTRY_OVERHEAD;
    map_put_text(map, key, arena_strdup(&pmi->arena, value));
    return true;
}

/* Neighbouring nodes that have as many neighbouring ranks each. */
struct block {
    uint32_t first_node, nodes, ranks_on_each;
};

/* "(vector,(FIRST NODE,NODES,RANKS ON EACH),...)". Without it, as when it is too long, a library asks each rank where
 * it is. */
void pmi_store_mapping(struct pmi *pmi)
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
    if (text.size < PMI_LONGEST_VALUE)
        pmi_store(pmi, &pmi->values, "PMI_process_mapping", text.data);
    VEC_FREE(&blocks);
}

void pmi_tell(const struct pmi_client *client, Exchange__Kind kind, int status)
{
    const struct pmi *pmi = client->pmi;
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = kind;
    exchange.rank = pmi->part->ranks[client->index];
    exchange.status = status;
    pmi->hooks.send(pmi->hooks.context, &exchange);
}

bool pmi_put(struct pmi *pmi, const char *key, const char *value)
{
    if (pmi->unshared.size >= LARGEST_MESSAGE / 2 || !pmi_store(pmi, &pmi->values, key, value))
        return false;
    buf_add(&pmi->unshared, key, strlen(key) + 1);
    buf_add(&pmi->unshared, value, strlen(value) + 1);
    return true;
}

void pmi_enter_barrier(struct pmi_client *client)
{
    struct pmi *pmi = client->pmi;
    if (client->is_at_barrier)
        return;
    client->is_at_barrier = true;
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

void pmi_store_shared(struct pmi *pmi, ProtobufCBinaryData data)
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
        pmi_store(pmi, &pmi->values, key, value);
        key = value + strlen(value) + 1;
    }
}
