#include "daemon/supervisor/spawn/job_spawn.h"

#include <assert.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/spawn/container/plugin.h"
#include "daemon/supervisor/spawn/plugins/directories.h"
#include "daemon/supervisor/spawn/plugins/environment.h"
#include "daemon/supervisor/spawn/plugins/isolation.h"
#include "daemon/supervisor/spawn/plugins/memory_policy.h"
#include "daemon/supervisor/spawn/plugins/mount_namespace.h"
#include "daemon/supervisor/spawn/plugins/mps_client.h"
#include "daemon/supervisor/spawn/plugins/resources.h"
#include "daemon/supervisor/spawn/plugins/site_limits.h"
#include "daemon/supervisor/spawn/plugins/task_hooks.h"

static const struct spawn_plugin *const plugins[] = {
    &isolation_plugin,       /* ISOLATE */
    &cgroup_plugin,          /* job_init, ENTER, job_exit */
    &oom_score_plugin,       /* PRIVILEGED */
    &mount_namespace_plugin, /* DROP_ROOT */
    &identity_plugin,        /* DROP_ROOT */
    &rlimit_plugin,          /* LIMITS */
    &site_limits_plugin,     /* PRIVILEGED, LIMITS */
    &affinity_plugin,        /* PLACE */
    &work_dir_plugin,        /* PLACE */
    &environment_plugin,     /* ENVIRONMENT */
    &memory_policy_plugin,   /* ENVIRONMENT */
    &mps_client_plugin,      /* ENVIRONMENT */
    &task_prolog_plugin,     /* TASK_INIT */
    &tmpdir_plugin,          /* TASK_INIT, after the TaskProlog, which may set TMPDIR */
    &container_plugin,       /* EXEC */
};

struct job_spawner {
    struct spawn_job job;
    bool knows_user;
};

struct job_spawner *job_spawner_new(const struct run *run, struct confine *confine)
{
    struct job_spawner *spawner = xcalloc(1, sizeof(*spawner));
    spawner->job = (struct spawn_job){
        .run = run,
        .confine = confine,
        .user = {.uid = run->launch->uid, .gid = run->spec->gid},
        .session = -1,
        .mount_namespace = -1,
    };
    return spawner;
}

void job_spawner_free(struct job_spawner *spawner)
{
    fd_close(&spawner->job.mount_namespace);
    fd_close(&spawner->job.session);
    free(spawner);
}

bool job_spawner_take_user(struct job_spawner *spawner, const struct user_search *search, struct error *err)
{
    spawner->knows_user = user_search_result(search, &spawner->job.user, err);
    return spawner->knows_user;
}

const struct user *job_spawner_user(const struct job_spawner *spawner)
{
    return &spawner->job.user;
}

void job_spawner_set_namespace(struct job_spawner *spawner, int fd)
{
    fd_close(&spawner->job.mount_namespace);
    spawner->job.mount_namespace = fd;
}

int job_spawner_namespace(const struct job_spawner *spawner)
{
    return spawner->job.mount_namespace;
}

void job_spawner_set_session(struct job_spawner *spawner, int fd, const struct session_limits *limits)
{
    spawner->job.session = fd;
    spawner->job.session_limits = *limits;
}

void job_spawner_set_display(struct job_spawner *spawner, const struct job_display *display)
{
    spawner->job.display = *display;
}

const struct job_display *job_spawner_display(const struct job_spawner *spawner)
{
    return &spawner->job.display;
}

bool job_spawner_job_init(struct job_spawner *spawner, struct error *err)
{
    for (size_t i = 0; i < COUNT(plugins); i++)
        if (plugins[i]->job_init && !plugins[i]->job_init(&spawner->job, err))
            return false;
    return true;
}

bool job_spawner_job_exit(struct job_spawner *spawner)
{
    for (size_t i = COUNT(plugins); i--;)
        if (plugins[i]->job_exit && !plugins[i]->job_exit(&spawner->job))
            return false;
    return true;
}

static bool run_stage(struct child *child, enum spawn_stage stage, struct error *err)
{
    for (size_t i = 0; i < COUNT(plugins); i++) {
        stage_function *function = plugins[i]->stages[stage];
        if (function && (plugins[i]->kinds & child->process->kind) && !function(child, err))
            return false;
    }
    stage_function *own = child->process->stages[stage];
    return !own || own(child, err);
}

static _Noreturn void run_child(const struct job_spawner *spawner, const struct job_process *process)
{
    struct child child = {.job = &spawner->job, .process = process, .failure_status = 1};
    for (enum spawn_stage stage = 0; stage < SPAWN_STAGES; stage++) {
        struct error err;
        if (run_stage(&child, stage, &err))
            continue;
        if (process->tell_failure)
            process->tell_failure(&child, stage, &err);
        _exit(child.failure_status);
    }
    _exit(0);
}

static pid_t fork_child(const struct job_spawner *spawner, const struct job_process *process)
{
    pid_t pid = fork();
    if (pid == 0)
        run_child(spawner, process);
    return pid;
}

/* By way of a child that exits at once, while the supervisor does not adopt orphans. Returns an errno. */
static int fork_orphan(const struct job_spawner *spawner, const struct job_process *process)
{
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t go_between = fork();
    if (go_between == 0)
        _exit(fork_child(spawner, process) < 0 ? errno : 0);
    int trouble = go_between < 0 ? errno : 0;
    int status;
    if (go_between > 0 && waitpid(go_between, &status, 0) == go_between)
        trouble = WEXITSTATUS(status);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return trouble;
}

pid_t job_spawn(const struct job_spawner *spawner, const struct job_process *process)
{
    if (process->kind == PROCESS_SITE_HOOK) {
        errno = fork_orphan(spawner, process);
        return errno ? -1 : 0;
    }
    assert(spawner->knows_user);
    return fork_child(spawner, process);
}
