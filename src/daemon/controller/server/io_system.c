#include "daemon/controller/server/io_system.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "daemon/controller/server/completion_log.h"
#include "daemon/controller/server/config_files.h"
#include "daemon/controller/server/name_threads.h"
#include "daemon/controller/server/nss.h"
#include "daemon/controller/server/relay_server.h"
#include "daemon/controller/server/site_program_pools.h"
#include "daemon/controller/server/worker.h"
#include "lib/base/dates.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/textfile.h"
#include "lib/hooks/client_hooks.h"
#include "lib/net/broker_watch.h"
#include "lib/net/listener.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { MAX_LUA_HELPERS = 4, LARGEST_SCRIPT = 16 << 20 };
/* Commands are let in by the crowd, so that none is long behind another user's flood. */
enum { ACCEPT_BATCH = 64 };

struct commit {
    uv_work_t work;
    const struct batch *batch; /* NULL unless a commit is under way */
    bool is_stored;
    struct error err;
};

struct io_system {
    struct io_system_setup setup;
    struct controller_io io;
    struct controller *controller; /* NULL if it could not be made */
    struct store *store;
    struct commit commit;
    struct worker *reader;
    const struct read_trip *trip; /* that it has */
    bool is_stopping;

    struct listener *socket; /* NULL where the relay has controller.sock */
    struct callers *callers;
    struct relay_server *relays;

    struct helpers *lua_helpers, *completion_writer;
    struct site_program_pools *site_programs;
    struct completion_log *completion_log;
    struct name_threads *name_threads;
    struct name_answer owner;
    struct broker_watch *broker_watch; /* NULL until there is a broker */
};

static bool is_store_shared(const struct io_system *system)
{
    return *election_store_url(system->setup.election) != '\0';
}

static bool make_controller(struct io_system *system, struct cluster *cluster, struct error *err)
{
    system->controller = NULL;
    system->controller = controller_new(&system->io, system->store, cluster, err);
    callers_attach(system->callers, system->controller);
    relay_server_attach(system->relays, system->controller);
    return system->controller != NULL;
}

static void stop_listening(struct io_system *system)
{
    SCOPED(arena, arena);
    if (system->socket)
        unlink(state_controller_socket(&arena, system->setup.options->state));
    listener_close(system->socket);
    system->socket = NULL;
    relay_server_shut(system->relays);
}

/* ---- Reads ---- */

static void read_on_thread(void *context)
{
    const struct io_system *system = context;
    read_trip_run(system->trip, system->store);
}

static void after_read(void *context)
{
    const struct io_system *system = context;
    controller_read_done(system->controller);
}

static void io_read(void *context, const struct read_trip *trip)
{
    struct io_system *system = context;
    system->trip = trip;
    worker_start(system->reader, read_on_thread, after_read, system);
}

/* ---- Commits ---- */

static void commit_on_thread(uv_work_t *work)
{
    struct io_system *system = work->data;
    system->commit.is_stored = store_commit(system->store, system->commit.batch, &system->commit.err);
}

static void reload(struct io_system *system, const struct error *cause)
{
    struct error err;
    relay_server_drop_all(system->relays);
    callers_drop_all(system->callers);
    name_threads_drop_waiting(system->name_threads);
    worker_abandon(system->reader);
    if (make_controller(system, controller_free(system->controller), &err)) {
        controller_rest(system->controller, cause);
        return;
    }
    log_line("%s", err.text);
    stop_listening(system);
    system->setup.broken(system->setup.context);
}

static void after_commit(uv_work_t *work, UNUSED int status)
{
    struct io_system *system = work->data;
    system->commit.batch = NULL;
    election_check(system->setup.election);
    if (system->commit.is_stored) {
        controller_committed(system->controller);
        return;
    }
    log_line("cannot store a change: %s", system->commit.err.text);
    controller_commit_failed(system->controller, &system->commit.err);
    if (!system->is_stopping)
        reload(system, &system->commit.err);
}

static void io_commit(void *context, const struct batch *batch)
{
    struct io_system *system = context;
    system->commit.batch = batch;
    system->commit.work.data = system;
    uv_queue_work(system->setup.loop, &system->commit.work, commit_on_thread, after_commit);
}

/* ---- Callers and relays ---- */

static void io_send(UNUSED void *context, void *connection, struct buf *frames)
{
    struct endpoint *endpoint = connection;
    endpoint->send(endpoint, frames);
}

