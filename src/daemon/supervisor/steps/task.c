#include "daemon/supervisor/steps/task.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/supervisor/spawn/plugins/task_hooks.h"
#include "daemon/supervisor/spawn/stream_files.h"
#include "daemon/supervisor/steps/keeper.h"
#include "lib/launch/environment.h"

static const struct task *task_of(const struct child *child)
{
    return child->process->context;
}

static uint32_t rank_of(const struct task *task)
{
    return world_rank(&task->world, task->index);
}

static bool open_files(struct child *child, struct error *err)
{
    const struct run *run = child->job->run;
    const struct task *task = task_of(child);
    const StepLaunch *launch = task->launch;
    if (launch->terminal)
        return true;
    struct stream_files files = {
        .dir = launch->work_dir,
        .values = {.job = run->job,
                   .spec = run->spec,
                   .step = task->step->id,
                   .node = run->node->name,
                   .node_index = (uint32_t)task->world.node,
                   .rank = rank_of(task)},
        .appends = launch->append,
    };
    return stream_files_redirect(&files, launch->input, STDIN_FILENO, err) &&
           stream_files_redirect(&files, launch->output, STDOUT_FILENO, err) &&
           stream_files_redirect(&files, launch->error, STDERR_FILENO, err);
}

/* These two are in Slurm's words, which people search their logs for. */
static void print_cpu_binding(const struct task *task, const char *node)
{
    SCOPED(buf, mask);
    binding_format_mask(&mask, task->binding, task->binding->tasks[task->index].cpus);
    text_lower(mask.data);
    bool is_bound = task->binding->cpu_method.kind != BIND_NONE;
    dprintf(STDERR_FILENO, "cpu-bind=%s - %s, task %2u %2zu [%d]: mask %s%s\n", is_bound ? "MASK" : "NONE", node,
            rank_of(task), task->index, getpid(), mask.data, is_bound ? " set" : "");
}

static void print_gpu_binding(const struct task *task)
{
    const struct binding *binding = task->binding;
    SCOPED(buf, list);
    uint64_t of_task = 0, of_step = 0;
    EACH_BIT (gpu, binding->step_gpus) {
        uint32_t index = binding->node_alloc->gpus[gpu]->index;
        of_step |= BIT(index);
        if (binding->tasks[task->index].gpus & BIT(gpu)) {
            of_task |= BIT(index);
            buf_separate(&list, ",");
            buf_number(&list, index);
        }
    }
    dprintf(STDERR_FILENO,
            "gpu-bind: usable_gres=0x%" PRIX64 "; bit_alloc=0x%" PRIX64
            "; local_inx=%u; global_list=%s; local_list=%s\n",
            of_task, of_step, count_bits(of_step), buf_text(&list), buf_text(&list));
}

static bool print_binding(struct child *child, UNUSED struct error *err)
{
    const struct task *task = task_of(child);
    if (task->binding->cpu_method.verbose)
        print_cpu_binding(task, child->job->run->node->name);
    if (task->binding->gpu_method.verbose)
        print_gpu_binding(task);
    return true;
}

static bool set_variables(struct child *child, UNUSED struct error *err)
{
    const struct run *run = child->job->run;
    const struct task *task = task_of(child);
    struct visibility view = confine_visibility(child->job->confine, task->binding->step_gpus);
    struct task_place place = {
        .step = task->world.step,
        .step_node = task->world.node,
        .local_rank = (uint32_t)task->index,
        .binding = task->binding,
        .keep_job_counts = task->launch->preserve_env,
        .view = &view,
    };
    for (size_t i = 0; i < task->step->n_job_variables; i++)
        env_put(&child->env, task->step->job_variables[i]);
    environment_of_task(&child->env, run->job, run->spec, &place);
    if (*task->step->cpu_freq)
        env_set_text(&child->env, "SLURM_CPU_FREQ_REQ", task->step->cpu_freq);
    for (size_t i = 0; i < task->launch->n_variables; i++)
        env_put(&child->env, task->launch->variables[i]);
    return true;
}

/* With --multi-prog, `*offset` is the task's place in its command's list, or its rank if that has none. NULL if there
 * is none. */
static const Command *find_command(const StepLaunch *launch, uint32_t rank, uint32_t *offset)
{
    for (size_t i = 0; i < launch->n_commands; i++) {
        const Command *command = launch->commands[i];
        if (!command->n_ranks) { /* it is for all the rest */
            *offset = rank;
            return command;
        }
        for (uint32_t place = 0; place < command->n_ranks; place++) {
            if (command->ranks[place] == rank) {
                *offset = place;
                return command;
            }
        }
    }
    return NULL;
}

/* %t is the rank, %o the offset, and %% one %. */
static const char *expand_multi_prog_word(struct arena *arena, const char *word, uint32_t rank, uint32_t offset)
{
    SCOPED(buf, text);
    for (const char *at = word; *at; at++) {
        if (at[0] == '%' && (at[1] == 't' || at[1] == 'o')) {
            at++;
            buf_number(&text, *at == 't' ? rank : offset);
        } else {
            at += at[0] == '%' && at[1] == '%';
            buf_add(&text, at, 1);
        }
    }
    return arena_strdup(arena, buf_text(&text));
}

