#include "daemon/supervisor/job/site_hook.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/supervisor/job/pam_session.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/program.h"
#include "lib/launch/environment.h"
#include "lib/wire/socket.h"

/* The one packet that the hook's process sends. The descriptors that it says it has come with it, in this order. */
struct verdict {
    bool has_succeeded;
    bool has_namespace, has_session;
    struct session_limits limits;
    enum blame blame;
    char failure[sizeof(((struct error *)NULL)->text)];
};

struct site_hook {
    struct job_spawner *spawner;
    int socket; /* -1 once it has ended */
    struct verdict verdict;
};

bool site_hook_is_needed(const struct run *run, enum site_hook_kind kind)
{
    if (run->launch->job_namespace)
        return true;
    return kind == HOOK_PROLOG ? *run->site->prolog || run->launch->uses_pam : *run->site->epilog != '\0';
}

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

/* ---- In the hook's process ---- */

/* What the Prolog's process has made for the supervisor. */
struct preparations {
    int mount_namespace, session; /* or -1 */
    struct session_limits limits;
};

/* `made` may be NULL. False if the supervisor has gone. */
static bool send_success(const struct child *child, const struct preparations *made)
{
    struct verdict verdict = {.has_succeeded = true};
    int fds[MAX_PACKET_FDS];
    size_t count = 0;
    if (made && made->mount_namespace >= 0) {
        verdict.has_namespace = true;
        fds[count++] = made->mount_namespace;
    }
    if (made && made->session >= 0) {
        verdict.has_session = true;
        verdict.limits = made->limits;
        fds[count++] = made->session;
    }
    return socket_send_packet(child->process->kept_fds[0], &verdict, sizeof(verdict), fds, count);
}

static void send_failure(const struct child *child, enum blame blame, const struct error *err)
{
    struct verdict verdict = {.blame = blame};
    snprintf(verdict.failure, sizeof(verdict.failure), "%s", err->text);
    socket_send_packet(child->process->kept_fds[0], &verdict, sizeof(verdict), NULL, 0);
}

static void tell_failure(const struct child *child, UNUSED enum spawn_stage stage, const struct error *err)
{
    send_failure(child, BLAME_SCRIPT, err);
}

/* The first lock is held already. */
static bool run_program(struct child *child, const SiteProgram *site_program, struct error *err)
{
    struct program program = {
        .title = site_program->title,
        .paths = site_program->path,
        .environment = env_array(&child->env),
        .timeout_s = site_program->timeout_s,
        .output_fd = STDERR_FILENO,
        .locks = site_program->locks + 1,
        .lock_count = site_program->n_locks - 1,
    };
    return !*program.paths || program_run(&program, err);
}

static void remove_folders(const struct run *run)
{
    struct error err;
    if (!job_namespace_remove_folders(run, &err))
        log_line("job %u: %s", run->job->id, err.text);
}

/* The session comes before the namespace, which then has what a module has mounted. The descriptors are closed as the
 * process ends. */
static bool prepare(struct child *child, const SiteProgram *site_program, struct error *err)
{
    const struct run *run = child->job->run;
    struct preparations made;
    enum blame blame = BLAME_SCRIPT;
    bool ok = run_program(child, site_program, err) &&
              pam_session_open(run, &made.session, &made.limits, &blame, err) &&
              job_namespace_make(run, &child->env, &made.mount_namespace, &blame, err);
    if (!ok)
        send_failure(child, blame, err);
    if (!ok || !send_success(child, &made))
        remove_folders(run);
    return true;
}

/* Whoever lets go of the namespace last waits while the files of its /dev/shm are freed. That must not be the
 * supervisor, which stops writing when it has let go. */
static void let_go_last(const struct child *child)
{
    while (read(child->process->kept_fds[0], &(char){0}, 1) < 0 && errno == EINTR)
        continue;
    if (child->job->mount_namespace >= 0)
        close(child->job->mount_namespace);
}

static bool clear_away(struct child *child, const SiteProgram *site_program, struct error *err)
{
    const struct run *run = child->job->run;
    bool ok = job_namespace_run_epilog(run, &child->env, child->job->mount_namespace, err);
    let_go_last(child);
    bool are_gone = job_namespace_remove_folders(run, &(struct error){0});
    ok = run_program(child, site_program, err) && ok;
    if (!are_gone) /* the Epilog may have unmounted what an InitScript had mounted there */
        remove_folders(run);
    if (ok)
        send_success(child, NULL);
    return ok;
}

static bool run_hook(struct child *child, struct error *err)
{
    const struct run *run = child->job->run;
    const struct site_hook_terms *terms = child->process->context;
    SiteProgram site_program = site_hook_describe(run, terms, &child->env);
    env_reach_cluster(&child->env, run->node->state_dir, run->node->programs_dir);
    SCOPED_FD lock = file_lock(site_program.locks[0]);
    if (lock < 0)
        return FAIL(err, "%s cannot be run: cannot lock %s: %s", site_program.title, site_program.locks[0],
                    strerror(errno));
    return terms->kind == HOOK_PROLOG ? prepare(child, &site_program, err) : clear_away(child, &site_program, err);
}

/* ---- In the supervisor ---- */

/* Returns the socket to read, or -1 with errno set. */
static int spawn_hook(const struct job_spawner *spawner, const struct site_hook_terms *terms)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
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

struct site_hook *site_hook_start(struct job_spawner *spawner, const struct site_hook_terms *terms, struct error *err)
{
    int socket = spawn_hook(spawner, terms);
    if (socket < 0) {
        error_set(err, "cannot start a process for the %s: %s", title_of(terms->kind), strerror(errno));
        return NULL;
    }
    job_spawner_set_namespace(spawner, -1);
    shutdown(socket, SHUT_WR);
    struct site_hook *hook = xcalloc(1, sizeof(*hook));
    *hook = (struct site_hook){.spawner = spawner, .socket = socket};
    return hook;
}

void site_hook_free(struct site_hook *hook)
{
    if (!hook)
        return;
    fd_close(&hook->socket);
    free(hook);
}

static void on_verdict(void *context, UNUSED short events)
{
    struct site_hook *hook = context;
    struct verdict *verdict = &hook->verdict;
    int fds[MAX_PACKET_FDS];
    if (socket_receive_packet(hook->socket, verdict, sizeof(*verdict), fds, COUNT(fds)) != sizeof(*verdict))
        *verdict = (struct verdict){.failure = "the process that ran it was lost"};
    if (verdict->has_namespace)
        job_spawner_set_namespace(hook->spawner, fds[0]);
    if (verdict->has_session)
        job_spawner_set_session(hook->spawner, fds[verdict->has_namespace], &verdict->limits);
    fd_close(&hook->socket);
}

void site_hook_watch(struct site_hook *hook, struct poller *poller)
{
    poller_add(poller, hook->socket, POLLIN, on_verdict, hook);
}

bool site_hook_has_ended(const struct site_hook *hook)
{
    return hook->socket < 0;
}

const char *site_hook_failure(const struct site_hook *hook)
{
    return hook->verdict.has_succeeded ? NULL : hook->verdict.failure;
}

enum blame site_hook_blame(const struct site_hook *hook)
{
    return hook->verdict.blame;
}
