/* The site's programs on a node: Prolog and Epilog round the job, TaskProlog and TaskEpilog round each task. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/program.h"
#include "model/environment.h"
#include "supervisor/supervisor.h"

#define SUCCESS "+"

static _Noreturn void run_hook(struct supervisor *supervisor, bool is_prolog, int report)
{
    SCOPED(env, env);
    const Site *site = supervisor->site;
    Job job = *supervisor->job;
    struct error err;
    job.status = supervisor->status;
    setsid();
    supervisor_let_go(supervisor);
    environment_of_hook(&env, &job, supervisor->spec, supervisor->share, site->cluster,
                        is_prolog ? "prolog_slurmd" : "epilog_slurmd");
    env_reach_cluster(&env, supervisor->state, supervisor->programs);
    bool ok = program_run(&(struct program){is_prolog ? "Prolog" : "Epilog", is_prolog ? site->prolog : site->epilog,
                                            .environment = env_array(&env),
                                            is_prolog ? site->prolog_timeout_s : site->epilog_timeout_s,
                                            .output_fd = STDERR_FILENO},
                          &err);
    dprintf(report, "%s", ok ? SUCCESS : err.text);
    _exit(0);
}

/* Outside the supervisor's tree, so that no signal for the job reaches it, and a daemon that it starts is not taken
 * for part of the job. Nothing of the job runs just then. */
void hook_begin(struct supervisor *supervisor, bool is_prolog)
{
    int ends[2] = {-1, -1};
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0 && fork() == 0)
        run_hook(supervisor, is_prolog, ends[1]);
    if (pid == 0)
        _exit(0);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    fd_close(&ends[1]);
    supervisor->hook = (struct hook){true, ends[0], clock_steady_ms()};
    if (ends[0] < 0)
        hook_listen(supervisor);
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
