#include "daemon/supervisor/spawn/plugins/task_hooks.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/program.h"

static const char *first_word(struct arena *arena, const char *text)
{
    text += strspn(text, " \t");
    return arena_copy(arena, text, strcspn(text, "= \t"));
}

static void obey_line(struct env *env, const char *line)
{
    const char *rest;
    if ((rest = text_after(line, "export "))) {
        const char *name = first_word(&env->arena, rest);
        const char *equals = strchr(rest, '=');
        if (*name && equals)
            env_set(env, name, "%s", equals + 1);
    } else if ((rest = text_after(line, "unset "))) {
        env_unset(env, first_word(&env->arena, rest));
    } else if ((rest = text_after(line, "print "))) {
        dprintf(STDOUT_FILENO, "%s\n", rest + strspn(rest, " "));
    }
}

static bool run_task_prolog(struct child *child, const char *path, struct error *err)
{
    if (!*path)
        return true;
    SCOPED(buf, output);
    struct env *env = &child->env;
    env_set_text(env, "SLURM_SCRIPT_CONTEXT", "prolog_task");
    struct program program = {
        .title = "TaskProlog",
        .paths = path,
        .environment = env_array(env),
        .timeout_s = child->job->run->site->prolog_timeout_s,
        .output = &output,
    };
    bool ok = program_run(&program, err);
    env_unset(env, "SLURM_SCRIPT_CONTEXT");

    SCOPED(words, lines);
    text_split(&env->arena, buf_text(&output), "\r\n", &lines);
    VEC_EACH (line, &lines)
        obey_line(env, *line);
    return ok;
}

static bool run_task_prologs(struct child *child, struct error *err)
{
    return run_task_prolog(child, child->job->run->site->task_prolog, err) &&
           run_task_prolog(child, text_or(child->process->task_prolog, ""), err);
}

const struct spawn_plugin task_prolog_plugin = {
    .kinds = PROCESS_COMMANDS,
    .stages[STAGE_TASK_INIT] = run_task_prologs,
};

void task_epilogs_run(struct child *child, const char *own)
{
    const struct run *run = child->job->run;
    SCOPED_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    SCOPED_FD log = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(null, STDERR_FILENO); /* the node's log is not for a user's program to write in */
    env_set_text(&child->env, "SLURM_SCRIPT_CONTEXT", "epilog_task");

    struct error err;
    struct program program = {
        .title = "TaskEpilog",
        .paths = own,
        .environment = env_array(&child->env),
        .timeout_s = run->site->epilog_timeout_s,
        .output_fd = null,
    };
    program_run(&program, &err);
    program.paths = run->site->task_epilog;
    if (!program_run(&program, &err))
        dprintf(log, "job %u: %s\n", run->job->id, err.text);
}
