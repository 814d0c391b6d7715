#include "daemon/supervisor/job/site_hook.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/program.h"
#include "lib/launch/environment.h"

/* What the process that runs the hook writes to its pipe, in one piece. */
struct verdict {
    bool has_succeeded;
    char failure[sizeof(((struct error *)NULL)->text)];
};

struct site_hook {
    int pipe; /* -1 once it has ended */
    struct verdict verdict;
};

static char *title_of(enum site_hook_kind kind)
{
    return kind == HOOK_PROLOG ? "Prolog" : "Epilog";
}

SiteProgram site_hook_describe(const struct run *run, const struct site_hook_terms *terms, struct env *env)
{
    const Site *site = run->site;
    bool is_prolog = terms->kind == HOOK_PROLOG;
    Job job = *run->job;
    job.status = terms->status;
    job.end_time = terms->end_time;
    environment_of_hook(env, &job, run->spec, run->node_alloc, site->cluster,
                        is_prolog ? "prolog_slurmd" : "epilog_slurmd");

    SiteProgram site_program = SITE_PROGRAM__INIT;
    site_program.title = title_of(terms->kind);
    site_program.path = is_prolog ? site->prolog : site->epilog;
    site_program.timeout_s = is_prolog ? site->prolog_timeout_s : site->epilog_timeout_s;
    RECORD_BORROW(&site_program, environment, &env->entries);
    site_program.locks = ARENA_NEW(&env->arena, char *, 2);
    site_program.locks[site_program.n_locks++] = (char *)run_file(&env->arena, run, "journal");
    if (run->launch->serial_hooks)
        site_program.locks[site_program.n_locks++] = path_join(&env->arena, run->node->dir, "hooks.lock");
    return site_program;
}

static bool run_hook(struct child *child, struct error *err)
{
    const struct run *run = child->job->run;
    SiteProgram site_program = site_hook_describe(run, child->process->context, &child->env);
    env_reach_cluster(&child->env, run->node->state_dir, run->node->programs_dir);
    struct program program = {
        .title = site_program.title,
        .paths = site_program.path,
        .environment = env_array(&child->env),
        .timeout_s = site_program.timeout_s,
        .output_fd = STDERR_FILENO,
        .locks = site_program.locks,
        .lock_count = site_program.n_locks,
    };
    if (!program_run(&program, err))
        return false;
    fd_write_all(child->process->kept_fds[0], &(struct verdict){.has_succeeded = true}, sizeof(struct verdict));
    return true;
}

static void tell_failure(const struct child *child, UNUSED enum spawn_stage stage, const struct error *err)
{
    struct verdict verdict = {.has_succeeded = false};
    snprintf(verdict.failure, sizeof(verdict.failure), "%s", err->text);
    fd_write_all(child->process->kept_fds[0], &verdict, sizeof(verdict));
}

/* Returns the pipe to read, or -1 with errno set. */
static int spawn_hook(const struct job_spawner *spawner, const struct site_hook_terms *terms)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    struct job_process process = {
        .kind = PROCESS_SITE_HOOK,
        .grouping = GROUPING_OWN_SESSION,
        .kept_fds = {ends[1]},
        .stages[STAGE_EXEC] = run_hook,
        .tell_failure = tell_failure,
        .context = terms,
    };
    if (job_spawn(spawner, &process) < 0)
        fd_close(&ends[0]);
    fd_close(&ends[1]);
    return ends[0];
}

struct site_hook *site_hook_start(const struct job_spawner *spawner, const struct site_hook_terms *terms,
                                  struct error *err)
{
    int pipe = spawn_hook(spawner, terms);
    if (pipe < 0) {
        error_set(err, "cannot start a process for the %s: %s", title_of(terms->kind), strerror(errno));
        return NULL;
    }
    struct site_hook *hook = xcalloc(1, sizeof(*hook));
    hook->pipe = pipe;
    return hook;
}

void site_hook_free(struct site_hook *hook)
{
    if (!hook)
        return;
    fd_close(&hook->pipe);
    free(hook);
}

static void on_verdict(void *context, UNUSED short events)
{
    struct site_hook *hook = context;
    if (read(hook->pipe, &hook->verdict, sizeof(hook->verdict)) != sizeof(hook->verdict))
        hook->verdict = (struct verdict){.failure = "the process that ran it was lost"};
    fd_close(&hook->pipe);
}

void site_hook_watch(struct site_hook *hook, struct poller *poller)
{
    poller_add(poller, hook->pipe, POLLIN, on_verdict, hook);
}

bool site_hook_has_ended(const struct site_hook *hook)
{
    return hook->pipe < 0;
}

const char *site_hook_failure(const struct site_hook *hook)
{
    return hook->verdict.has_succeeded ? NULL : hook->verdict.failure;
}