static void io_answer_history(UNUSED void *context, void *connection, const Message *question, const char *cluster)
{
    caller_answer_history(connection, question, cluster);
}

static void io_run_job_submit(UNUSED void *context, void *connection, const JobSubmitCall *request)
{
    caller_run_job_submit(connection, request);
}

/* Does nothing unless a broker has been started since the last call. */
static void adopt_broker(struct io_system *system)
{
    int line = run_as_broker(system->setup.run_as);
    if (line < 0 || system->broker_watch)
        return;
    system->broker_watch = broker_watch_new(system->setup.loop, line, system->setup.broken, system->setup.context);
    helpers_use_broker(system->lua_helpers, line);
    site_program_pools_use_broker(system->site_programs, line);
    helpers_use_broker(system->completion_writer, line);
}

static bool give_up_root(struct io_system *system, const Network *network, struct error *err)
{
    if (!run_as_start_broker(system->setup.run_as, err))
        return false;
    adopt_broker(system);
    return run_as_prepare_for_network(system->setup.run_as, election_store_url(system->setup.election), network, err);
}

static bool io_open_network(void *context, const Network *network, uid_t reserved_id, struct arena *arena,
                            struct words *addresses, struct error *err)
{
    struct io_system *system = context;
    run_as_choose_id(system->setup.run_as, reserved_id);
    if (network->port && !give_up_root(system, network, err))
        return false;
    return relay_server_open(system->relays, network, arena, addresses, err);
}

/* ---- The site's programs and files ---- */

static void on_site_program_done(void *context, const Message *request, const Message *answer)
{
    struct io_system *system = context;
    const char *failure = answer->body_case == MESSAGE__BODY_FAILURE ? answer->failure->text : NULL;
    if (failure)
        log_line("%s", failure);
    if (request->site_program->waiting && system->controller)
        controller_site_program_done(system->controller, request->site_program->waiting, failure);
}

static void io_run_site_program(void *context, enum site_program_kind kind, const SiteProgram *site_program)
{
    struct io_system *system = context;
    election_check(system->setup.election);
    site_program_pools_run(system->site_programs, kind, site_program);
}

static void io_log_completions(void *context, const char *path, struct buf *lines)
{
    struct io_system *system = context;
    completion_log_add(system->completion_log, path, lines);
}

/* Where the store is shared, that is the relay's to do. */
static void io_publish_hooks(void *context, const ClientHooks *hooks)
{
    const struct io_system *system = context;
    if (!is_store_shared(system))
        client_hooks_publish(system->setup.options->state, hooks);
}

static struct cluster *io_load_config(void *context, struct problems *problems, const Network *network,
                                      const struct cluster *earlier)
{
    const struct io_system *system = context;
    log_reopen(); /* as `scontrol reconfigure` does in Slurm */
    return config_files_load(system->setup.options, problems, network, earlier);
}

static bool io_read_text(UNUSED void *context, const char *path, struct buf *text)
{
    return textfile_read(path, LARGEST_SCRIPT, text);
}

/* ---- The machine ---- */

static void on_name(void *context, const struct name_question *question, const struct name_answer *answer)
{
    struct io_system *system = context;
    if (system->controller)
        controller_name_found(system->controller, question, answer);
}

static void io_look_up(void *context, const struct name_question *question)
{
    struct io_system *system = context;
    name_threads_ask(system->name_threads, question);
}

static const char *find_owner_name(struct io_system *system, uid_t owner)
{
    name_service_ask(&nss_name_service, NULL, &(struct name_question){NAME_OF_USER, .uid = owner}, &system->owner);
    if (system->owner.outcome != LOOKUP_FOUND)
        buf_number(&system->owner.name, owner);
    return buf_text(&system->owner.name);
}

static int64_t io_steady_us(UNUSED void *context)
{
    return clock_steady_us();
}

static int64_t io_cpu_us(UNUSED void *context)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

static int64_t io_now_ms(UNUSED void *context)
{
    return clock_wall_ms();
}

static void io_read_load(UNUSED void *context, NodeInfo *info)
{
    info->load_case = NODE_INFO__LOAD_LOAD_HUNDREDTHS;
    machine_read_load(&info->load_hundredths, &info->free_mem_mb);
}

/* ---- Starting and stopping ---- */

