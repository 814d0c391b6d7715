/* berth-pmix, which a supervisor starts as the job's user once a task has called for PMIx. It serves one step on one
 * node, and exits when the supervisor hangs up. */
#include <errno.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/pmix/proxy.h"
#include "daemon/pmix/server.h"
#include "daemon/pmix/to_supervisor.h"
#include "lib/base/spawn.h"
#include "lib/node/tcp_owner.h"
#include "lib/wire/features.h"
#include "lib/wire/pmix.h"

struct session {
    struct channel supervisor; /* only read here */
    bool is_over;
};

/* A message of any other kind is from a later release, and is ignored. */
static void take_messages(struct session *session)
{
    SCOPED(arena, arena);
    for (const Message *message; (message = channel_take(&session->supervisor, &arena));) {
        struct error err;
        if (!features_check(message, "berth-pmix", &err))
            to_supervisor_fail(&err);
        else if (message->body_case == MESSAGE__BODY_EXCHANGE)
            server_take(message->exchange);
    }
    if (session->supervisor.fault)
        session->is_over = true;
}

static void on_supervisor(void *context, UNUSED short events)
{
    struct session *session = context;
    if (!channel_fill(&session->supervisor))
        session->is_over = true;
    take_messages(session);
}

static void serve(struct session *session, uint32_t port)
{
    SCOPED(poller, poller);
    struct proxy *proxy = proxy_new(PMIX_LISTENER_FD, port);
    take_messages(session); /* that came with the setup */
    while (!session->is_over) {
        poller_add(&poller, session->supervisor.fd, POLLIN, on_supervisor, session);
        proxy_watch(proxy, &poller);
        poller_wait(&poller);
    }
    proxy_free(proxy);
}

/* A signal that is meant for the job's programs is none of this one's business. They may need it to save their work. */
static void block_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
}

/* NULL if none comes. */
static const Message *await_setup(struct channel *supervisor, struct arena *arena)
{
    const Message *message;
    do
        message = channel_receive(supervisor, arena, -1);
    while (message && message->body_case != MESSAGE__BODY_MPI_SETUP);
    return message;
}

static int remove_entry(const char *path, UNUSED const struct stat *facts, UNUSED int kind, UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

/* The library's files go in a directory of their own, which is removed afterwards. */
static bool serve_in_scratch_dir(struct session *session, const MpiSetup *setup, struct error *err)
{
    enum { OPEN_DIRS = 16 };
    char dir[] = "/tmp/berth-pmix.XXXXXX";
    if (!mkdtemp(dir))
        return FAIL(err, "cannot make a folder in /tmp: %s", strerror(errno));
    uint32_t port = server_start(setup, dir, err);
    if (port)
        serve(session, port);
    nftw(dir, remove_entry, OPEN_DIRS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    return port != 0;
}

int main(void)
{
    SCOPED(arena, arena);
    block_signals();
    process_raise_file_limit();
    struct session session = {0};
    channel_open(&session.supervisor, PMIX_SUPERVISOR_FD);
    const Message *first = await_setup(&session.supervisor, &arena);
    if (!first) {
        fputs("berth-pmix is started by srun's tasks, and not by hand\n", stderr);
        return 2;
    }
    struct error err;
    bool ok = features_check(first, "berth-pmix", &err) && tcp_owner_check_kernel(PMIX_LISTENER_FD, &err) &&
              serve_in_scratch_dir(&session, first->mpi_setup, &err);
    if (!ok)
        to_supervisor_fail(&err);
    _exit(ok ? 0 : 1); /* the library's own shutdown can wait for tasks that have been killed */
}
