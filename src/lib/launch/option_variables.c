#include "lib/launch/option_variables.h"

#include <inttypes.h>

#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"

void format_tres_per_task(struct buf *out, const JobSpec *spec)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, gpus);
    size_t start = out->size;
    if (spec->cpus_per_task)
        buf_printf(out, "cpu=%u", spec->cpus_per_task);
    gres_parse(&arena, spec->gpus_per_task, "gpu", &gpus);
    gres_parse(&arena, spec->gres_per_task, NULL, &gpus);
    VEC_EACH (gpu, &gpus)
        buf_printf(out, "%sgres/%s%s%s=%" PRIu64, out->size > start ? "," : "", gpu->name, *gpu->type ? ":" : "",
                   gpu->type, gpu->count);
}

void format_tres_bind(struct buf *out, const JobSpec *spec)
{
    uint64_t per_task = gres_count_gpus(spec->gpus_per_task, "gpu");
    if (*spec->gpu_bind)
        buf_printf(out, "gres/gpu:%s", spec->gpu_bind);
    else if (per_task)
        buf_printf(out, "gres/gpu:per_task:%" PRIu64, per_task);
}

/* "block:cyclic,pack" */
static void format_distribution(struct buf *out, const JobSpec *spec)
{
    static const char *const nodes[] = {"block", "cyclic", "plane", "arbitrary"};
    static const char *const turns[] = {"cyclic", "block", "cyclic", "fcyclic"};
    if (!spec->names_distribution && spec->distribution == DISTRIBUTION__BLOCK)
        return;
    if ((size_t)spec->distribution >= COUNT(nodes) || (size_t)spec->socket_turns >= COUNT(turns) ||
        (size_t)spec->core_turns >= COUNT(turns))
        return;
    buf_puts(out, nodes[spec->distribution]);
    if (spec->distribution != DISTRIBUTION__PLANE && (spec->socket_turns || spec->core_turns))
        buf_printf(out, ":%s", turns[spec->socket_turns]);
    if (spec->distribution != DISTRIBUTION__PLANE && spec->core_turns)
        buf_printf(out, ":%s", turns[spec->core_turns]);
    if (spec->pack || spec->no_pack)
        buf_puts(out, spec->pack ? ",pack" : ",nopack");
}

/* Programs read the count as a whole number, of the GPUs that they can see. */
static void format_gpus(struct buf *out, const JobSpec *spec)
{
    const char *colon = strrchr(spec->gpus, ':');
    if (gpu_fraction_is_named(spec->gpus))
        buf_printf(out, "%.*s1", colon ? (int)(colon + 1 - spec->gpus) : 0, spec->gpus);
    else
        buf_puts(out, spec->gpus);
}

static void set_formatted(struct env *env, const char *name, void (*format)(struct buf *, const JobSpec *),
                          const JobSpec *spec)
{
    SCOPED(buf, text);
    format(&text, spec);
    env_set_text(env, name, buf_text(&text));
}

static const char *choice_as(Choice choice, const char *yes, const char *no)
{
    if (choice == CHOICE__YES)
        return yes;
    return choice == CHOICE__NO ? no : "";
}

void option_variables_set(struct env *env, const JobSpec *spec)
{
    set_formatted(env, "SLURM_TRES_PER_TASK", format_tres_per_task, spec);
    set_formatted(env, "SLURM_TRES_BIND", format_tres_bind, spec);
    set_formatted(env, "SLURM_DISTRIBUTION", format_distribution, spec);
    env_set_count(env, "SLURM_CPUS_PER_TASK", spec->cpus_per_task);
    env_set_count(env, "SLURM_CPUS_PER_GPU", spec->cpus_per_gpu);
    env_set_count(env, "SLURM_NTASKS_PER_NODE", spec->ntasks_per_node);
    env_set_count(env, "SLURM_NTASKS_PER_SOCKET", spec->ntasks_per_socket);
    env_set_count(env, "SLURM_NTASKS_PER_CORE", spec->ntasks_per_core);
    env_set_count(env, "SLURM_NTASKS_PER_GPU", spec->ntasks_per_gpu);
    env_set_count(env, "SLURM_THREADS_PER_CORE", spec->threads_per_core);
    env_set_count(env, "SLURM_OVERCOMMIT", spec->overcommit);
    env_set_count(env, "SLURM_DIST_PLANESIZE", spec->plane_size);
    set_formatted(env, "SLURM_GPUS", format_gpus, spec);
    env_set_text(env, "SLURM_GPUS_PER_NODE", spec->gpus_per_node);
    env_set_text(env, "SLURM_GPUS_PER_TASK", spec->gpus_per_task);
    env_set_text(env, "SLURM_GPUS_PER_SOCKET", spec->gpus_per_socket);
    env_set_text(env, "SLURM_GPU_FREQ", spec->gpu_freq);
    env_set_text(env, "SLURM_GPU_BIND", spec->gpu_bind);
    env_set_text(env, "SLURM_NETWORK", spec->network);
    env_set_text(env, "SLURM_OPEN_MODE", choice_as(spec->append, "a", "t"));
    env_set_text(env, "SLURM_OOM_KILL_STEP", choice_as(spec->oom_kill_step, "1", "0"));
    /* sbatch and salloc read this one too, so it is never taken from a user who has set it. */
    if (*spec->hint && spec->kind != JOB_KIND__SRUN)
        env_set_text(env, "SLURM_HINT", spec->hint);
}
