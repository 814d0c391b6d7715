#include "lib/launch/environment.h"

#include <sys/wait.h>

#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"
#include "lib/launch/gpu_memory.h"
#include "lib/launch/option_variables.h"
#include "lib/launch/pattern.h"
#include "lib/launch/visibility.h"
#include "lib/model/gres.h"
#include "lib/model/tenancy.h"

static void unset_all(struct env *env, const char *names)
{
    SCOPED(words, list);
    text_split(&env->arena, names, " ", &list);
    VEC_EACH (name, &list)
        env_unset(env, *name);
}

static void set_names(struct env *env, const char *name, const struct words *names)
{
    SCOPED(buf, list);
    hostlist_fold(&list, names->items, names->count, FOLD_FOR_PROGRAMS);
    env_set_text(env, name, buf_text(&list));
}

static void set_repeats(struct env *env, const char *name, const struct numbers *counts)
{
    SCOPED(buf, list);
    ranges_format_repeats(&list, counts->items, counts->count);
    env_set_text(env, name, buf_text(&list));
}

static void add_to_list(struct buf *list, uint32_t number)
{
    buf_separate(list, ",");
    buf_number(list, number);
}

static void set_identity(struct env *env, const Job *job, const JobSpec *spec, const char *cluster)
{
    env_set_count(env, "SLURM_JOB_ID", job->id);
    env_set_count(env, "SLURM_JOBID", job->id);
    env_set_count(env, "SLURM_RESTART_COUNT", job->attempt);
    env_set_count(env, "SLURM_JOB_START_TIME", (uint64_t)job->start_time);
    env_set_count(env, "SLURM_JOB_END_TIME", (uint64_t)job_end_time(job));
    env_set(env, "SLURM_JOB_UID", "%u", spec->uid);
    env_set(env, "SLURM_JOB_GID", "%u", spec->gid);
    env_set_text(env, "SLURM_JOB_USER", spec->user);
    env_set_text(env, "SLURM_JOB_GROUP", spec->group);
    env_set_text(env, "SLURM_JOB_NAME", spec->name);
    env_set_text(env, "SLURM_JOB_PARTITION", job->partition);
    env_set_text(env, "SLURM_JOB_ACCOUNT", spec->account);
    env_set_text(env, "SLURM_JOB_QOS", text_or(spec->qos, "normal"));
    env_set_text(env, "SLURM_JOB_RESERVATION", spec->reservation);
    env_set_text(env, "SLURM_JOB_DEPENDENCY", spec->dependency);
    env_set_text(env, "SLURM_JOB_LICENSES", spec->licenses);
    env_set_text(env, "SLURM_JOB_CONSTRAINTS", spec->constraint);
    env_set_text(env, "SLURM_JOB_OVERSUBSCRIBE", job_oversubscribe_name(job, spec));
    env_set_text(env, "SLURM_JOB_EXCLUSIVE", job_exclusive_name(job, spec));
    env_set_text(env, "SLURM_CLUSTER_NAME", cluster);
    env_set_text(env, "SLURM_SUBMIT_DIR", spec->submit_dir);
    env_set_text(env, "SLURM_SUBMIT_HOST", spec->submit_host);
}

/* A job that is no array keeps any that it inherits, since that is how one task's script is run again by itself. */
static void set_array(struct env *env, const Job *job, const JobSpec *spec)
{
    const struct {
        const char *name;
        uint32_t value;
    } rows[] = {
        {"SLURM_ARRAY_JOB_ID", job->array_id},     {"SLURM_ARRAY_TASK_ID", job->array_task},
        {"SLURM_ARRAY_TASK_MIN", spec->array_min}, {"SLURM_ARRAY_TASK_COUNT", spec->array_count},
        {"SLURM_ARRAY_TASK_MAX", spec->array_max}, {"SLURM_ARRAY_TASK_STEP", spec->array_step},
    };
    for (size_t i = 0; job->array_id && i < COUNT(rows); i++)
        env_set(env, rows[i].name, "%u", rows[i].value);
}

