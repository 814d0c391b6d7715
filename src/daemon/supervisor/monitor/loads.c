#include "daemon/supervisor/monitor/loads.h"

#include <errno.h>
#include <inttypes.h>

#include "daemon/supervisor/confine/gpu_limits.h"
#include "lib/base/bits.h"
#include "lib/base/files.h"
#include "lib/gpu/emulated_loads.h"

/* For a card of unknown size: 1 PiB. */
enum { LARGEST_MB = 1 << 30 };

/* STEP_BATCH if it is in no step. */
static uint32_t step_of(const struct proc_tree *tree, pid_t pid)
{
    VEC_EACH (step, proc_tree_steps(tree)) {
        SCOPED(numbers, pids);
        proc_tree_list_group(tree, *step, &pids);
        numbers_sort_unique(&pids);
        if (numbers_has(&pids, (uint32_t)pid))
            return proc_group_terms(*step)->step_id;
    }
    return STEP_BATCH;
}

/* Emulated GPUs are not fenced, so they keep the node's numbers. Under MPS a job's only GPU is 0. */
static uint64_t visible_among(const NodeAlloc *node_alloc, uint64_t gpus, const char *list)
{
    SCOPED(arena, arena);
    uint64_t visible = 0;
    EACH_BIT (i, gpus) {
        const Gpu *gpu = node_alloc->gpus[i];
        uint32_t number = mps_percentage(node_alloc, NULL) ? 0 : gpu_shown_number(gpu);
        if (list_has(list, gpu->uuid) || list_has(list, arena_printf(&arena, "%u", number)))
            visible |= BIT(i);
    }
    return visible;
}

/* One of the bounds on a load, and what is taken of it already. */
struct room {
    const char *name, *hint;
    uint64_t total_mb, used_mb; /* the first is 0 if there is no such bound */
};

static uint64_t limit_mb(const struct run *run, const StepAlloc *step, size_t place)
{
    return gpu_limit_on(run, step, place) ? gpu_as_held(run, step, place).part_mb : 0;
}

static bool check_room(const struct run *run, const StepAlloc *step, size_t place, const struct emulated_load *load,
                       struct error *err)
{
    SCOPED(emulated_loads, loads);
    const Gpu *gpu = run->node_alloc->gpus[place];
    struct room of_step = {"the step's part", "ask srun for more with --gpu-mem",
                           step ? limit_mb(run, step, place) : 0};
    struct room of_job = {"the job's part", "ask for more with --gpu-mem", limit_mb(run, NULL, place)};
    struct room of_card = {"the GPU", "", gpu->mem_mb ? gpu->mem_mb : LARGEST_MB};
    emulated_loads_read(run->node->dir, gpu->uuid, &loads);
    VEC_EACH (other, &loads) {
        uint64_t mb = other->pid == load->pid ? 0 : other->mem_mb;
        of_card.used_mb += mb;
        of_job.used_mb += other->job_id == load->job_id ? mb : 0;
        of_step.used_mb += other->job_id == load->job_id && other->step_id == load->step_id ? mb : 0;
    }
    const struct room rooms[] = {of_step, of_job, of_card};
    for (const struct room *room = rooms; room < rooms + COUNT(rooms); room++) {
        uint64_t free_mb = room->total_mb - MIN(room->used_mb, room->total_mb);
        if (!room->total_mb || load->mem_mb <= free_mb)
            continue;
        error_set(err,
                  "CUDA out of memory. Tried to allocate %" PRIu64 " MiB on %s:%u; %s has a total capacity of %" PRIu64
                  " MiB, of which %" PRIu64 " MiB is free",
                  load->mem_mb, run->node->name, gpu->index, room->name, room->total_mb, free_mb);
        error_hint(err, "%s", room->hint);
        return false;
    }
    return true;
}

/* The lock is against other jobs' supervisors, whose loads may be on the same cards. */
static bool place_load(const struct run *run, const StepAlloc *step, uint64_t gpus, const struct emulated_load *load,
                       struct error *err)
{
    SCOPED(arena, arena);
    SCOPED_FD lock = file_lock(path_join(&arena, run->node->dir, "loads.lock"));
    if (lock < 0)
        return FAIL(err, "cannot write in %s: %s", run->node->dir, strerror(errno));
    EACH_BIT (i, gpus)
        if (!check_room(run, step, i, load, err))
            return false;
    EACH_BIT (i, gpus)
        if (!emulated_load_write(run->node->dir, run->node_alloc->gpus[i]->uuid, load, err))
            return false;
    return true;
}

bool load_begin(const struct run *run, const struct proc_tree *tree, struct gpu_claims *claims, pid_t pid,
                const EmulatedLoad *wanted, struct error *err)
{
    if (run->launch->confinement)
        return FAIL_HINTED(err, "this cluster's GPUs are real, so no load can be emulated",
                           "`berth up --emulate` starts a cluster on which it can");
    if (!proc_tree_has_descendant(tree, pid))
        return FAIL_AS(err, ERR_ACCESS_DENIED, "this process is not one of job %u's on %s", run->job->id,
                       run->node->name);
    struct emulated_load load = {
        .pid = (uint32_t)pid,
        .job_id = run->job->id,
        .step_id = step_of(tree, pid),
        .percent = wanted->hung ? 100 : MIN(wanted->percent, 100),
        .mem_mb = wanted->mem_mb,
        .is_hung = wanted->hung,
    };
    uint64_t gpus = gpu_claims_gpus(claims, load.step_id);
    if (!gpus)
        return FAIL_HINTED(err, "no CUDA-capable device is detected",
                           "this %s has no GPU on %s; ask for one with --gpus or --gpu-mem",
                           load.step_id == STEP_BATCH ? "job" : "step", run->node->name);
    if (wanted->narrowed_case)
        gpus = visible_among(run->node_alloc, gpus, wanted->visible);
    if (!gpus)
        return FAIL_HINTED(err, "no CUDA-capable device is detected",
                           "CUDA_VISIBLE_DEVICES or its like is \"%.64s\", which names none of the job's GPUs",
                           wanted->visible);
    if (!place_load(run, gpu_claims_step(claims, load.step_id), gpus, &load, err))
        return false;
    gpu_claims_wake(claims);
    return true;
}
