#include "daemon/agent/io_system.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "daemon/agent/aftercare.h"
#include "daemon/agent/forker.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/node/cpu_ledger.h"
#include "lib/node/private_folders.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { FIRST_RETRY_MS = 50, LONGEST_RETRY_MS = 2000 };
/* The next spare is forked once the last has had time to start its job. */
enum { REFILL_MS = 4 };

struct io_system {
    struct io_system_terms terms;
    struct arena arena;
    struct agent_io io;
    struct agent *agent;
    struct forker *forker;
    struct helpers *aftercare, *sweeper;
    struct link *trial; /* to the supervisor that is making one; or NULL */
    uint64_t retry_ms;
    uv_timer_t retry, refill;
};

static const char *job_file(struct arena *arena, const struct io_system *system, const Attempt *attempt,
                            const char *suffix)
{
    return state_job_file(arena, system->terms.node_dir, attempt->job_id, attempt->number, suffix);
}

static void io_tell_controller(void *context, const Message *message)
{
    const struct io_system *system = context;
    system->terms.tell_controller(system->terms.context, message);
}

static void io_want_probe(void *context)
{
    const struct io_system *system = context;
    system->terms.want_probe(system->terms.context);
}

/* ---- Supervisors ---- */

static void on_supervisor_message(void *job, Message *message)
{
    agent_job_receive(job, message);
}

static void on_supervisor_lost(void *job)
{
    agent_job_lose_supervisor(job);
}

static struct link *link_to_supervisor(const struct io_system *system, struct agent_job *job, int fd)
{
    static const struct link_handlers handlers = {.message = on_supervisor_message, .lost = on_supervisor_lost};
    return fd < 0 ? NULL : link_new(system->terms.loop, fd, &handlers, job);
}

static void *io_find_supervisor(void *system, struct agent_job *job)
{
    SCOPED(arena, arena);
    return link_to_supervisor(system, job, socket_connect(job_file(&arena, system, agent_job_attempt(job), "sock")));
}

static void on_refill(uv_timer_t *timer)
{
    const struct io_system *system = timer->data;
    forker_prepare(system->forker);
}

static void *io_start_supervisor(void *context, struct agent_job *job, const Message *launch)
{
    SCOPED(arena, arena);
    struct io_system *system = context;
    const Attempt *attempt = agent_job_attempt(job);
    int fd = forker_take(system->forker, job_file(&arena, system, attempt, "sock"));
    int cause = errno;
    struct link *link = link_to_supervisor(system, job, fd);
    if (link)
        link_send(link, launch);
    else
        log_line("cannot start a supervisor for job %u: %s", attempt->job_id, strerror(cause));
    uv_timer_start(&system->refill, on_refill, REFILL_MS, 0);
    errno = cause;
    return link;
}

static int io_start_failure(void *context)
{
    const struct io_system *system = context;
    int cause = forker_take_failure(system->forker);
    if (cause)
        log_line("cannot start a supervisor: %s", strerror(cause));
    return cause;
}

static void io_tell_supervisor(UNUSED void *context, void *supervisor, const Message *message)
{
    link_send(supervisor, message);
}

static void io_hang_up(UNUSED void *context, void *supervisor)
{
    link_close(supervisor);
}

/* ---- Their files ---- */

static void io_read_journal(void *system, const Attempt *attempt, struct reports *reports)
{
    SCOPED(arena, arena);
    SCOPED(channel, journal);
    file_read(job_file(&arena, system, attempt, "journal"), SIZE_MAX, &journal.in);
    for (const Message *message; (message = channel_take(&journal, &arena));)
        if (message->body_case == MESSAGE__BODY_REPORT)
            VEC_PUSH(reports, record_clone(message->report));
}

static void io_remove_files(void *system, const Attempt *attempt)
{
    SCOPED(arena, arena);
    unlink(job_file(&arena, system, attempt, "script"));
    unlink(job_file(&arena, system, attempt, "sock"));
    unlink(job_file(&arena, system, attempt, "journal"));
}

/* Each file is named JOB.ATTEMPT.SUFFIX. */
static void adopt_jobs(const struct io_system *system)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    dir_list(&arena, system->terms.node_dir, &names);
    VEC_EACH (name, &names) {
        const char *at = *name;
        uint64_t job_id, attempt;
        if (scan_number(&at, UINT32_MAX, &job_id) && scan_byte(&at, '.') && scan_number(&at, UINT32_MAX, &attempt))
            agent_adopt(system->agent, (uint32_t)job_id, (uint32_t)attempt);
    }
}

/* ---- Aftercare ---- */

static void on_retry(uv_timer_t *timer)
{
    const struct io_system *system = timer->data;
    agent_retry(system->agent);
}

/* Looking for survivors reads every process, so it slows down while they stay. */
static bool io_clear_session(void *context, const Report *ready)
{
    struct io_system *system = context;
    if (aftercare_kill(ready)) {
        cpu_ledger_settle(system->terms.node_dir);
        system->retry_ms = 0;
        return true;
    }
    system->retry_ms = MAX(FIRST_RETRY_MS, MIN(system->retry_ms * 5 / 4, LONGEST_RETRY_MS));
    uv_timer_start(&system->retry, on_retry, system->retry_ms, 0);
    return false;
}

static int64_t io_steady_ms(UNUSED void *context)
{
    return clock_steady_ms();
}

