#include "daemon/supervisor/confine/confine.h"

#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "daemon/supervisor/confine/gpu_limits.h"
#include "daemon/supervisor/confine/gpu_memory.h"
#include "daemon/supervisor/confine/imex.h"
#include "daemon/supervisor/confine/mig_slices.h"
#include "daemon/supervisor/confine/unoffered.h"
#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/sysfs.h"
#include "lib/cgroup/devices.h"
#include "lib/model/job.h"

struct confine {
    const struct run *run;
    const Confinement *site; /* NULL on an emulated node */
    struct arena arena;
    const char *job_name; /* or NULL */
    struct cgroup job, external;
    bool is_made, has_external;
    struct memory_pool *pool;
    bool fences_gpus;
    struct words unoffered; /* the files of GPUs that no job may open */
    bool knows_all_gpus;    /* and so every GPU but the job's own is closed to it */
    struct words absent;    /* files that the job is to be denied when they appear */
    enum imex_state imex;
    int64_t look_again_ms;
    const char *mps_dir; /* or NULL */
};

/* Tells apart the jobs of two clusters on one machine. This is FNV-1a, and supervisors of every release must agree on
 * it, since they share the memory pool's cgroup. */
static uint32_t hash_node_dir(const char *dir)
{
    return hash32(dir, strlen(dir));
}

struct cgroup confine_base(const CgroupBases *bases)
{
    return (struct cgroup){{
        [CGROUP_TRACKING] = text_or(bases->tracking, NULL),
        [CGROUP_DEVICES] = text_or(bases->devices, NULL),
        [CGROUP_CPUS] = text_or(bases->cpus, NULL),
        [CGROUP_MEMORY] = text_or(bases->memory, NULL),
        [CGROUP_PIDS] = text_or(bases->pids, NULL),
        [CGROUP_GPU_MEMORY] = text_or(bases->gpu_memory, NULL),
    }};
}

/* In version 2, and where controllers are mounted together, other roles lie in the memory's hierarchy too. */
static struct cgroup name_pool(struct arena *arena, const struct cgroup *base, const char *name)
{
    struct cgroup pool = {0};
    const char *memory = base->dirs[CGROUP_MEMORY];
    for (size_t role = 0; memory && role < CGROUP_ROLES; role++)
        if (base->dirs[role] && streq(base->dirs[role], memory))
            pool.dirs[role] = path_join(arena, memory, name);
    return pool;
}

static void name_cgroups(struct confine *confine)
{
    const struct run *run = confine->run;
    struct arena *arena = &confine->arena;
    struct cgroup base = confine_base(run->launch->cgroup_bases);
    if (base.dirs[CGROUP_DEVICES] && confine->site->other_devices)
        confine->knows_all_gpus = unoffered_list_files(run, arena, &confine->unoffered);
    confine->fences_gpus = base.dirs[CGROUP_DEVICES] && (confine->site->devices || confine->site->other_devices) &&
                           (run->launch->n_devices || confine->unoffered.count);
    if (!confine->fences_gpus && !run->launch->imex_channel_count)
        base.dirs[CGROUP_DEVICES] = NULL;
    if (!gpu_limits_are_promised(run))
        base.dirs[CGROUP_GPU_MEMORY] = NULL;

    const char *prefix = arena_printf(arena, "berth.%08" PRIx32, hash_node_dir(run->node->dir));
    confine->job_name = arena_printf(arena, "%s.%u.%u", prefix, run->job->id, run->job->attempt);
    struct cgroup pool = name_pool(arena, &base, arena_printf(arena, "%s.pool", prefix));
    confine->pool = memory_pool_new(run, &pool, confine->job_name);
    for (size_t role = 0; role < CGROUP_ROLES; role++)
        if (pool.dirs[role] && memory_pool_has_job(confine->pool))
            base.dirs[role] = pool.dirs[role];
    confine->job = cgroup_child(arena, &base, confine->job_name);
}

struct confine *confine_new(const struct run *run)
{
    struct confine *confine = xcalloc(1, sizeof(*confine));
    confine->run = run;
    confine->site = run->launch->confinement;
    if (confine->site && run->launch->cgroup_bases)
        name_cgroups(confine);
    else
        confine->pool = memory_pool_new(run, &(struct cgroup){0}, NULL);
    return confine;
}

void confine_free(struct confine *confine)
{
    memory_pool_free(confine->pool);
    words_done(&confine->unoffered);
    words_done(&confine->absent);
    arena_done(&confine->arena);
    free(confine);
}

const struct cgroup *confine_job_cgroup(const struct confine *confine)
{
    return &confine->job;
}

const char *confine_job_name(const struct confine *confine)
{
    return text_or(confine->job_name, "");
}

static const char *name_step(struct arena *arena, uint32_t step_id)
{
    SCOPED(buf, id);
    step_format_id(&id, step_id);
    return arena_printf(arena, "step.%s", id.data);
}

const char *confine_step_name(struct arena *arena, const struct confine *confine, uint32_t step_id)
{
    return confine->job_name ? path_join(arena, confine->job_name, name_step(arena, step_id)) : "";
}

