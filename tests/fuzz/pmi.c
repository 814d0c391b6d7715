/* What two tasks say to their supervisor, with a form feed wherever the other takes over. */
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "fuzz.h"

enum { TASKS = 2 };

/* These stand in for the rest of the supervisor. */
void stream_send(UNUSED struct step *step, UNUSED uint32_t rank, UNUSED bool is_error, UNUSED const void *data,
                 UNUSED size_t size)
{
}

const char *mpi_name(UNUSED struct arena *arena, UNUSED const struct step *step)
{
    return "name";
}

void mpi_node_alloc(struct step *step, const Exchange *exchange)
{
    pmi_take_barrier(step, exchange);
}

void mpi_note_use(UNUSED struct step *step)
{
}

void mpi_abort(UNUSED struct step *step, UNUSED uint32_t rank, UNUSED int code)
{
}

void fuzz(UNUSED struct arena *arena, const char *text, size_t size)
{
    StepAlloc node_alloc = STEP_ALLOC__INIT;
    Step record = STEP__INIT;
    struct task tasks[TASKS] = {{.rank = 0}, {.rank = 1}};
    struct step step = {.record = &record, .tasks = tasks, .task_count = TASKS};
    int ends[TASKS][2];
    node_alloc.ranks = (uint32_t[]){0, 1};
    node_alloc.n_ranks = record.tasks = TASKS;
    record.node_allocs = (StepAlloc *[]){&node_alloc};
    record.n_node_allocs = 1;
    for (size_t i = 0; i < TASKS; i++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends[i]) != 0)
            abort();
        tasks[i].pmi_fd = ends[i][0];
    }
    for (size_t at = 0, turn = 0, part; at < size; at += part + 1, turn++) {
        const char *end = memchr(text + at, '\f', size - at);
        part = end ? (size_t)(end - text) - at : size - at;
        send(ends[turn % TASKS][1], text + at, part, MSG_NOSIGNAL);
        pmi_serve(&step, &tasks[turn % TASKS]);
    }
    mpi_node_alloc(&step, &(Exchange){.data = {size, (uint8_t *)text}}); /* as from srun */
    for (size_t i = 0; i < TASKS; i++) {
        fd_close(&tasks[i].pmi_fd);
        close(ends[i][1]);
        buf_done(&tasks[i].pmi_lines);
    }
    map_done(&step.pmi.values);
    buf_done(&step.pmi.fresh);
    arena_done(&step.pmi.arena);
}
