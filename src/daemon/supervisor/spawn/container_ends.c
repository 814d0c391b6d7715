#include "daemon/supervisor/spawn/container_ends.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/supervisor/spawn/container/ending.h"
#include "daemon/supervisor/spawn/container/state.h"
#include "lib/base/files.h"
#include "lib/base/procfs.h"
#include "lib/base/spawn.h"

enum { LARGEST_OUTPUT = 64 << 10 };

void container_end_done(struct container_end *end)
{
    if (end->pid)
        close(end->output);
    end->pid = 0;
}

struct ending_terms {
    uint32_t step_id;
    const struct numbers *heirs;
};

/* The KILL at the end of KillWait ends the wait. A process that is not the job's has only got an heir's old id. */
static bool end_step(struct child *child, struct error *err)
{
    const struct ending_terms *terms = child->process->context;
    VEC_EACH (pid, terms->heirs)
        if (process_is_below((pid_t)*pid, getppid()))
            process_await_end((pid_t)*pid, INT32_MAX);
    return ending_of_step(child->job->run, terms->step_id, err);
}

static void tell_failure(UNUSED const struct child *child, UNUSED enum spawn_stage stage, const struct error *err)
{
    dprintf(STDERR_FILENO, "berth: error: %s\n", err->text);
}

pid_t container_end_start(struct container_end *end, const struct job_spawner *spawner, uint32_t step_id,
                          const struct cgroup *cgroup, const struct numbers *heirs, stage_function *redirect)
{
    if (!end->is_due)
        return 0;
    end->is_due = false;
    end->output = memfd_create("container", MFD_CLOEXEC);
    struct job_process process = {
        .kind = PROCESS_HELPER,
        .grouping = GROUPING_OWN_GROUP,
        .streams = (int[]){-1, end->output, end->output},
        .cgroup = cgroup,
        .stages[STAGE_STREAMS] = redirect,
        .stages[STAGE_EXEC] = end_step,
        .tell_failure = tell_failure,
        .context = &(struct ending_terms){.step_id = step_id, .heirs = heirs},
    };
    pid_t pid = job_spawn(spawner, &process);
    end->pid = MAX(pid, 0);
    if (!end->pid)
        fd_close(&end->output);
    return end->pid;
}

void container_end_take(struct container_end *end, struct buf *told)
{
    if (lseek(end->output, 0, SEEK_SET) == 0)
        fd_read_all(end->output, LARGEST_OUTPUT, told);
    container_end_done(end);
}

static bool end_job(struct child *child, struct error *err)
{
    return ending_of_job(child->job->run, err);
}

static bool has_private_dir_above(const struct run *run, const char *path)
{
    const JobNamespace *space = run->launch->job_namespace;
    for (size_t i = 0; space && i < space->n_dirs; i++)
        if (text_after(path, space->dirs[i]->path))
            return true;
    return false;
}

/* The folder is the user's, so it is only looked for. One in the job's own /var/tmp cannot be seen from here. */
bool container_sweep_start(const struct job_spawner *spawner, const struct run *run, struct confine *confine)
{
    SCOPED(arena, arena);
    struct stat facts;
    struct error err;
    const char *folder = state_folder(&arena, run, getpid());
    if (!has_private_dir_above(run, folder) && lstat(folder, &facts) != 0)
        return false;
    struct job_process process = {
        .kind = PROCESS_HELPER,
        .grouping = GROUPING_OWN_GROUP,
        .streams = (int[]){-1, -1, -1},
        .cgroup = confine_make_extern(confine, &err),
        .stages[STAGE_EXEC] = end_job,
    };
    return process.cgroup && job_spawn(spawner, &process) > 0;
}
