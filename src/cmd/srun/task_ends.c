#include "cmd/srun/task_ends.h"

#include <sys/wait.h>

#include "cmd/common/commands.h"
#include "lib/base/ranges.h"

/* Of one node's tasks, those that have failed alike. */
struct untold_failures {
    struct numbers ranks;
    uint32_t status;
    bool out_of_memory;
};

struct task_ends task_ends_make(const Step *step)
{
    return (struct task_ends){.step = step, .untold = xcalloc(step->n_node_allocs, sizeof(struct untold_failures))};
}

void task_ends_done(struct task_ends *ends)
{
    for (size_t i = 0; i < ends->step->n_node_allocs; i++)
        numbers_done(&ends->untold[i].ranks);
    free(ends->untold);
    numbers_done(&ends->exited);
    numbers_done(&ends->exited_badly);
}

void task_ends_note_exit(struct task_ends *ends, const TaskExit *exit)
{
    struct numbers *ranks = exit->status ? &ends->exited_badly : &ends->exited;
    VEC_PUSH(ranks, exit->rank);
}

void task_ends_keep_failure(struct task_ends *ends, size_t node, const TaskExit *exit)
{
    struct untold_failures *untold = &ends->untold[node];
    if (exit->status != untold->status || (bool)exit->out_of_memory != untold->out_of_memory)
        task_ends_tell_failures(ends, node);
    untold->status = exit->status;
    untold->out_of_memory = exit->out_of_memory;
    VEC_PUSH(&untold->ranks, exit->rank);
}

void task_ends_tell_failures(struct task_ends *ends, size_t node)
{
    SCOPED(buf, ranks);
    struct untold_failures *untold = &ends->untold[node];
    const char *name = ends->step->node_allocs[node]->node;
    if (!untold->ranks.count)
        return;
    VEC_SORT(&untold->ranks, compare_u32);
    ranges_format(&ranks, untold->ranks.items, untold->ranks.count);
    const char *plural = untold->ranks.count > 1 ? "s" : "";
    if (untold->out_of_memory)
        say("error: %s: task%s %s: Out Of Memory", name, plural, ranks.data);
    else if (WIFSIGNALED(untold->status))
        say("error: %s: task%s %s: %s%s", name, plural, ranks.data, strsignal(WTERMSIG(untold->status)),
            WCOREDUMP(untold->status) ? " (core dumped)" : "");
    else
        say("error: %s: task%s %s: Exited with exit code %d", name, plural, ranks.data, WEXITSTATUS(untold->status));
    untold->ranks.count = 0;
}

static void tell_state(const Step *step, const struct numbers *ranks, const char *state)
{
    SCOPED(buf, list);
    ranges_format(&list, ranks->items, ranks->count);
    if (ranks->count)
        say("StepId=%u.%u task%s %s: %s", step->job_id, step->id, ranks->count > 1 ? "s" : "", list.data, state);
}

void task_ends_tell_states(struct task_ends *ends)
{
    SCOPED(numbers, running);
    VEC_SORT(&ends->exited, compare_u32);
    VEC_SORT(&ends->exited_badly, compare_u32);
    for (uint32_t rank = 0; rank < ends->step->tasks; rank++)
        if (!numbers_has(&ends->exited, rank) && !numbers_has(&ends->exited_badly, rank))
            VEC_PUSH(&running, rank);
    tell_state(ends->step, &running, "running");
    tell_state(ends->step, &ends->exited, "exited");
    tell_state(ends->step, &ends->exited_badly, "exited abnormally");
}
