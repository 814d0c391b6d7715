/* Wiring up MPI programs. PMI-1 is served here. PMIx is served by berth-pmix, which takes far longer to start than a
 * step does, and so is started only when a task calls on the port that it was told of. What one node's server has to
 * tell the others goes by way of srun. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/files.h"
#include "lib/wire/pmix.h"

enum { MAX_KEPT = 256 << 20 };

const char *mpi_name(struct arena *arena, const struct step *step)
{
    return pmix_name_of(arena, step->record);
}

void mpi_begin(struct step *step)
{
    struct pmix *pmix = &step->pmix;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    pmix->listener = step->caller->launch->offers_pmix ? socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (pmix->listener >= 0 &&
        (bind(pmix->listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
         listen(pmix->listener, SOMAXCONN) != 0 ||
         getsockname(pmix->listener, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) != 0))
        fd_close(&pmix->listener);
    pmix->port = pmix->listener < 0 ? 0 : ntohs(address.sin_port);
}

void mpi_set_variables(const struct supervisor *supervisor, const struct step *step, uint32_t rank, int pmi_fd,
                       struct env *env)
{
    static const char *const versions[] = {"41", "4", "3", "21", "2"};
    if (pmi_fd >= 0 && fcntl(pmi_fd, F_SETFD, 0) == 0) {
        env_set(env, "PMI_FD", "%d", pmi_fd);
        env_set(env, "PMI_RANK", "%u", rank);
        env_set(env, "PMI_SIZE", "%u", step->record->tasks);
    }
    if (!step->pmix.port)
        return;
    for (size_t i = 0; i < COUNT(versions); i++)
        env_set(env, arena_printf(&env->arena, "PMIX_SERVER_URI%s", versions[i]),
                PMIX_SERVER_NAME ".%zu;tcp4://127.0.0.1:%u", step->node_index, step->pmix.port);
    env_set_text(env, "PMIX_NAMESPACE", mpi_name(&env->arena, step));
    env_set(env, "PMIX_RANK", "%u", rank);
    env_set_text(env, "PMIX_HOSTNAME", supervisor->node);
    env_put(env, "PMIX_SECURITY_MODE=native");
    env_put(env, "PMIX_GDS_MODULE=hash");
    env_put(env, "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC");
}

static void tell_srun(const struct step *step, const Exchange *exchange)
{
    if (step->caller)
        channel_send(&step->caller->channel, MESSAGE(EXCHANGE, exchange, (Exchange *)exchange));
}

void mpi_note_use(struct step *step)
{
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = EXCHANGE__KIND__BEGUN;
    if (!step->uses_mpi)
        tell_srun(step, &exchange);
    step->uses_mpi = true;
}

void mpi_abort(struct step *step, uint32_t rank, int code)
{
    Exchange exchange = EXCHANGE__INIT;
    exchange.kind = EXCHANGE__KIND__ABORT;
    exchange.rank = rank;
    exchange.status = code;
    tell_srun(step, &exchange);
}

void mpi_take(struct step *step, const Exchange *exchange)
{
    struct channel *server = &step->pmix.server;
    if (exchange->kind == EXCHANGE__KIND__BARRIER) {
        pmi_take_barrier(step, exchange);
    } else if ((server->is_open || step->pmix.listener >= 0) && channel_backlog(server) < MAX_KEPT) {
        frame_put(&server->out, MESSAGE(EXCHANGE, exchange, (Exchange *)exchange)); /* kept until there is a server */
        if (server->is_open)
            channel_flush(server);
    }
}

void mpi_node_alloc(struct step *step, const Exchange *exchange)
{
    if (step->record->n_node_allocs == 1)
        mpi_take(step, exchange);
    else
        tell_srun(step, exchange);
}