const char *confine_limited_cgroup(const struct confine *confine)
{
    return text_or(confine->job.dirs[CGROUP_GPU_MEMORY], "");
}

struct memory_pool *confine_memory_pool(const struct confine *confine)
{
    return confine->pool;
}

struct visibility confine_visibility(const struct confine *confine, uint64_t gpus)
{
    const Launch *launch = confine->run->launch;
    bool has_channel = confine->imex == IMEX_FENCED || !confine->site;
    return (struct visibility){
        .node_alloc = confine->run->node_alloc,
        .devices = launch->devices,
        .device_count = launch->n_devices,
        .is_confined = confine->fences_gpus,
        .open = gpus,
        .hides_unoffered = confine->knows_all_gpus,
        .imex_channel = has_channel ? confine->run->node_alloc->imex_channel : 0,
        .mps_dir = confine->mps_dir,
    };
}

void confine_set_mps_dir(struct confine *confine, const char *dir)
{
    confine->mps_dir = arena_strdup(&confine->arena, dir);
}

/* As the manual of cgroup.conf has it. */
static struct memory_limits limits_for(const Confinement *site, uint64_t asked_mb)
{
    struct memory_limits limits = {.swappiness = -1};
    if (site->swap && site->swapping_case)
        limits.swappiness = (int)MIN(site->swappiness, 100);
    if (!asked_mb || (!site->ram && !site->swap))
        return limits;

    uint64_t ram_mb = (uint64_t)((double)asked_mb * (site->ram ? site->ram_percent : 100) / 100);
    uint64_t total_mb = ram_mb + (uint64_t)((double)asked_mb * site->swap_percent / 100);
    ram_mb = MIN(ram_mb, site->max_ram_mb);
    ram_mb = MAX(ram_mb, MAX(site->least_ram_mb, 1));
    if (site->swap)
        limits.total_mb = MAX(MIN(total_mb, site->max_total_mb), ram_mb);
    limits.ram_mb = site->ram ? ram_mb : limits.total_mb;
    return limits;
}

/* A job that named no amount may go past its share. */
static struct memory_limits job_limits(const struct confine *confine)
{
    uint64_t share_mb = confine->run->node_alloc->mem_mb;
    struct memory_limits limits = limits_for(confine->site, run_asked_for_memory(confine->run) ? share_mb : 0);
    limits.kept_mb = share_mb;
    return limits;
}

uint64_t confine_job_limit_mb(const struct confine *confine)
{
    return confine->site ? job_limits(confine).ram_mb : 0;
}

uint64_t confine_step_limit_mb(const struct confine *confine, const StepAlloc *part)
{
    return confine->site ? limits_for(confine->site, part->mem_mb).ram_mb : 0;
}

/* Appends the operating system's numbers for one of the node allocation's CPUs. */
static void add_os_cpus(const Launch *launch, size_t index, struct numbers *os_cpus)
{
    if (index >= launch->n_cpus)
        return;
    for (size_t i = 0; i < launch->cpus[index]->n_os; i++)
        VEC_PUSH(os_cpus, launch->cpus[index]->os[i]);
}

/* So that no one job can use up the machine's process ids: its CPUs' part of nine tenths, and at least a third. */
static uint64_t max_pids(size_t cpus)
{
    uint64_t pid_max = 32768;
    uint64_t threads_max = UINT64_MAX;
    sysfs_number("/proc/sys/kernel", "pid_max", &pid_max);
    sysfs_number("/proc/sys/kernel", "threads-max", &threads_max);
    uint64_t all = MIN(pid_max, threads_max);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t all_cpus = (uint64_t)MAX(online, 1);
    return MAX(all / 3, all * 9 / 10 * MIN(cpus, all_cpus) / all_cpus);
}

static bool deny_devices(struct confine *confine, struct error *err)
{
    const struct run *run = confine->run;
    SCOPED(words, denied);
    struct visibility view = confine_visibility(confine, UINT64_MAX);
    visibility_list_denied(&view, &denied);
    VEC_EACH (file, &confine->unoffered)
        VEC_PUSH(&denied, *file);
    if (confine->fences_gpus)
        mig_slices_list_others(run, &confine->arena, &denied);
    if (!cgroup_deny(&confine->job, &denied, &confine->absent, err))
        return false;
    if (confine->absent.count)
        log_line("job %u cannot be denied %s%s until it appears", run->job->id, confine->absent.items[0],
                 confine->absent.count > 1 ? ", or another such file," : "");
    return imex_enter(run, &confine->job, &confine->imex, err);
}

bool confine_make_bare_job(struct confine *confine, struct error *err)
{
    if (!confine->is_made)
        confine->is_made = memory_pool_enter(confine->pool, err) && cgroup_make(&confine->job, err);
    return confine->is_made;
}