static void set_options(struct env *env, const Job *job, const JobSpec *spec)
{
    JobSpec granted = *spec;
    granted.cpus_per_task = spec->cpus_per_task ? job_cpus_per_task(job, spec) : 0;
    option_variables_set(env, &granted);

    bool per_node = job->mem_basis == MEMORY_BASIS__PER_NODE || job->mem_basis == MEMORY_BASIS__UNSET;
    env_set_count(env, "SLURM_MEM_PER_NODE", per_node ? job->node_allocs[0]->mem_mb : 0);
    env_set_count(env, "SLURM_MEM_PER_CPU", job->mem_basis == MEMORY_BASIS__PER_CPU ? job->mem_mb : 0);
    bool asks_per_gpu = job->mem_basis == MEMORY_BASIS__PER_GPU && spec->mem_basis == MEMORY_BASIS__PER_GPU;
    env_set_count(env, "SLURM_MEM_PER_GPU", asks_per_gpu ? job->mem_mb : 0);
}

static uint32_t usable_cpus(const NodeAlloc *node_alloc)
{
    return (uint32_t)(node_alloc->n_cpus - MIN(node_alloc->idle_cpus, node_alloc->n_cpus));
}

static void set_layout(struct env *env, const Job *job, const JobSpec *spec)
{
    SCOPED(words, names);
    SCOPED(numbers, tasks);
    SCOPED(numbers, cpus);
    bool counted = spec->ntasks || spec->ntasks_per_node || spec->ntasks_per_gpu || *spec->gpus_per_task;
    job_node_names(job, &names);
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        /* With no count given, launchers take this as the number of slots. */
        uint32_t slots = MAX(1, usable_cpus(job->node_allocs[i]) / job_cpus_per_task(job, spec));
        VEC_PUSH(&tasks, counted ? job->node_allocs[i]->tasks : slots);
        VEC_PUSH(&cpus, usable_cpus(job->node_allocs[i]));
    }
    set_names(env, "SLURM_JOB_NODELIST", &names);
    set_names(env, "SLURM_NODELIST", &names);
    set_repeats(env, "SLURM_TASKS_PER_NODE", &tasks);
    set_repeats(env, "SLURM_JOB_CPUS_PER_NODE", &cpus);
    env_set_count(env, "SLURM_JOB_NUM_NODES", job->n_node_allocs);
    env_set_count(env, "SLURM_NNODES", job->n_node_allocs);
    env_set_count(env, "SLURM_JOB_SEGMENT_SIZE", spec->segment);
    env_set_count(env, "SLURM_NTASKS", counted ? job_given(job).tasks : 0);
    env_set_count(env, "SLURM_NPROCS", counted ? job_given(job).tasks : 0);
}

static void set_unless_set(struct env *env, const char *name, const char *value)
{
    if (!env_get(env, name))
        env_set_text(env, name, value);
}

/* An mpirun starts its daemons with srun, and their step must see all that the job has. */
static void set_launchers(struct env *env)
{
    static const char *const hydras[][2] = {{"HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER_EXTRA_ARGS"},
                                            {"I_MPI_HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"}};
    set_unless_set(env, "OMPI_MCA_plm_slurm_args", "--external-launcher");
    set_unless_set(env, "PRTE_MCA_plm_slurm_args", "--external-launcher");
    for (size_t i = 0; i < COUNT(hydras); i++) {
        set_unless_set(env, hydras[i][0], "slurm");
        if (streq(env_get(env, hydras[i][0]), "slurm"))
            set_unless_set(env, hydras[i][1], "--external-launcher");
    }
}

void environment_of_switches(struct env *env, const char *above, bool are_blocks, const char *node)
{
    SCOPED(buf, pattern);
    for (const char *dot = strchr(above, '.'); dot; dot = strchr(dot + 1, '.'))
        buf_puts(&pattern, are_blocks ? "block." : "switch.");
    env_set(env, "SLURM_TOPOLOGY_ADDR", "%s%s", above, node);
    env_set(env, "SLURM_TOPOLOGY_ADDR_PATTERN", "%snode", buf_text(&pattern));
}

