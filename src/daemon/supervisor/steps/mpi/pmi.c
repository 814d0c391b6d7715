#include "daemon/supervisor/steps/mpi/pmi.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/supervisor/steps/mpi/pmi1.h"
#include "daemon/supervisor/steps/mpi/pmi2.h"

enum { LONGEST_MESSAGE = 4096 };

struct pmi *pmi_new(const Step *step, const StepAlloc *part, struct mpi_server_hooks hooks)
{
    struct pmi *pmi = xcalloc(1, sizeof(*pmi));
    *pmi = (struct pmi){.step = step, .part = part, .hooks = hooks};
    pmi->clients = xcalloc(part->n_ranks, sizeof(struct pmi_client));
    for (size_t i = 0; i < part->n_ranks; i++)
        pmi->clients[i] = (struct pmi_client){.pmi = pmi, .index = i, .fd = -1};
    return pmi;
}

void pmi_free(struct pmi *pmi)
{
    for (size_t i = 0; i < pmi->part->n_ranks; i++) {
        fd_close(&pmi->clients[i].fd);
        buf_done(&pmi->clients[i].unread);
        buf_done(&pmi->clients[i].awaited_fact);
        buf_done(&pmi->clients[i].thread);
    }
    free(pmi->clients);
    map_done(&pmi->values);
    map_done(&pmi->node_facts);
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

static void on_client(void *context, UNUSED short events)
{
    struct pmi_client *client = context;
    if (client->fd < 0)
        return;
    ssize_t size = recv(client->fd, buf_reserve(&client->unread, LONGEST_MESSAGE), LONGEST_MESSAGE, MSG_DONTWAIT);
    bool has_hung_up = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    buf_resize(&client->unread, client->unread.size + (size_t)MAX(size, 0));
    pmi1_obey(client);
    bool is_sound = !client->speaks_2 || pmi2_obey(client);
    if (has_hung_up || !is_sound || client->unread.size > LONGEST_MESSAGE)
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

void pmi_take_barrier(struct pmi *pmi, const Exchange *exchange)
{
    pmi_store_shared(pmi, exchange->data);
    if (++pmi->nodes_heard < pmi->step->n_node_allocs)
        return;
    pmi->nodes_heard = 0;
    for (size_t i = 0; i < pmi->part->n_ranks; i++) {
        struct pmi_client *client = &pmi->clients[i];
        if (client->is_at_barrier && client->speaks_2)
            pmi2_pass_barrier(client);
        else if (client->is_at_barrier)
            pmi1_pass_barrier(client);
        client->is_at_barrier = false;
    }
}