static void fill_io(struct io_system *system)
{
    system->io = (struct controller_io){
        .context = system,
        .uid = run_as_owner(system->setup.run_as),
        .account = run_as_hooks_user(system->setup.run_as),
        .origin = system->setup.options->origin,
        .epoch = store_epoch(system->store),
        .names = &nss_name_service,
        .look_up = io_look_up,
        .owner_name = find_owner_name(system, run_as_owner(system->setup.run_as)),
        .checks_rules = getenv("BERTH_CHECK_RULES") != NULL,
        .commit = io_commit,
        .read = io_read,
        .send = io_send,
        .answer_history = io_answer_history,
        .run_job_submit = io_run_job_submit,
        .open_network = io_open_network,
        .run_site_program = io_run_site_program,
        .log_completions = io_log_completions,
        .publish_hooks = io_publish_hooks,
        .load_config = io_load_config,
        .read_text = io_read_text,
        .steady_us = io_steady_us,
        .cpu_us = io_cpu_us,
        .now_ms = io_now_ms,
        .read_load = io_read_load,
    };
}

struct io_system *io_system_new(const struct io_system_setup *setup)
{
    uv_loop_t *loop = setup->loop;
    const char *state = setup->options->state;
    struct io_system *system = xcalloc(1, sizeof(*system));
    system->setup = *setup;
    system->store = election_store(setup->election);
    system->reader = worker_new(loop);
    fill_io(system);
    system->lua_helpers = helpers_new(loop, state, MAX_LUA_HELPERS, HELPER_REUSED);
    system->site_programs = site_program_pools_new(loop, state, on_site_program_done, system);
    system->completion_writer = helpers_new(loop, state, 1, HELPER_REUSED);
    system->completion_log = completion_log_new(loop, system->completion_writer);
    system->name_threads = name_threads_new(loop, &nss_name_service, on_name, system);
    system->callers = callers_new(loop, setup->election, system->io.uid, system->lua_helpers);
    system->relays = relay_server_new(&(struct relay_server_setup){
        .loop = loop,
        .state = state,
        .election = setup->election,
        .run_as = setup->run_as,
        .callers = system->callers,
    });
    adopt_broker(system);
    return system;
}

static void take_caller(void *callers, int fd)
{
    callers_take_socket(callers, fd);
}

static bool open_socket(struct io_system *system, struct error *err)
{
    SCOPED(arena, arena);
    const char *path = state_controller_socket(&arena, system->setup.options->state);
    int fd = socket_listen(path);
    if (fd < 0)
        return FAIL(err, "cannot listen on %s: %s", path, strerror(errno));
    system->socket = listener_new(system->setup.loop, fd, ACCEPT_BATCH, take_caller, system->callers);
    return true;
}

/* The socket comes first, since loading may give up root. The kernel names to a caller whoever began to listen, and
 * programs of release 0.1.0 know no reserved id. */
bool io_system_start(struct io_system *system, struct cluster *cluster, struct error *err)
{
    if (!is_store_shared(system) && !open_socket(system, err)) {
        cluster_free(cluster);
        return false;
    }
    if (!make_controller(system, cluster, err))
        return false;
    if (!is_store_shared(system) && !relay_server_is_open(system->relays))
        membership_remove(system->setup.options->state);
    return true;
}

int64_t io_system_settle(struct io_system *system)
{
    callers_advance(system->callers);
    int64_t due_ms = controller_settle(system->controller);
    callers_advance(system->callers); /* for a question that was parked until now */
    return due_ms;
}

/* A commit that is under way may release more lines for the completion log, so it is waited for first. */
void io_system_stop(struct io_system *system)
{
    stop_listening(system);
    relay_server_drop_all(system->relays);
    callers_drop_all(system->callers);
    broker_watch_free(system->broker_watch);
    name_threads_free(system->name_threads);
    system->is_stopping = true;
    while (system->commit.batch)
        uv_run(system->setup.loop, UV_RUN_ONCE);
    worker_free(system->reader);
    completion_log_free(system->completion_log);
    helpers_free(system->completion_writer);
    site_program_pools_free(system->site_programs);
    relay_server_free(system->relays);
    callers_stop(system->callers);
    helpers_free(system->lua_helpers);
}

void io_system_free(struct io_system *system)
{
    if (!system)
        return;
    callers_free(system->callers);
    if (system->controller)
        cluster_free(controller_free(system->controller));
    name_answer_done(&system->owner);
    free(system);
}