bool confine_make_job(struct confine *confine, struct error *err)
{
    if (!confine->site)
        return true;
    SCOPED(numbers, os_cpus);
    for (size_t i = 0; i < confine->run->launch->n_cpus; i++)
        add_os_cpus(confine->run->launch, i, &os_cpus);
    VEC_SORT(&os_cpus, compare_u32);

    const struct cgroup *job = &confine->job;
    if (!confine_make_bare_job(confine, err))
        return false;
    if (!deny_devices(confine, err) || !cgroup_set_cpus(job, &os_cpus, err) ||
        !gpu_memory_fence(job, confine->run->node_alloc, err))
        return false;
    if (job->dirs[CGROUP_PIDS] && !cgroup_set_max_pids(job, max_pids(os_cpus.count), err))
        return false;
    return cgroup_set_memory(job, job_limits(confine), err);
}

bool confine_make_batch(const struct confine *confine, struct arena *arena, struct cgroup *cgroup, struct error *err)
{
    *cgroup = cgroup_child(arena, &confine->job, "batch");
    return cgroup_make(cgroup, err);
}

bool confine_make_mps(const struct confine *confine, struct arena *arena, struct cgroup *cgroup, struct error *err)
{
    *cgroup = cgroup_child(arena, &confine->job, "mps");
    return cgroup_make(cgroup, err);
}

bool confine_make_step(const struct confine *confine, uint32_t step_id, const StepAlloc *part, uint64_t gpus,
                       struct arena *arena, struct cgroup *cgroup, struct error *err)
{
    if (!confine->site)
        return true;
    *cgroup = cgroup_child(arena, &confine->job, name_step(arena, step_id));

    SCOPED(numbers, os_cpus);
    for (size_t i = 0; i < part->n_cpu_list; i++)
        add_os_cpus(confine->run->launch, part->cpu_list[i], &os_cpus);
    VEC_SORT(&os_cpus, compare_u32);

    SCOPED(words, denied);
    SCOPED(words, absent); /* which the job's own cgroup sees to */
    struct visibility view = confine_visibility(confine, gpus);
    visibility_list_denied(&view, &denied);

    return cgroup_make(cgroup, err) && cgroup_deny(cgroup, &denied, &absent, err) &&
           cgroup_set_cpus(cgroup, &os_cpus, err) &&
           cgroup_set_memory(cgroup, limits_for(confine->site, part->mem_mb), err);
}

const struct cgroup *confine_make_extern(struct confine *confine, struct error *err)
{
    if (confine->has_external)
        return &confine->external;
    struct cgroup cgroup = cgroup_child(&confine->arena, &confine->job, "extern");
    if (!cgroup_make(&cgroup, err))
        return NULL;
    confine->external = cgroup;
    confine->has_external = true;
    return &confine->external;
}

void confine_list_extern(const struct confine *confine, struct numbers *pids)
{
    if (confine->external.dirs[CGROUP_TRACKING])
        cgroup_list_processes(confine->external.dirs[CGROUP_TRACKING], pids);
}

bool confine_remove_job(struct confine *confine)
{
    SCOPED(words, dirs);
    cgroup_list_dirs(&confine->job, &dirs);
    if (!cgroup_remove_dirs(dirs.items, dirs.count, confine_limited_cgroup(confine)))
        return false;
    if (!*confine_limited_cgroup(confine))
        memory_pool_leave(confine->pool);
    imex_leave(confine->run);
    return true;
}

void confine_note_limits_lifted(struct confine *confine)
{
    memory_pool_leave(confine->pool);
}

static bool awaits_devices(const struct confine *confine)
{
    return confine->absent.count || confine->imex == IMEX_NO_DRIVER;
}

void confine_watch(const struct confine *confine, struct poller *poller)
{
    if (awaits_devices(confine))
        poller_wake_at(poller, confine->look_again_ms);
}

bool confine_deny_new_devices(struct confine *confine, struct error *err)
{
    enum { LOOK_AGAIN_MS = 1000 };
    if (!awaits_devices(confine) || clock_steady_ms() < confine->look_again_ms)
        return true;
    SCOPED(words, files);
    files = confine->absent;
    confine->absent = (struct words){0};
    confine->look_again_ms = clock_steady_ms() + LOOK_AGAIN_MS;
    if (confine->imex == IMEX_NO_DRIVER && !imex_enter(confine->run, &confine->job, &confine->imex, err))
        return false;
    return cgroup_deny(&confine->job, &files, &confine->absent, err);
}

/* The kernel refuses a set that has none of its CPUs, as when the config claims more than there are. */
void confine_bind_self(const struct confine *confine, const uint64_t *cpus)
{
    enum { MAX_OS_CPUS = UINT16_MAX + 1 };
    const Launch *launch = confine->run->launch;
    if (!confine->site || !confine->site->bind)
        return;
    SCOPED(numbers, os_cpus);
    for (uint32_t i = 0; i < launch->n_cpus; i++)
        if (!cpus || bits_has(cpus, i))
            add_os_cpus(launch, i, &os_cpus);

    cpu_set_t set[MAX_OS_CPUS / CPU_SETSIZE];
    CPU_ZERO_S(sizeof(set), set);
    VEC_EACH (cpu, &os_cpus)
        CPU_SET_S(*cpu, sizeof(set), set);
    sched_setaffinity(0, sizeof(set), set);
}
