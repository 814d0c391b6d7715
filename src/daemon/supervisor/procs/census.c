#include "daemon/supervisor/procs/census.h"

#include <unistd.h>

#include "lib/base/map.h"
#include "lib/base/procfs.h"

/* Each is from an id to a step's group. */
struct owners {
    struct map of_process, of_process_group;
};

static void owners_done(struct owners *owners)
{
    map_done(&owners->of_process);
    map_done(&owners->of_process_group);
}

static void put(struct map *map, uint32_t id, struct proc_group *step)
{
    if (id)
        map_put(map, &id, sizeof(id), step);
}

static struct proc_group *get(const struct map *map, uint32_t id)
{
    return map_get(map, &id, sizeof(id));
}

static void add_step(struct owners *owners, struct proc_group *step)
{
    SCOPED(numbers, in_cgroup);
    const char *dir = proc_group_cgroup(step)->dirs[CGROUP_TRACKING];
    if (dir)
        cgroup_list_processes(dir, &in_cgroup);
    VEC_EACH (pid, &in_cgroup)
        put(&owners->of_process, *pid, step);
    for (size_t i = 0; i < proc_group_terms(step)->leader_count; i++) {
        put(&owners->of_process, (uint32_t)proc_group_leader(step, i), step);
        put(&owners->of_process_group, (uint32_t)proc_group_process_group(step, i), step);
    }
}

/* NULL for a process of no step. Its parent must have been looked at. */
static struct proc_group *find_step(struct owners *owners, uint32_t pid, uint32_t parent)
{
    struct proc_group *step = get(&owners->of_process, pid);
    if (step)
        return step;
    step = get(&owners->of_process, parent);
    if (!step && owners->of_process_group.count)
        step = get(&owners->of_process_group, (uint32_t)getpgid((pid_t)pid));
    if (step)
        put(&owners->of_process, pid, step);
    return step;
}

void census_take(pid_t root, struct proc_group *batch, const struct proc_groups *steps)
{
    SCOPED(owners, owners);
    SCOPED(numbers, parents);
    SCOPED(numbers, pids);
    if (root)
        process_descendants_with_parents(root, &pids, &parents);
    proc_group_begin_census(batch);
    VEC_EACH (step, steps) {
        proc_group_begin_census(*step);
        if (parents.count)
            add_step(&owners, *step);
    }
    for (size_t i = 0; i < parents.count; i++) {
        struct proc_group *step = find_step(&owners, pids.items[i], parents.items[i]);
        proc_group_add_found(step ? step : batch, pids.items[i]);
    }
}
