#include "controller/server.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/dates.h"
#include "base/files.h"
#include "base/log.h"
#include "conf/conf.h"
#include "controller/controller.h"
#include "controller/directory.h"
#include "hw/wiring_file.h"
#include "net/helpers.h"
#include "net/link.h"
#include "proto/socket.h"

/* The wall clock can be set, and the loop's timers do not follow it. */
enum { LONGEST_SLEEP_MS = 60000 };
enum { MOST_VETTERS = 4, MOST_ERRANDS = 32 };

struct connection {
    struct server *server;
    struct link *link;
    struct peer *peer;
    size_t index;
    Message *query; /* waiting for its turn */
    struct helper_call *vetting;
};

struct history_read {
    uv_work_t work;
    bool busy;
    struct connection *connection; /* NULL if it has gone */
    Message *query;
    char *cluster;
    struct buf frames;
};

struct server {
    struct server_options options;
    struct controller_io io;
    struct controller *controller;
    struct directory directory;
    VEC(struct connection *) connections;
    int listener, spare_fd;
    bool stopping, broken;

    uv_loop_t loop;
    uv_poll_t incoming;
    uv_prepare_t before_sleep;
    uv_timer_t alarm;
    uv_signal_t terminate, interrupt;

    uv_work_t commit;
    const struct batch *batch;
    bool committed;
    struct error commit_error;

    struct history_read history;
    VEC(struct connection *) history_queue;
    char *cluster_name;
    struct helpers vetters, errands;
};

static void drop(void *owner)
{
    struct connection *connection = owner;
    struct server *server = connection->server;
    controller_drop(server->controller, connection->peer);
    link_close(connection->link);
    server->connections.items[server->connections.count - 1]->index = connection->index;
    VEC_SWAP_OUT(&server->connections, connection->index);
    if (server->history.connection == connection)
        server->history.connection = NULL;
    VEC_DROP(&server->history_queue, connection);
    helper_call_abandon(connection->vetting);
    record_free(connection->query);
    free(connection);
}

static void drop_all(struct server *server)
{
    while (server->connections.count)
        drop(server->connections.items[server->connections.count - 1]);
}

static void receive(void *owner, Message *message)
{
    struct connection *connection = owner;
    /* An agent tries again by itself. */
    if (message->body_case == MESSAGE__BODY_ENROL && controller_is_resting(connection->server->controller))
        drop(connection);
    else
        controller_receive(connection->server->controller, connection->peer, message);
}

static void add_connection(struct server *server, int fd, const struct ucred *caller)
{
    static const struct link_handlers handlers = {receive, drop};
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->server = server;
    connection->index = server->connections.count;
    connection->link = link_new(&server->loop, fd, &handlers, connection);
    connection->peer = controller_accept(server->controller, connection, caller->uid, caller->gid);
    VEC_PUSH(&server->connections, connection);
}