/* The MPI variables come last, so that no TaskProlog inherits the PMI socket. */
static bool choose_command(struct child *child, struct error *err)
{
    const struct task *task = task_of(child);
    if (task->launch->waits_for_children && !keeper_start(child, task->launch->ends_on_failure, err))
        return false;
    mpi_set_variables(task->mpi, task->index, child->process->container.pmi_fd, &child->env);
    uint32_t rank = rank_of(task), offset;
    const Command *command = find_command(task->launch, rank, &offset);
    if (!command || !command->n_arguments)
        return FAIL(err, "No executable program specified for this task (%u)", rank);
    for (size_t i = 0; i < command->n_arguments; i++) {
        const char *word = command->arguments[i];
        if (task->launch->multi_prog)
            word = expand_multi_prog_word(&child->env.arena, word, rank, offset);
        VEC_PUSH(&child->command, word);
    }
    return true;
}

/* execvpe() searches this process's PATH. As in Slurm, the working directory is tried last, and the exit status of a
 * failure is its errno. */
static bool exec_command(struct child *child, struct error *err)
{
    const char *path = text_or(task_of(child)->launch->search_path, "/usr/local/bin:/usr/bin:/bin");
    setenv("PATH", arena_printf(&child->env.arena, "%s:.", path), true);
    assert(child->command.count > 0);
    const char *program = child->command.items[0];
    VEC_PUSH(&child->command, NULL);
    execvpe(program, (char **)child->command.items, env_array(&child->env));
    child->failure_status = errno;
    return FAIL(err, "execve(): %s: %s", program, strerror(errno));
}

static void tell_failure(UNUSED const struct child *child, UNUSED enum spawn_stage stage, const struct error *err)
{
    dprintf(STDERR_FILENO, "berth: error: %s\n", err->text);
}

static pid_t spawn_task(const struct run *run, const struct task *task, const struct task_ends *ends, int pmi_fd)
{
    const StepLaunch *launch = task->launch;
    const struct task_binding *bound = &task->binding->tasks[task->index];
    struct job_process process = {
        .kind = PROCESS_TASK,
        .grouping = ends->is_terminal ? GROUPING_OWN_TERMINAL : GROUPING_OWN_GROUP,
        .streams = ends->fds,
        .kept_fds = {pmi_fd},
        .cgroup = task->cgroup,
        .inheritance = launch->inheritance,
        .work_dir = launch->work_dir,
        .is_bound = task->binding->cpu_method.kind != BIND_NONE,
        .cpus = bound->cpus,
        .task_prolog = launch->task_prolog,
        .container = {.container = launch->container ? launch->container : run->spec->container,
                      .step_id = task->step->id,
                      .open_gpus = task->binding->step_gpus,
                      .gpus = bound->gpus,
                      .pmi_fd = pmi_fd},
        .memory = {.step_mb = task->binding->part->mem_mb,
                   .bind = launch->mem_bind,
                   .rank = rank_of(task),
                   .local_rank = (uint32_t)task->index},
        .stages[STAGE_STREAMS] = open_files,
        .stages[STAGE_PLACE] = print_binding,
        .stages[STAGE_ENVIRONMENT] = set_variables,
        .stages[STAGE_COMMAND] = choose_command,
        .stages[STAGE_EXEC] = exec_command,
        .tell_failure = tell_failure,
        .context = task,
    };
    return job_spawn(task->spawner, &process);
}

pid_t task_start(const struct run *run, const struct task *task)
{
    SCOPED_FD pmi_fd = -1;
    struct task_ends ends = NO_TASK_ENDS;
    pid_t pid = -1;
    if (mpi_open_task(task->mpi, task->index, &pmi_fd) &&
        streams_open_task(task->streams, task->index, task->launch, run->launch->uid, &ends))
        pid = spawn_task(run, task, &ends, pmi_fd);
    task_ends_done(&ends);
    return pid;
}

static bool run_epilogs(struct child *child, UNUSED struct error *err)
{
    task_epilogs_run(child, task_of(child)->launch->task_epilog);
    return true;
}

pid_t task_start_epilog(const struct run *run, const struct task *task)
{
    static const StepLaunch of_lost_srun = STEP_LAUNCH__INIT;
    struct task ended = *task;
    if (!ended.launch)
        ended.launch = &of_lost_srun;
    if (!*run->site->task_epilog && !*ended.launch->task_epilog)
        return 0;
    struct job_process process = {
        .kind = PROCESS_TASK_EPILOG,
        .cgroup = task->cgroup,
        .inheritance = ended.launch->inheritance,
        .work_dir = text_or(ended.launch->work_dir, run->spec->work_dir),
        .stages[STAGE_ENVIRONMENT] = set_variables,
        .stages[STAGE_EXEC] = run_epilogs,
        .context = &ended,
    };
    pid_t pid = job_spawn(task->spawner, &process);
    return MAX(pid, 0);
}
