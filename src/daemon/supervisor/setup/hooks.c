/* The site's programs on a node: Prolog and Epilog round the job, TaskProlog and TaskEpilog round each task. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/base/program.h"
#include "lib/launch/environment.h"
#include "lib/statedir/paths.h"

#define SUCCESS "+"

static void set_hook_environment(const struct supervisor *supervisor, bool is_prolog, struct env *env)
{
    Job job = *supervisor->job;
    job.status = supervisor->status;
    job.end_time = supervisor->stopped_ms / 1000;
    environment_of_hook(env, &job, supervisor->spec, supervisor->node_alloc, supervisor->site->cluster,
                        is_prolog ? "prolog_slurmd" : "epilog_slurmd");
}

/* A hook outlives its supervisor. The lock on the journal makes an epilog that the agent then runs wait for it. */
Errand hook_describe(const struct supervisor *supervisor, bool is_prolog, struct env *env)
{
    const Site *site = supervisor->site;
    Errand hook = ERRAND__INIT;
    hook.title = is_prolog ? "Prolog" : "Epilog";
    hook.path = is_prolog ? site->prolog : site->epilog;
    hook.timeout_s = is_prolog ? site->prolog_timeout_s : site->epilog_timeout_s;
    set_hook_environment(supervisor, is_prolog, env);
    RECORD_BORROW(&hook, environment, &env->entries);
    hook.locks = ARENA_NEW(&env->arena, char *, 2);
    hook.locks[hook.n_locks++] =
        (char *)state_job_file(&env->arena, supervisor->dir, supervisor->job->id, supervisor->job->attempt, "journal");
    if (supervisor->launch->serial_hooks)
        hook.locks[hook.n_locks++] = path_join(&env->arena, supervisor->dir, "hooks.lock");
    return hook;
}

static _Noreturn void run_hook(struct supervisor *supervisor, bool is_prolog, int report)
{
    SCOPED(env, env);
    struct error err;
    setsid();
    supervisor_let_go(supervisor);
    Errand hook = hook_describe(supervisor, is_prolog, &env);
    env_reach_cluster(&env, supervisor->state, supervisor->programs);
    struct program program = {.title = hook.title,
                              .paths = hook.path,
                              .environment = env_array(&env),
                              .timeout_s = hook.timeout_s,
                              .output_fd = STDERR_FILENO,
                              .locks = hook.locks,
                              .lock_count = hook.n_locks};
    dprintf(report, "%s", program_run(&program, &err) ? SUCCESS : err.text);
    _exit(0);
}

/* Outside the supervisor's tree, so that no signal for the job reaches it, and a daemon that it starts is not taken
 * for part of the job. Nothing of the job runs just then. */
bool hook_begin(struct supervisor *supervisor, bool is_prolog, struct error *err)
{
    int ends[2] = {-1, -1}, status = 0;
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    int cause = pid < 0 ? errno : 0;
    if (pid == 0) {
        pid = fork();
        if (pid == 0)
            run_hook(supervisor, is_prolog, ends[1]);
        _exit(pid < 0 ? errno : 0);
    }
    if (pid > 0 && waitpid(pid, &status, 0) == pid)
        cause = WEXITSTATUS(status);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fd_close(&ends[1]);
    if (cause) {
        fd_close(&ends[0]);
        return FAIL(err, "cannot start a process for the %s: %s", is_prolog ? "Prolog" : "Epilog", strerror(cause));
    }
    supervisor->hook = (struct hook){true, ends[0], clock_steady_ms()};
    return true;
}

void hook_listen(struct supervisor *supervisor)
{
    SCOPED(buf, said);
    fd_read_all(supervisor->hook.fd, sizeof(struct error), &said);
    fd_close(&supervisor->hook.fd);
    supervisor->hook.is_running = false;
    const char *failure =
        streq(buf_text(&said), SUCCESS)
            ? NULL
            : arena_strdup(&supervisor->arena, text_or(buf_text(&said), "the process that ran it was lost"));
    if (supervisor->preparing)
        job_prepared(supervisor, failure);
    else
        supervisor->epilog_failure = failure;
}

static void obey_line(struct env *env, const char *line)
{
    const char *exported = text_after(line, "export "), *unset = text_after(line, "unset "),
               *printed = text_after(line, "print ");
    const char *word = exported ? exported + strspn(exported, " \t") : unset ? unset + strspn(unset, " \t") : "";
    const char *name = arena_copy(&env->arena, word, strcspn(word, "= \t")), *equals = strchr(word, '=');
    if (exported && equals && *name)
        env_set(env, name, "%s", equals + 1);
    else if (unset)
        env_unset(env, name);
    else if (printed)
        dprintf(STDOUT_FILENO, "%s\n", printed + strspn(printed, " "));
}

static bool run_task_prolog(const struct supervisor *supervisor, const char *path, struct env *env, struct error *err)
{
    SCOPED(buf, output);
    SCOPED(words, lines);
    if (!*path)
        return true;
    env_set_text(env, "SLURM_SCRIPT_CONTEXT", "prolog_task");
    bool ok = program_run(&(struct program){"TaskProlog", path, .environment = env_array(env),
                                            supervisor->site->prolog_timeout_s, &output},
                          err);
    env_unset(env, "SLURM_SCRIPT_CONTEXT");
    text_split(&env->arena, buf_text(&output), "\r\n", &lines);
    VEC_EACH (line, &lines)
        obey_line(env, *line);
    return ok;
}

bool task_prologs_run(const struct supervisor *supervisor, const char *own, struct env *env, struct error *err)
{
    return run_task_prolog(supervisor, supervisor->site->task_prolog, env, err) &&
           run_task_prolog(supervisor, own, env, err);
}

_Noreturn void task_epilogs_run(const struct supervisor *supervisor, const char *own, struct env *env)
{
    const char *paths[] = {own, supervisor->site->task_epilog};
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC), log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    struct error err;
    dup2(null, STDERR_FILENO); /* which is the node's log, and not for a user's program to write in */
    env_set_text(env, "SLURM_SCRIPT_CONTEXT", "epilog_task");
    for (size_t i = 0; i < COUNT(paths); i++)
        if (!program_run(&(struct program){"TaskEpilog", paths[i], .environment = env_array(env),
                                           supervisor->site->epilog_timeout_s, .output_fd = null},
                         &err) &&
            i)
            dprintf(log, "job %u: %s\n", supervisor->job->id, err.text);
    _exit(0);
}
