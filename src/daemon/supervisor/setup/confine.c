/* Holding a job to what it was given. The job has a cgroup, with one below it for the script and for each step. */
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/base/sysfs.h"

/* Tells apart the jobs of two clusters on one machine. This is FNV-1a. */
static uint32_t hash_text(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

/* In version 2, and where controllers are mounted together, other roles lie in the memory's hierarchy too. */
static void plan_pool(struct supervisor *supervisor, const struct cgroup *base, const char *name)
{
    const char *memory = base->dirs[CGROUP_MEMORY];
    for (size_t role = 0; memory && role < CGROUP_ROLES; role++)
        if (base->dirs[role] && streq(base->dirs[role], memory))
            supervisor->pool.group.dirs[role] = path_join(&supervisor->arena, memory, name);
}

struct cgroup fence_base(const CgroupBases *cgroup_bases)
{
    return (struct cgroup){{
        [CGROUP_TRACKING] = text_or(cgroup_bases->tracking, NULL),
        [CGROUP_DEVICES] = text_or(cgroup_bases->devices, NULL),
        [CGROUP_CPUS] = text_or(cgroup_bases->cpus, NULL),
        [CGROUP_MEMORY] = text_or(cgroup_bases->memory, NULL),
        [CGROUP_PIDS] = text_or(cgroup_bases->pids, NULL),
    }};
}

void fence_plan(struct supervisor *supervisor)
{
    struct arena *arena = &supervisor->arena;
    const CgroupBases *cgroup_bases = supervisor->launch->confinement ? supervisor->launch->cgroup_bases : NULL;
    if (!cgroup_bases)
        return;
    struct cgroup base = fence_base(cgroup_bases);
    if (base.dirs[CGROUP_DEVICES] && supervisor->launch->confinement->other_devices)
        supervisor->knows_all_gpus = unoffered_list_files(supervisor->launch, arena, &supervisor->unoffered);
    if (!supervisor->launch->n_devices && !supervisor->unoffered.count)
        base.dirs[CGROUP_DEVICES] = NULL;
    const char *prefix = arena_printf(arena, "berth.%08" PRIx32, hash_text(supervisor->dir));
    supervisor->group_name = arena_printf(arena, "%s.%u.%u", prefix, supervisor->job->id, supervisor->job->attempt);
    plan_pool(supervisor, &base, arena_printf(arena, "%s.pool", prefix));
    for (size_t role = 0; pool_has_job(supervisor) && role < CGROUP_ROLES; role++)
        if (supervisor->pool.group.dirs[role])
            base.dirs[role] = supervisor->pool.group.dirs[role];
    supervisor->group = cgroup_child(arena, &base, supervisor->group_name);
}

struct visibility fence_view(const struct supervisor *supervisor, uint64_t gpus)
{
    const Launch *launch = supervisor->launch;
    return (struct visibility){supervisor->node_alloc,
                               launch->devices,
                               launch->n_devices,
                               supervisor->group.dirs[CGROUP_DEVICES] != NULL,
                               gpus,
                               supervisor->knows_all_gpus};
}

/* As the manual of cgroup.conf has it. */
static struct memory_limits limits_for(const Confinement *site, uint64_t mb)
{
    struct memory_limits limits = {.swappiness =
                                       site->swap && site->swapping_case ? (int)MIN(site->swappiness, 100) : -1};
    if (!mb || (!site->ram && !site->swap))
        return limits;
    uint64_t ram = (uint64_t)((double)mb * (site->ram ? site->ram_percent : 100) / 100);
    uint64_t total = ram + (uint64_t)((double)mb * site->swap_percent / 100);
    ram = MAX(MAX(MIN(ram, site->max_ram_mb), site->least_ram_mb), 1);
    limits.total_mb = site->swap ? MAX(MIN(total, site->max_total_mb), ram) : 0;
    limits.ram_mb = site->ram ? ram : limits.total_mb;
    return limits;
}

/* A job that named no amount may go past its share. */
static struct memory_limits job_limits(const struct supervisor *supervisor)
{
    bool asked = supervisor->job->mem_basis != MEMORY_BASIS__UNSET;
    struct memory_limits limits =
        limits_for(supervisor->launch->confinement, asked ? supervisor->node_alloc->mem_mb : 0);
    limits.kept_mb = supervisor->node_alloc->mem_mb;
    return limits;
}

uint64_t fence_memory_mb(const struct supervisor *supervisor, const struct step *step)
{
    const Confinement *site = supervisor->launch->confinement;
    if (!site)
        return 0;
    return step ? limits_for(site, step->record->node_allocs[step->node_index]->mem_mb).ram_mb
                : job_limits(supervisor).ram_mb;
}

static void add_cpu(const Launch *launch, size_t index, struct numbers *cpus)
{
    for (size_t i = 0; index < launch->n_cpus && i < launch->cpus[index]->n_os; i++)
        VEC_PUSH(cpus, launch->cpus[index]->os[i]);
}

static bool build(const struct supervisor *supervisor, const struct cgroup *group, uint64_t gpus, struct numbers *cpus,
                  struct words *absent, struct error *err)
{
    SCOPED(words, denied);
    struct visibility view = fence_view(supervisor, gpus);
    visibility_list_denied(&view, &denied);
    if (group == &supervisor->group) /* and so for those below it */
        VEC_EACH (file, &supervisor->unoffered)
            VEC_PUSH(&denied, *file);
    VEC_SORT(cpus, compare_u32);
    return cgroup_make(group, err) && cgroup_deny(group, &denied, absent, err) && cgroup_set_cpus(group, cpus, err);
}

/* So that no one job can use up the machine's process ids: its CPUs' part of nine tenths, and at least a third. */
static uint64_t max_pids(size_t cpus)
{
    uint64_t ids = 32768, threads = UINT64_MAX;
    sysfs_number("/proc/sys/kernel", "pid_max", &ids);
    sysfs_number("/proc/sys/kernel", "threads-max", &threads);
    uint64_t all = MIN(ids, threads), all_cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    return MAX(all / 3, all * 9 / 10 * MIN(cpus, all_cpus) / all_cpus);
}

bool fence_job(struct supervisor *supervisor, struct error *err)
{
    SCOPED(numbers, cpus);
    const struct cgroup *group = &supervisor->group;
    if (!supervisor->launch->confinement)
        return true;
    for (size_t i = 0; i < supervisor->launch->n_cpus; i++)
        add_cpu(supervisor->launch, i, &cpus);
    if (!pool_enter(supervisor, err) || !build(supervisor, group, UINT64_MAX, &cpus, &supervisor->absent_devices, err))
        return false;
    if (group->dirs[CGROUP_PIDS] && !cgroup_set_max_pids(group, max_pids(cpus.count), err))
        return false;
    return cgroup_set_memory(group, job_limits(supervisor), err);
}

/* A file that is not there cannot be opened, but a driver may make it later. */
int64_t fence_advance(struct supervisor *supervisor)
{
    enum { LOOK_AGAIN_MS = 1000 };
    SCOPED(words, files);
    struct error err;
    int64_t now = clock_steady_ms();
    if (!supervisor->absent_devices.count || supervisor->outcome)
        return NEVER;
    if (now < supervisor->devices_at_ms)
        return supervisor->devices_at_ms;
    files = supervisor->absent_devices;
    supervisor->absent_devices = (struct words){0};
    supervisor->devices_at_ms = now + LOOK_AGAIN_MS;
    if (!cgroup_deny(&supervisor->group, &files, &supervisor->absent_devices, &err)) {
        supervisor->failure = arena_printf(&supervisor->arena, "on %s, %s", supervisor->node, err.text);
        job_stop(supervisor, JOB_STATE__NODE_FAIL);
    }
    return supervisor->devices_at_ms;
}

bool fence_script(struct supervisor *supervisor, struct error *err)
{
    supervisor->script.group = cgroup_child(&supervisor->script.arena, &supervisor->group, "batch");
    return cgroup_make(&supervisor->script.group, err);
}

bool fence_guests(struct supervisor *supervisor, struct error *err)
{
    struct cgroup *guests = &supervisor->guests;
    for (size_t role = 0; role < CGROUP_ROLES; role++)
        if (guests->dirs[role])
            return true;
    struct cgroup group = cgroup_child(&supervisor->arena, &supervisor->group, "extern");
    bool ok = cgroup_make(&group, err);
    *guests = ok ? group : *guests;
    return ok;
}

bool fence_step(const struct supervisor *supervisor, struct step *step, struct error *err)
{
    const StepAlloc *part = step->record->node_allocs[step->node_index];
    struct crew *crew = &step->crew;
    SCOPED(numbers, cpus);
    SCOPED(words, absent); /* which the job's own group sees to */
    SCOPED(buf, name);
    if (!supervisor->launch->confinement)
        return true;
    buf_puts(&name, "step.");
    step_format_id(&name, step->record->id);
    crew->group = cgroup_child(&crew->arena, &supervisor->group, name.data);
    for (size_t i = 0; i < part->n_cpu_list; i++)
        add_cpu(supervisor->launch, part->cpu_list[i], &cpus);
    return build(supervisor, &crew->group, step->binding.step_gpus, &cpus, &absent, err) &&
           cgroup_set_memory(&crew->group, limits_for(supervisor->launch->confinement, part->mem_mb), err);
}

/* The kernel refuses a set that has none of its CPUs, as when the config claims more than there are. */
void fence_bind(const struct supervisor *supervisor, const uint64_t *bits)
{
    enum { MAX_OS_CPUS = UINT16_MAX + 1 };
    SCOPED(numbers, cpus);
    cpu_set_t set[MAX_OS_CPUS / CPU_SETSIZE];
    if (!supervisor->launch->confinement || !supervisor->launch->confinement->bind)
        return;
    for (uint32_t i = 0; i < supervisor->launch->n_cpus; i++)
        if (!bits || bits_has(bits, i))
            add_cpu(supervisor->launch, i, &cpus);
    CPU_ZERO_S(sizeof(set), set);
    VEC_EACH (cpu, &cpus)
        CPU_SET_S(*cpu, sizeof(set), set);
    sched_setaffinity(0, sizeof(set), set);
}

bool fence_remove(const struct cgroup *group)
{
    SCOPED(words, dirs);
    bool gone = true;
    cgroup_list_dirs(group, &dirs);
    VEC_EACH (dir, &dirs)
        gone &= cgroup_remove(*dir);
    return gone;
}