static bool io_describe_survivors(UNUSED void *context, const Report *ready, struct buf *cause)
{
    return aftercare_describe_survivors(ready, cause);
}

static void io_raise_alarm(void *context, const Stuck *stuck, const Aftercare *aftercare)
{
    struct io_system *system = context;
    aftercare_raise_alarm(system->aftercare, stuck, aftercare);
}

static void on_tidied(void *agent, const Message *request, const Message *answer)
{
    helper_log_failure(NULL, request, answer);
    agent_end_tidying(agent, request->tidy->attempt);
}

static void io_start_tidying(void *context, const Attempt *attempt, const Aftercare *aftercare)
{
    struct io_system *system = context;
    Tidy tidy = TIDY__INIT;
    tidy.node_dir = (char *)system->terms.node_dir;
    tidy.base_paths = aftercare->base_paths;
    tidy.n_base_paths = aftercare->n_base_paths;
    tidy.attempt = (Attempt *)attempt;
    aftercare_start_tidying(system->aftercare, &tidy, on_tidied, system->agent);
}

void io_system_sweep(struct io_system *system, const JobNamespace *space)
{
    SCOPED(arena, arena);
    SCOPED(words, base_paths);
    base_paths_list(&arena, space, system->terms.node_dir, &base_paths);
    if (!base_paths.count || helpers_count_calls(system->sweeper) > 1) /* one is waiting its turn already */
        return;
    Tidy tidy = TIDY__INIT;
    tidy.node_dir = (char *)system->terms.node_dir;
    RECORD_BORROW(&tidy, base_paths, &base_paths);
    aftercare_start_tidying(system->sweeper, &tidy, helper_log_failure, NULL);
}

static void on_epilog_done(void *agent, const Message *request, const Message *answer)
{
    bool has_failed = answer->body_case == MESSAGE__BODY_FAILURE;
    agent_end_epilog(agent, request->site_program->waiting, has_failed ? answer->failure->text : "");
}

static void io_start_epilog(void *context, const Attempt *attempt, const Aftercare *aftercare)
{
    struct io_system *system = context;
    aftercare_start_epilog(system->aftercare, attempt, aftercare, on_epilog_done, system->agent);
}

/* ---- Trials ---- */

static void on_trial_message(void *system, Message *message)
{
    if (message->body_case == MESSAGE__BODY_TRIAL_PASSED)
        io_tell_controller(system, message);
}

static void on_trial_over(void *context)
{
    struct io_system *system = context;
    system->trial = NULL;
}

/* It takes the path of a launch, so that it needs a socket and a process as a job does. */
void io_system_start_trial(struct io_system *system, const Message *trial)
{
    static const struct link_handlers handlers = {.message = on_trial_message, .lost = on_trial_over};
    if (system->trial)
        return;
    SCOPED(arena, arena);
    const char *path = path_join(&arena, system->terms.node_dir, ".trial.sock");
    forker_take_failure(system->forker); /* of the last trial, so that no job takes it for its own */
    int fd = forker_take(system->forker, path);
    unlink(path);
    if (fd < 0)
        return;
    system->trial = link_new(system->terms.loop, fd, &handlers, system);
    link_send(system->trial, trial);
}

/* ---- The whole ---- */

struct io_system *io_system_new(const struct io_system_terms *terms)
{
    struct io_system *system = xcalloc(1, sizeof(*system));
    system->terms = *terms;
    system->forker = forker_new(terms->state_dir, terms->node, terms->node_dir);
    system->aftercare = helpers_new(terms->loop, terms->state_dir, SIZE_MAX, HELPER_FOR_ONE_CALL);
    system->sweeper = helpers_new(terms->loop, terms->state_dir, 1, HELPER_FOR_ONE_CALL);
    uv_timer_init(terms->loop, &system->retry);
    uv_timer_init(terms->loop, &system->refill);
    system->retry.data = system;
    system->refill.data = system;
    system->io = (struct agent_io){
        .context = system,
        .node = terms->node,
        .boot_id = machine_boot_id(&system->arena),
        .origin = machine_origin(&system->arena, terms->state_dir),
        .agent_id = arena_printf(&system->arena, "%d.%" PRId64, (int)getpid(), clock_wall_ms()),
        .tell_controller = io_tell_controller,
        .want_probe = io_want_probe,
        .start_supervisor = io_start_supervisor,
        .find_supervisor = io_find_supervisor,
        .tell_supervisor = io_tell_supervisor,
        .hang_up = io_hang_up,
        .start_failure = io_start_failure,
        .read_journal = io_read_journal,
        .remove_files = io_remove_files,
        .clear_session = io_clear_session,
        .steady_ms = io_steady_ms,
        .describe_survivors = io_describe_survivors,
        .raise_alarm = io_raise_alarm,
        .start_tidying = io_start_tidying,
        .start_epilog = io_start_epilog,
    };
    system->agent = agent_new(&system->io);
    adopt_jobs(system);
    cpu_ledger_settle(terms->node_dir);
    return system;
}

void io_system_hang_up(struct io_system *system)
{
    agent_free(system->agent);
    helpers_free(system->aftercare);
    helpers_free(system->sweeper);
    link_close(system->trial);
}

void io_system_free(struct io_system *system)
{
    forker_free(system->forker);
    arena_done(&system->arena);
    free(system);
}

struct agent *io_system_agent(const struct io_system *system)
{
    return system->agent;
}
