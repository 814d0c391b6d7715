#include "daemon/relay/tunnel_pool.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/relay/tunnel.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/base/map.h"
#include "lib/net/strangers.h"
#include "lib/net/tcp.h"

/* Each stranger is a process. docs/trust.md states these. */
static const struct stranger_limits stranger_limits = {.total = 512, .per_source = 128, .grace_ms = 2000};

/* A tunnel that has not been reaped, so its id is still its own. */
struct child {
    pid_t pid;
    struct tunnel_pool *pool;
    bool is_outgoing;
    uid_t uid; /* if it is outgoing */

    /* While it is a stranger. */
    struct stranger *place; /* NULL once that has been taken back */
    char *host;
    uv_poll_t *verdict_poll;
    int verdict;
    bool is_logged;
};

struct tunnel_pool {
    struct tunnel_pool_setup setup;
    struct map children; /* by pid */
    struct strangers *strangers;
};

/* ---- In the new process ---- */

/* Closes every descriptor but the standard ones and these, which are given new numbers. */
static void keep_only(int *const *fds, size_t count)
{
    int first = STDERR_FILENO + 1, end = first + (int)count;
    for (size_t i = 0; i < count; i++)
        if (*fds[i] < end)
            *fds[i] = fcntl(*fds[i], F_DUPFD, end);
    for (size_t i = 0; i < count; i++) {
        *fds[i] = dup2(*fds[i], first + (int)i);
        if (*fds[i] < 0)
            _exit(1);
    }
    closefrom(end);
}

/* `verdict` is -1 for an outgoing tunnel. Above all, this closes the relay's own line to the broker. */
static _Noreturn void become_tunnel(const struct tunnel_pool_setup *pool, const struct child *child, int fd,
                                    int verdict)
{
    struct tunnel_setup setup = {
        .connection = fd,
        .broker = pool->broker,
        .revoked = pool->revoked,
        .tls = identity_tls(pool->identity),
        .silence_s = uplink_terms(pool->uplink)->silence_s,
        .leader_host = uplink_leader_host(pool->uplink),
        .is_refused = uplink_is_refused(pool->uplink),
    };
    int *const kept[] = {&setup.connection, &setup.broker, &setup.revoked, &verdict};
    keep_only(kept, child->is_outgoing ? COUNT(kept) - 1 : COUNT(kept));
    setsid();
    prctl(PR_SET_NAME, "berth-tunnel");

    /* Every signal is blocked, so none meets the relay's handlers or comes before it is ignored. */
    sigset_t none;
    sigemptyset(&none);
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGALRM, SIG_DFL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (child->is_outgoing)
        tunnel_run_outgoing(&setup, child->uid);
    tunnel_run_incoming(&setup, verdict);
}

/* ---- In the relay ---- */

static void stop_being_stranger(struct child *child)
{
    stranger_leave(child->place);
    child->place = NULL;
    if (child->verdict_poll)
        uv_close((uv_handle_t *)child->verdict_poll, handle_free);
    child->verdict_poll = NULL;
    fd_close(&child->verdict);
}

static void child_free(void *context)
{
    struct child *child = context;
    if (child->is_outgoing)
        users_release(child->pool->setup.users, child->uid);
    stop_being_stranger(child);
    free(child->host);
    free(child);
}

/* Closes both descriptors, and frees the child if it cannot be started. */
static bool start(struct child *child, int fd, int verdict)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    child->pid = fork();
    if (child->pid == 0)
        become_tunnel(&child->pool->setup, child, fd, verdict);
    fd_close(&fd);
    fd_close(&verdict);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (child->pid < 0) {
        log_refusal("cannot start a tunnel: %s", strerror(errno));
        child_free(child);
        return false;
    }
    map_put(&child->pool->children, &child->pid, sizeof(child->pid), child);
    return true;
}

void tunnel_pool_take_command(struct tunnel_pool *pool, int fd)
{
    struct ucred caller;
    if (!users_admit(pool->setup.users, fd, &caller))
        return;
    struct child *child = xcalloc(1, sizeof(*child));
    *child = (struct child){.pool = pool, .is_outgoing = true, .uid = caller.uid, .verdict = -1};
    start(child, fd, -1);
}

static void log_once(struct child *child, const char *cause)
{
    if (!child->is_logged)
        log_refusal("refused %s: %s", child->host, cause);
    child->is_logged = true;
}

static void read_verdict(struct child *child)
{
    char cause[sizeof(((struct error *)NULL)->text)];
    ssize_t size = read(child->verdict, cause, sizeof(cause) - 1);
    if (size > 0) {
        cause[size] = '\0';
        log_once(child, cause);
    } else if (size == 0 || errno != EAGAIN) {
        stop_being_stranger(child);
    }
}

static void on_verdict(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    read_verdict(poll->data);
}

/* By the signal that a tunnel ignores once it is admitted, since the news of that may still be in the pipe. */
static void evict(void *owner)
{
    struct child *child = owner;
    child->place = NULL;
    kill(child->pid, SIGALRM);
}

void tunnel_pool_take_stranger(struct tunnel_pool *pool, int fd)
{
    SCOPED(arena, arena);
    struct child *child = xcalloc(1, sizeof(*child));
    *child = (struct child){.pool = pool, .host = xstrdup(tcp_peer_host(&arena, fd)), .verdict = -1};
    child->place = stranger_enter(pool->strangers, child->host, clock_steady_ms(), child);
    int ends[2];
    if (!child->place || pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0) {
        log_once(child, child->place ? strerror(errno) : "too many strangers are waiting");
        close(fd);
        child_free(child);
        return;
    }
    child->verdict = ends[0];
    if (!start(child, fd, ends[1]))
        return;
    child->verdict_poll = xcalloc(1, sizeof(*child->verdict_poll));
    uv_poll_init(pool->setup.loop, child->verdict_poll, child->verdict);
    child->verdict_poll->data = child;
    uv_poll_start(child->verdict_poll, UV_READABLE, on_verdict);
}

void tunnel_pool_reap(struct tunnel_pool *pool)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        struct child *child = map_take(&pool->children, &pid, sizeof(pid));
        if (!child)
            continue;
        if (child->verdict >= 0)
            read_verdict(child);
        if (!child->is_outgoing && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
            log_once(child, "it did not prove in time who it is");
        child_free(child);
    }
}

struct tunnel_pool *tunnel_pool_new(const struct tunnel_pool_setup *setup)
{
    struct tunnel_pool *pool = xcalloc(1, sizeof(*pool));
    pool->setup = *setup;
    pool->strangers = strangers_new(&stranger_limits, evict);
    return pool;
}

void tunnel_pool_free(struct tunnel_pool *pool)
{
    if (!pool)
        return;
    map_clear(&pool->children, child_free);
    strangers_free(pool->strangers);
    free(pool);
}