/* Apart from the step, so that it is not killed with the tasks before it has removed its files. */
static _Noreturn void exec_server(const struct supervisor *supervisor, const struct step *step, int line)
{
    SCOPED(arena, arena);
    struct error err;
    int listener = fcntl(step->pmix.listener, F_DUPFD_CLOEXEC, PMIX_LINE_FD + 1),
        null = open("/dev/null", O_RDWR | O_CLOEXEC);
    char *path = path_join(&arena, supervisor->programs, "berth-pmix");
    line = fcntl(line, F_DUPFD_CLOEXEC, PMIX_LINE_FD + 1);
    setpgid(0, 0);
    dup2(null, STDERR_FILENO);
    if (cgroup_join(&supervisor->guests, &err) && user_become(supervisor, NULL, &err) &&
        dup2(listener, PMIX_LISTENER_FD) >= 0 && dup2(line, PMIX_LINE_FD) >= 0)
        execle(path, path, NULL,
               (char *[]){"PMIX_MCA_gds=hash", "PMIX_MCA_psec=native", "HWLOC_COMPONENTS=-opencl,-gl", NULL});
    _exit(1);
}

static void tell_failure(struct step *step, const char *cause)
{
    SCOPED(buf, note);
    buf_printf(&note, "berth: error: the PMIx server on %s has failed: %s\n",
               step->record->node_allocs[step->node_index]->node, cause);
    stream_send(step, step->tasks[0].rank, true, note.data, note.size);
}

void mpi_start_server(struct supervisor *supervisor, struct step *step)
{
    SCOPED(buf, kept);
    struct pmix *pmix = &step->pmix;
    struct error err = {0};
    int ends[2] = {-1, -1};
    pid_t pid =
        fence_guests(supervisor, &err) && socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0
            ? fork()
            : -1;
    if (pid == 0)
        exec_server(supervisor, step, ends[1]);
    if (pid < 0)
        tell_failure(step, text_or(err.text, strerror(errno)));
    fd_close(&pmix->listener);
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return;
    }
    MpiSetup setup = MPI_SETUP__INIT;
    setup.step = step->record;
    setup.node_index = (uint32_t)step->node_index;
    kept = pmix->server.out;
    pmix->server.out = (struct buf){0};
    channel_open(&pmix->server, ends[0]);
    frame_put(&pmix->server.out, MESSAGE(MPI_SETUP, mpi_setup, &setup));
    buf_add(&pmix->server.out, buf_text(&kept), kept.size);
    mpi_note_use(step);
}

static void note_finalized(struct step *step, uint32_t rank)
{
    for (struct task *task = step->tasks; task < step->tasks + step->task_count; task++)
        task->has_finalized |= task->rank == rank;
}

void mpi_listen(struct step *step)
{
    SCOPED(arena, arena);
    struct channel *server = &step->pmix.server;
    if (!server->is_open)
        return;
    channel_flush(server);
    bool alive = channel_fill(server);
    for (const Message *message; (message = channel_take(server, &arena));) {
        const Exchange *exchange = message->body_case == MESSAGE__BODY_EXCHANGE ? message->exchange : NULL;
        if (!exchange)
            tell_failure(step,
                         message->body_case == MESSAGE__BODY_FAILURE ? message->failure->text : "it talks nonsense");
        else if (exchange->kind == EXCHANGE__KIND__FINALIZED)
            note_finalized(step, exchange->rank);
        else if (exchange->kind == EXCHANGE__KIND__ABORT)
            mpi_abort(step, exchange->rank, exchange->status);
        else
            mpi_node_alloc(step, exchange);
    }
    if (!alive && !step->stopped)
        tell_failure(step, "berth-pmix has stopped, or cannot be run");
    if (!alive || server->fault)
        channel_done(server);
}

void mpi_done(struct step *step)
{
    for (struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
        fd_close(&task->pmi_fd);
        buf_done(&task->pmi_lines);
    }
    fd_close(&step->pmix.listener);
    channel_done(&step->pmix.server);
    map_done(&step->pmi.values);
    arena_done(&step->pmi.arena);
    buf_done(&step->pmi.fresh);
}
