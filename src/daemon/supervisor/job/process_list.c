#include "daemon/supervisor/job/process_list.h"

struct listing {
    const struct services *services;
    struct arena *arena;
    Processes answer;
    struct numbers listed;
};

static Processes__Group *add_group(struct listing *listing, const char *step, const struct numbers *pids)
{
    Processes__Group *group = ARENA_NEW(listing->arena, Processes__Group, 1);
    processes__group__init(group);
    group->step = arena_strdup(listing->arena, step);
    group->processes = ARENA_NEW(listing->arena, Processes__Process *, pids->count);
    VEC_EACH (pid, pids) {
        Processes__Process *process = ARENA_NEW(listing->arena, Processes__Process, 1);
        processes__process__init(process);
        process->pid = *pid;
        group->processes[group->n_processes++] = process;
    }
    listing->answer.groups[listing->answer.n_groups++] = group;
    return group;
}

/* `ranks` has one for each of the group's leaders, which come first. */
static void add_step(struct listing *listing, const struct proc_group *procs, const uint32_t *ranks)
{
    SCOPED(numbers, found);
    SCOPED(numbers, pids);
    SCOPED(numbers, local_ranks);
    SCOPED(buf, name);
    for (uint32_t i = 0; i < proc_group_terms(procs)->leader_count; i++) {
        if (proc_group_leader(procs, i)) {
            VEC_PUSH(&pids, (uint32_t)proc_group_leader(procs, i));
            VEC_PUSH(&local_ranks, i);
            VEC_PUSH(&listing->listed, (uint32_t)proc_group_leader(procs, i));
        }
    }
    numbers_sort_unique(&listing->listed);
    proc_tree_list_group(listing->services->tree, procs, &found);
    VEC_EACH (pid, &found)
        if (!numbers_has(&listing->listed, *pid))
            VEC_PUSH(&pids, *pid);
    VEC_EACH (pid, &found)
        VEC_PUSH(&listing->listed, *pid);

    step_format_id(&name, proc_group_terms(procs)->step_id);
    const Processes__Group *group = add_group(listing, name.data, &pids);
    for (size_t i = 0; i < local_ranks.count; i++) {
        group->processes[i]->task_case = PROCESSES__PROCESS__TASK_RANK;
        group->processes[i]->local_rank = local_ranks.items[i];
        group->processes[i]->rank = ranks[local_ranks.items[i]];
    }
}

static const uint32_t *ranks_here(const struct run *run, const Step *step)
{
    size_t index = 0;
    while (!streq(step->node_allocs[index]->node, run->node_alloc->node))
        index++;
    return step->node_allocs[index]->ranks;
}

/* Logins, and whatever else is in no step. */
static void add_others(struct listing *listing, bool has_script)
{
    SCOPED(numbers, all);
    SCOPED(numbers, others);
    const struct proc_tree *tree = listing->services->tree;
    numbers_sort_unique(&listing->listed);
    proc_tree_list_all(tree, &all);
    VEC_EACH (pid, &all)
        if (!numbers_has(&listing->listed, *pid) && !(has_script && proc_tree_has_descendant(tree, (pid_t)*pid)))
            VEC_PUSH(&others, *pid);
    if (others.count)
        add_group(listing, "extern", &others);
}

void process_list_send(const struct services *services, const struct steps *steps, int64_t end_time,
                       struct channel *caller)
{
    SCOPED(arena, arena);
    const struct run *run = services->run;
    const struct proc_groups *groups = proc_tree_steps(services->tree);
    struct listing listing = {.services = services, .arena = &arena, .answer = PROCESSES__INIT};
    bool has_script = run->is_head && run->spec->kind == JOB_KIND__BATCH;
    if (!phase_has_ended(services->phase)) {
        listing.answer.job_id = run->job->id;
        listing.answer.end_time = end_time;
        listing.answer.groups = ARENA_NEW(&arena, Processes__Group *, groups->count + 2);
        VEC_EACH (group, groups)
            add_step(&listing, *group, ranks_here(run, steps_find_record(steps, proc_group_terms(*group)->step_id)));
        if (has_script)
            add_step(&listing, proc_tree_batch(services->tree), &(uint32_t){0});
        add_others(&listing, has_script);
    }
    channel_send(caller, MESSAGE(PROCESSES, processes, &listing.answer));
    numbers_done(&listing.listed);
}
