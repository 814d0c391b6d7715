#include "daemon/supervisor/spawn/plugins/memory_policy.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/numa.h"
#include "lib/base/ranges.h"
#include "lib/base/sysfs.h"
#include "lib/launch/mem_bind.h"

enum { WORD_BITS = sizeof(unsigned long) * CHAR_BIT, MAX_OS_CPUS = UINT16_MAX + 1 };

struct node_mask {
    unsigned long words[MAX_NUMA_NODES / WORD_BITS];
};

/* Of `all`, those that have a CPU on which this process may run. */
static void list_near_nodes(const struct numbers *all, struct numbers *near)
{
    SCOPED(arena, arena);
    cpu_set_t own[MAX_OS_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof(own), own) != 0)
        return;
    VEC_EACH (node, all) {
        SCOPED(numbers, cpus);
        const char *dir = sysfs_path(&arena, "/sys/devices/system/node/node%u", *node);
        ranges_parse(sysfs_text(&arena, dir, "cpulist"), MAX_OS_CPUS - 1, &cpus);
        bool is_near = false;
        VEC_EACH (cpu, &cpus)
            is_near |= CPU_ISSET_S(*cpu, sizeof(own), own);
        if (is_near)
            VEC_PUSH(near, *node);
    }
}

static struct node_mask mask_of(const struct numbers *nodes)
{
    struct node_mask mask = {0};
    VEC_EACH (node, nodes)
        if (*node < MAX_NUMA_NODES)
            mask.words[*node / WORD_BITS] |= 1UL << *node % WORD_BITS;
    return mask;
}

static const char *format_mask(struct arena *arena, struct node_mask mask)
{
    size_t top = COUNT(mask.words) - 1;
    while (top && !mask.words[top])
        top--;
    const char *text = arena_printf(arena, "0x%lx", mask.words[top]);
    while (top--)
        text = arena_printf(arena, "%s%0*lx", text, WORD_BITS / 4, mask.words[top]);
    return text;
}

/* False with errno set. The kernel reads one bit fewer than it is told. */
static bool set_policy(const struct mem_bind *bind, const struct numbers *nodes)
{
    struct node_mask mask = mask_of(nodes);
    return syscall(SYS_set_mempolicy, bind->prefers ? MPOL_PREFERRED : MPOL_BIND, mask.words, MAX_NUMA_NODES + 1) == 0;
}

static void bind_task(const struct child *child, const struct mem_bind *bind)
{
    static const char *const names[] = {
        [MEM_BIND_NOT_SET] = "NONE", [MEM_BIND_NONE] = "NONE", [MEM_BIND_RANK] = "RANK",
        [MEM_BIND_LOCAL] = "LOC ",   [MEM_BIND_MAP] = "MAP ",  [MEM_BIND_MASK] = "MASK",
    };
    SCOPED(arena, arena);
    SCOPED(numbers, all);
    SCOPED(numbers, near);
    SCOPED(numbers, nodes);
    const struct memory_use *task = &child->process->memory;
    const char *node = child->job->run->node->name;
    numa_list_nodes("has_memory", &all);
    list_near_nodes(&all, &near);
    mem_bind_list_nodes(bind, task->local_rank, &near, &all, &nodes);

    bool is_bound = bind->kind > MEM_BIND_NONE;
    const char *mask = format_mask(&arena, mask_of(is_bound ? &nodes : &all));
    if (is_bound && !set_policy(bind, &nodes))
        dprintf(STDERR_FILENO, "berth: error: task %u on %s cannot be bound to the NUMA nodes %s: %s\n", task->rank,
                node, mask, errno == EINVAL ? "the job has no memory there" : strerror(errno));
    else if (bind->verbose)
        dprintf(STDERR_FILENO, "mem-bind%s%s - %s, task %2u %2u [%d]: mask %s%s\n", bind->prefers ? " PREFER " : "=",
                names[bind->kind], node, task->rank, task->local_rank, getpid(), mask, is_bound ? " set" : "");
}

static bool bind_memory(struct child *child, struct error *err)
{
    SCOPED(mem_bind, bind);
    const Confinement *site = child->job->run->launch->confinement;
    const char *text = text_or(child->process->memory.bind, NULL);
    if (!text)
        return true;
    if (!mem_bind_parse(text, &bind, err))
        return false;
    if (site && site->bind)
        bind_task(child, &bind);
    mem_bind_set_variables(&child->env, &bind);
    return true;
}

const struct spawn_plugin memory_policy_plugin = {
    .kinds = PROCESS_TASK,
    .stages[STAGE_ENVIRONMENT] = bind_memory,
};