static void on_incoming(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct server *server = poll->data;
    struct ucred caller;
    int fd = socket_accept(server->listener);
    if (fd >= 0 && socket_peer(fd, &caller)) {
        add_connection(server, fd, &caller);
    } else if (fd >= 0) {
        close(fd);
    } else if (errno == EMFILE || errno == ENFILE) {
        /* Turn the caller away, or the loop would spin on it. */
        fd_close(&server->spare_fd);
        fd = socket_accept(server->listener);
        fd_close(&fd);
        server->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

static void run_commit(uv_work_t *work)
{
    struct server *server = work->data;
    server->committed = store_commit(server->io.store, server->batch, &server->commit_error);
}

static void after_commit(uv_work_t *work, UNUSED int status)
{
    struct server *server = work->data;
    struct error err;
    if (server->committed) {
        controller_committed(server->controller);
        return;
    }
    log_line("cannot store a change: %s", server->commit_error.text);
    controller_commit_failed(server->controller, &server->commit_error);
    drop_all(server);
    server->controller = controller_new(&server->io, controller_free(server->controller), &err);
    if (server->controller) {
        controller_rest(server->controller, &server->commit_error);
    } else {
        log_line("%s", err.text);
        server->broken = server->stopping = true;
        uv_poll_stop(&server->incoming);
        uv_stop(&server->loop);
    }
}

static void io_commit(void *context, const struct batch *batch)
{
    struct server *server = context;
    server->batch = batch;
    uv_queue_work(&server->loop, &server->commit, run_commit, after_commit);
}

static void run_history(uv_work_t *work)
{
    struct server *server = work->data;
    struct history_read *read = &server->history;
    int64_t now = clock_wall_ms() / 1000;
    if (read->query->body_case == MESSAGE__BODY_LIST_USAGE)
        store_answer_usage(server->io.store, read->query->list_usage, now, &read->frames);
    else
        store_answer_history(server->io.store, read->query->list_history, read->cluster, now, &read->frames);
}

static void next_history(struct server *server);

static void after_history(uv_work_t *work, UNUSED int status)
{
    struct server *server = work->data;
    struct history_read *read = &server->history;
    if (read->connection)
        link_send_frames(read->connection->link, &read->frames);
    buf_done(&read->frames);
    record_free(read->query);
    free(read->cluster);
    read->busy = false;
    next_history(server);
}

/* One at a time, which leaves the pool's other thread for commits. */
static void next_history(struct server *server)
{
    if (server->history.busy || !server->history_queue.count)
        return;
    struct connection *connection = server->history_queue.items[0];
    server->history_queue.count--;
    memmove(server->history_queue.items, server->history_queue.items + 1,
            server->history_queue.count * sizeof(struct connection *));
    server->history =
        (struct history_read){{.data = server}, true, connection, connection->query, xstrdup(server->cluster_name)};
    connection->query = NULL;
    uv_queue_work(&server->loop, &server->history.work, run_history, after_history);
}

static void io_answer_history(void *context, void *asker, const Message *query, const char *cluster)
{
    struct server *server = context;
    struct connection *connection = asker;
    if (connection->query)
        return;
    free(server->cluster_name);
    server->cluster_name = xstrdup(cluster);
    connection->query = record_clone(query);
    VEC_PUSH(&server->history_queue, connection);
    next_history(server);
}

static void on_vetted(void *context, UNUSED const Message *request, const Message *answer)
{
    struct connection *connection = context;
    connection->vetting = NULL;
    controller_vetted(connection->server->controller, connection->peer, answer);
}

static void io_vet(void *context, void *asker, const Vet *request)
{
    struct connection *connection = asker;
    connection->vetting =
        helpers_ask(&((struct server *)context)->vetters, MESSAGE(VET, vet, (Vet *)request),
                    &(struct helper_terms){"job_submit.lua", request->timeout_s, on_vetted, connection});
}

static void on_errand_done(void *context, const Message *request, const Message *answer)
{
    struct server *server = context;
    const char *failure = answer->body_case == MESSAGE__BODY_FAILURE ? answer->failure->text : NULL;
    if (failure)
        log_line("%s", failure);
    if (request->errand->waiting && server->controller)
        controller_errand_done(server->controller, request->errand->waiting, failure);
}

static void io_run_errand(void *context, const Errand *errand)
{
    helpers_run_errand(&((struct server *)context)->errands, errand, on_errand_done, context);
}

static void io_publish_hooks(void *context, const ClientHooks *hooks)
{
    SCOPED(arena, arena);
    SCOPED(buf, packed);
    const char *path = state_client_hooks_file(&arena, ((struct server *)context)->options.state);
    record_pack(&packed, hooks);
    if (!*hooks->cli_filter && !*hooks->srun_prolog && !*hooks->srun_epilog)
        unlink(path);
    else if (!file_replace_bytes(path, packed.data, packed.size, 0644))
        log_line("cannot write %s: %s", path, strerror(errno));
}

static int64_t io_steady_us(UNUSED void *context)
{
    return clock_steady_us();
}

static int64_t io_now_ms(UNUSED void *context)
{
    return clock_wall_ms();
}

static void io_send(UNUSED void *context, void *connection, struct buf *frames)
{
    link_send_frames(((struct connection *)connection)->link, frames);
}

static struct cluster *io_load_config(void *context, struct problems *problems)
{
    const struct server *server = context;
    return conf_load(&(struct conf_source){server->options.conf, server->options.emulate, wiring_file_read}, problems);
}

static const char *io_user_name(void *context, uid_t uid)
{
    return directory_user(&((struct server *)context)->directory, uid);
}

static const char *io_group_name(void *context, gid_t gid)
{
    return directory_group(&((struct server *)context)->directory, gid);
}

static bool io_is_in_group(void *context, uid_t uid, gid_t gid, const char *group)
{
    return directory_is_member(&((struct server *)context)->directory, uid, gid, group);
}

static bool io_user_exists(UNUSED void *context, const char *name)
{
    return getpwnam(name) || parse_u32(name, &(uint32_t){0});
}

static void io_read_load(UNUSED void *context, NodeInfo *info)
{
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return;
    info->load_case = NODE_INFO__LOAD_LOAD_HUNDREDTHS;
    info->load_hundredths = (uint32_t)(machine.loads[0] * 100 >> SI_LOAD_SHIFT);
    info->free_mem_mb = (uint64_t)machine.freeram * machine.mem_unit >> 20;
}

static void on_alarm(UNUSED uv_timer_t *timer)
{
}

static void on_before_sleep(uv_prepare_t *prepare)
{
    struct server *server = prepare->data;
    int64_t due = server->stopping ? NEVER : controller_settle(server->controller);
    if (due == NEVER)
        uv_timer_stop(&server->alarm);
    else
        uv_timer_start(&server->alarm, on_alarm, (uint64_t)MAX(1, MIN(due - clock_wall_ms(), LONGEST_SLEEP_MS)), 0);
}

static void on_signal(uv_signal_t *signal, UNUSED int number)
{
    struct server *server = signal->data;
    server->stopping = true;
    uv_stop(&server->loop);
}

static bool load(struct server *server, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(problems, problems);
    SCOPED(buf, report);
    struct cluster *cluster = io_load_config(server, &problems);
    problems_format(&report, &problems);
    fd_write_all(STDOUT_FILENO, report.data, report.size);
    if (!cluster)
        return FAIL(err, "the config has %zu error%s", problems.errors, problems.errors == 1 ? "" : "s");
    server->io.store = store_open(path_join(&arena, server->options.state, "berth.db"), err);
    if (!server->io.store) {
        cluster_free(cluster);
        return false;
    }
    server->controller = controller_new(&server->io, cluster, err);
    if (!server->controller)
        return false;
    const char *path = state_controller_socket(&arena, server->options.state);
    server->listener = socket_listen(path);
    return server->listener >= 0 || FAIL(err, "cannot listen on %s: %s", path, strerror(errno));
}

static void server_free(struct server *server)
{
    if (server->controller)
        cluster_free(controller_free(server->controller));
    store_close(server->io.store);
    directory_done(&server->directory);
    fd_close(&server->listener);
    fd_close(&server->spare_fd);
    VEC_FREE(&server->connections);
    VEC_FREE(&server->history_queue);
    free(server->cluster_name);
    free(server);
}

struct server *server_start(const struct server_options *options, struct error *err)
{
    struct server *server = xcalloc(1, sizeof(*server));
    server->options = *options;
    server->listener = -1;
    server->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    server->io = (struct controller_io){server,         geteuid(),         NULL,           io_now_ms,    io_send,
                                        io_commit,      io_answer_history, io_load_config, io_user_name, io_group_name,
                                        io_is_in_group, io_user_exists,    io_read_load,   io_steady_us, io_vet,
                                        io_run_errand,  io_publish_hooks};
    server->vetters = (struct helpers){&server->loop, options->state, MOST_VETTERS, true};
    server->errands = (struct helpers){&server->loop, options->state, MOST_ERRANDS};
    if (load(server, err))
        return server;
    server_free(server);
    return NULL;
}

bool server_run(struct server *server)
{
    SCOPED(arena, arena);
    signal(SIGCHLD, SIG_IGN);
    uv_loop_init(&server->loop);
    uv_poll_init(&server->loop, &server->incoming, server->listener);
    uv_prepare_init(&server->loop, &server->before_sleep);
    uv_timer_init(&server->loop, &server->alarm);
    uv_signal_init(&server->loop, &server->terminate);
    uv_signal_init(&server->loop, &server->interrupt);
    server->incoming.data = server->before_sleep.data = server->commit.data = server;
    server->terminate.data = server->interrupt.data = server;
    uv_poll_start(&server->incoming, UV_READABLE, on_incoming);
    uv_prepare_start(&server->before_sleep, on_before_sleep);
    uv_signal_start(&server->terminate, on_signal, SIGTERM);
    uv_signal_start(&server->interrupt, on_signal, SIGINT);
    uv_run(&server->loop, UV_RUN_DEFAULT);

    /* What dropping them changes is never stored, so a waiting srun keeps its job across a restart. */
    unlink(state_controller_socket(&arena, server->options.state));
    drop_all(server);
    helpers_done(&server->vetters);
    helpers_done(&server->errands);
    loop_close(&server->loop);
    bool ok = !server->broken;
    server_free(server);
    return ok;
}