void environment_of_job(struct env *env, const Job *job, const JobSpec *spec, const char *cluster)
{
    if (env_get(env, "SLURM_STEP_ID")) /* the enclosing step's srun set these */
        unset_all(env, "SLURM_UMASK SLURM_LAUNCH_NODE_IPADDR SLURM_SRUN_COMM_HOST SLURM_NTASKS_PER_TRES SRUN_DEBUG");
    gpu_memory_clear(env);
    if (job->n_node_allocs)
        gpu_memory_tell(env, job->node_allocs[0]);
    set_identity(env, job, spec, cluster);
    set_array(env, job, spec);
    set_options(env, job, spec);
    set_layout(env, job, spec);
    set_launchers(env);
    env_set_text(env, "BERTH_HEAD_ADDR", job->head_host);
    env_set_count(env, "BERTH_HEAD_PORT", job->head_port);
    unset_all(
        env,
        "SLURMD_NODENAME SLURM_CPUS_ON_NODE SLURM_GPUS_ON_NODE SLURM_JOB_GPUS SLURM_STEP_GPUS SLURM_PROCID "
        "SLURM_LOCALID "
        "SLURM_NODEID SLURM_GTIDS SLURM_TASK_PID SLURM_STEP_ID SLURM_STEPID SLURM_STEP_NODELIST SLURM_STEP_NUM_NODES "
        "SLURM_STEP_NUM_TASKS SLURM_STEP_TASKS_PER_NODE SLURM_SHARDS_ON_NODE SLURM_CPU_BIND_LIST SLURM_CPU_BIND_TYPE "
        "SLURM_CPU_BIND_VERBOSE BERTH_IMEX_CHANNEL");
    /* MPICH's choice was made for a task that was offered both, and this one may be offered only PMIx. */
    bool had_both = env_get(env, "PMI_FD") && env_get(env, "PMIX_NAMESPACE");
    if (had_both && streq(text_or(env_get(env, "MPIR_CVAR_PMI_VERSION"), ""), "1"))
        env_unset(env, "MPIR_CVAR_PMI_VERSION");
    if (env_get(env, "PMI_FD") || env_get(env, "PMIX_NAMESPACE"))
        unset_all(env,
                  "PMI_FD PMI_RANK PMI_SIZE PMIX_NAMESPACE PMIX_RANK PMIX_HOSTNAME PMIX_SECURITY_MODE PMIX_GDS_MODULE "
                  "PMIX_BFROP_BUFFER_TYPE PMIX_SERVER_URI41 PMIX_SERVER_URI4 PMIX_SERVER_URI3 PMIX_SERVER_URI21 "
                  "PMIX_SERVER_URI2");
}

/* Bit i of `mask` is node_alloc->gpus[i]. */
static void set_gpu_numbers(struct env *env, const char *name, const NodeAlloc *node_alloc, uint64_t mask)
{
    SCOPED(buf, list);
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        if (mask >> i & 1)
            add_to_list(&list, node_alloc->gpus[i]->index);
    env_set_text(env, name, buf_text(&list));
}

