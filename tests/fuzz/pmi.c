/* What two tasks say to their supervisor, with a form feed wherever the other takes over. */
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/supervisor/steps/mpi/pmi.h"
#include "fuzz.h"

enum { TASKS = 2 };

/* As for a step with one node. */
static void on_send(void *context, const Exchange *exchange)
{
    struct pmi **pmi = context;
    if (exchange->kind == EXCHANGE__KIND__BARRIER)
        pmi_take_barrier(*pmi, exchange);
}

static void on_complaint(UNUSED void *context, UNUSED size_t task, UNUSED const char *text)
{
}

void fuzz(UNUSED struct arena *arena, const char *text, size_t size)
{
    StepAlloc part = STEP_ALLOC__INIT;
    part.ranks = (uint32_t[]){0, 1};
    part.n_ranks = TASKS;
    Step step = STEP__INIT;
    step.tasks = TASKS;
    step.node_allocs = (StepAlloc *[]){&part};
    step.n_node_allocs = 1;
    struct pmi *pmi;
    pmi = pmi_new(&step, &part, (struct mpi_server_hooks){.context = &pmi, .send = on_send, .complain = on_complaint});
    int tasks[TASKS];
    for (size_t i = 0; i < TASKS; i++)
        if ((tasks[i] = pmi_open_task(pmi, i)) < 0)
            abort();

    for (size_t at = 0, turn = 0, length; at < size; at += length + 1, turn++) {
        const char *end = memchr(text + at, '\f', size - at);
        length = end ? (size_t)(end - text) - at : size - at;
        send(tasks[turn % TASKS], text + at, length, MSG_NOSIGNAL | MSG_DONTWAIT);
        pmi_serve_task(pmi, turn % TASKS);
    }
    pmi_take_barrier(pmi, &(Exchange){.data = {size, (uint8_t *)text}}); /* as from srun */
    for (size_t i = 0; i < TASKS; i++)
        close(tasks[i]);
    pmi_free(pmi);
}