static void set_slices(struct env *env, const NodeAlloc *node_alloc, uint64_t mask, const StepAlloc *part)
{
    uint64_t slices = 0;
    EACH_BIT (i, mask & first_bits(node_alloc->n_gpus))
        slices += node_alloc->gpus[i]->slices;
    for (size_t i = 0; part && i < part->n_slices; i++)
        slices = (i ? slices : 0) + part->slices[i];
    if (sharing_named(node_alloc->sharing) == SHARING_SHARD)
        env_set_count(env, "SLURM_SHARDS_ON_NODE", slices);
    else if (sharing_named(node_alloc->sharing) == SHARING_MPS && slices)
        env_set_count(env, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", mps_percentage(node_alloc, part));
}

void environment_of_batch(struct env *env, const Job *job, const struct visibility *view)
{
    const NodeAlloc *node_alloc = job->node_allocs[0];
    env_set_text(env, "SLURMD_NODENAME", node_alloc->node);
    env_set_text(env, "HOSTNAME", node_alloc->node);
    env_set_count(env, "SLURM_CPUS_ON_NODE", usable_cpus(node_alloc));
    env_set_count(env, "SLURM_GPUS_ON_NODE", node_alloc->n_gpus);
    env_put(env, "SLURM_PROCID=0");
    env_put(env, "SLURM_LOCALID=0");
    env_put(env, "SLURM_NODEID=0");
    env_put(env, "SLURM_GTIDS=0");
    env_put(env, "ENVIRONMENT=BATCH");
    set_gpu_numbers(env, "SLURM_JOB_GPUS", node_alloc, UINT64_MAX);
    set_slices(env, node_alloc, UINT64_MAX, NULL);
    visibility_set(env, view, UINT64_MAX);
}

static void set_step(struct env *env, const Step *step, bool keep_job_counts)
{
    SCOPED(words, names);
    SCOPED(numbers, tasks);
    step_node_names(step, &names);
    for (size_t i = 0; i < step->n_node_allocs; i++)
        VEC_PUSH(&tasks, (uint32_t)step->node_allocs[i]->n_ranks);
    env_set(env, "SLURM_STEP_ID", "%u", step->id);
    env_set(env, "SLURM_STEPID", "%u", step->id);
    if (step->head_port) /* else the job's stands */
        env_set_count(env, "BERTH_HEAD_PORT", step->head_port);
    env_set_count(env, "SLURM_STEP_NUM_NODES", step->n_node_allocs);
    env_set_count(env, "SLURM_STEP_NUM_TASKS", step->tasks);
    set_names(env, "SLURM_STEP_NODELIST", &names);
    set_repeats(env, "SLURM_STEP_TASKS_PER_NODE", &tasks);
    if (keep_job_counts)
        return;
    env_set_count(env, "SLURM_NNODES", step->n_node_allocs);
    env_set_count(env, "SLURM_NTASKS", step->tasks);
    env_set_count(env, "SLURM_NPROCS", step->tasks);
    set_repeats(env, "SLURM_TASKS_PER_NODE", &tasks);
}

static void set_task_gpus(struct env *env, const NodeAlloc *node_alloc, const struct task_place *place)
{
    const struct binding *binding = place->binding;
    env_set_count(env, "SLURM_GPUS_ON_NODE", binding->part->n_gpus);
    set_gpu_numbers(env, "SLURM_STEP_GPUS", node_alloc, binding->step_gpus);
    set_slices(env, node_alloc, binding->step_gpus, binding->part);
    struct visibility view = *place->view;
    view.step = binding->part;
    visibility_set(env, &view, binding->tasks[place->local_rank].gpus);
}

/* Slurm also sets SLURM_CPU_BIND, which then breaks any srun or job that the task starts. */
static void set_task_cpus(struct env *env, const struct binding *binding)
{
    enum { LONGEST_LIST = 32768 };
    SCOPED(buf, masks);
    bool bound = binding->cpu_method.kind != BIND_NONE;
    for (size_t i = 0; bound && i < binding->part->n_ranks && masks.size <= LONGEST_LIST; i++) {
        buf_separate(&masks, ",");
        binding_format_mask(&masks, binding, binding->tasks[i].cpus);
    }
    env_set_text(env, "SLURM_CPU_BIND_LIST", masks.size <= LONGEST_LIST ? buf_text(&masks) : "");
    env_set_text(env, "SLURM_CPU_BIND_TYPE", bound ? "mask_cpu:" : "none");
    env_set_text(env, "SLURM_CPU_BIND_VERBOSE", binding->cpu_method.verbose ? "verbose" : "quiet");
}

void environment_of_task(struct env *env, const Job *job, const JobSpec *spec, const struct task_place *place)
{
    const StepAlloc *part = place->step->node_allocs[place->step_node];
    SCOPED(buf, ranks);
    for (size_t i = 0; i < part->n_ranks; i++)
        add_to_list(&ranks, part->ranks[i]);
    set_step(env, place->step, place->keep_job_counts);
    env_set_text(env, "SLURMD_NODENAME", part->node);
    env_set_text(env, "SLURM_GTIDS", buf_text(&ranks));
    env_set_count(env, "SLURM_CPUS_ON_NODE", part->cpus);
    env_set(env, "SLURM_PROCID", "%u", part->ranks[place->local_rank]);
    env_set(env, "SLURM_LOCALID", "%u", place->local_rank);
    env_set(env, "SLURM_NODEID", "%zu", place->step_node);
    if (spec->kind == JOB_KIND__BATCH)
        set_gpu_numbers(env, "SLURM_JOB_GPUS", job->node_allocs[part->node_index], UINT64_MAX);
    set_task_cpus(env, place->binding);
    set_task_gpus(env, job->node_allocs[part->node_index], place);
}

static void set_hook_gpus(struct env *env, const NodeAlloc *node_alloc)
{
    SCOPED(buf, list);
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        add_to_list(&list, gpu_shown_number(node_alloc->gpus[i]));
    env_set_text(env, "SLURM_JOB_GPUS", buf_text(&list));
    env_set_text(env, "SLURMD_NODENAME", node_alloc->node);
    env_set_count(env, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", mps_percentage(node_alloc, NULL));
    env_set_count(env, "BERTH_IMEX_CHANNEL", node_alloc->imex_channel);
    gpu_memory_tell(env, node_alloc);
    SCOPED(words, variables);
    text_split(&env->arena, node_alloc->n_gpus ? node_alloc->gpus[0]->variable : "", ",", &variables);
    VEC_EACH (name, &variables)
        env_set_text(env, *name, buf_text(&list));
}

static void set_hook_file(struct env *env, const char *name, const char *pattern, const Job *job, const JobSpec *spec)
{
    SCOPED(buf, path);
    if (*pattern && *pattern != '/')
        buf_printf(&path, "%s/", spec->work_dir);
    pattern_expand(
        &path, pattern,
        &(struct pattern_values){job, spec, STEP_BATCH, job->n_node_allocs ? job->node_allocs[0]->node : "", 0, 0});
    env_set_text(env, name, spec->kind == JOB_KIND__BATCH ? buf_text(&path) : "");
}

void environment_of_hook(struct env *env, const Job *job, const JobSpec *spec, const NodeAlloc *node_alloc,
                         const char *cluster, const char *context)
{
    const char *output = pattern_of_batch_output(job, spec);
    environment_of_job(env, job, spec, cluster);
    env_set_text(env, "SLURM_SCRIPT_CONTEXT", context);
    env_set_text(env, "SLURM_JOB_WORK_DIR", spec->work_dir);
    env_set_text(env, "SLURM_JOB_COMMENT", spec->comment);
    env_set_text(env, "SLURM_JOB_EXTRA", spec->extra);
    env_set_text(env, "SLURM_WCKEY", spec->wckey);
    env_set(env, "SLURM_JOB_RESTART_COUNT", "%u", job->attempt);
    env_set(env, "SLURM_UID", "%u", spec->uid);
    if (job->het_id) {
        env_set(env, "SLURM_HET_JOB_ID", "%u", job->het_id);
        env_set(env, "SLURM_HET_JOB_OFFSET", "%u", job->id - job->het_id);
    }
    set_hook_file(env, "SLURM_JOB_STDIN", text_or(spec->input, "/dev/null"), job, spec);
    set_hook_file(env, "SLURM_JOB_STDOUT", output, job, spec);
    set_hook_file(env, "SLURM_JOB_STDERR", text_or(spec->error, output), job, spec);
    if (node_alloc)
        set_hook_gpus(env, node_alloc);
    env_cut_for_exec(env); /* or any user could make the hook fail, and so drain the node */
    if (text_after(context, "prolog"))
        return;
    env_set(env, "SLURM_JOB_EXIT_CODE", "%u", job->status);
    env_set(env, "SLURM_JOB_EXIT_CODE2", "%u:%u", WEXITSTATUS(job->status), WTERMSIG(job->status));
    env_set(env, "SLURM_JOB_DERIVED_EC", "%u", job->derived_status);
}
