/* berth-pmix, which a supervisor starts as the job's user once a task has called for PMIx. Tasks were told of the
 * supervisor's port before OpenPMIx had chosen its own, so their connections are passed through. */
#include <arpa/inet.h>
#include <errno.h>
#include <ftw.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/pmix/server.h"
#include "lib/base/files.h"
#include "lib/base/spawn.h"
#include "lib/wire/pmix.h"
#include "lib/wire/socket.h"

enum { MAX_BACKLOG = 1 << 20, DIR_DEPTH = 16 };

/* A task's connection, and the one to OpenPMIx that goes with it. */
struct passage {
    struct channel ends[2];
};

struct passages {
    struct passage *items;
    size_t count, capacity;
};

void tell_supervisor(const Message *message)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    SCOPED(buf, frame);
    frame_put(&frame, message);
    pthread_mutex_lock(&lock);
    fd_write_all(PMIX_SUPERVISOR_FD, frame.data, frame.size);
    pthread_mutex_unlock(&lock);
}

static void admit(struct passages *passages, uint32_t port)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int fds[] = {socket_accept(PMIX_LISTENER_FD), socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    struct passage passage = {0};
    bool ok = fds[0] >= 0 && fds[1] >= 0 &&
              (connect(fds[1], (struct sockaddr *)&address, sizeof(address)) == 0 || errno == EINPROGRESS);
    for (size_t i = 0; i < COUNT(fds); i++) {
        setsockopt(fds[i], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (ok)
            channel_open(&passage.ends[i], fds[i]);
        else
            fd_close(&fds[i]);
    }
    if (ok)
        VEC_PUSH(passages, passage);
}

/* False once either end has closed. */
static bool pass(struct passage *passage, const struct pollfd *fds)
{
    bool open = true;
    for (size_t i = 0; i < COUNT(passage->ends); i++) {
        open &= !(fds[i].revents & ~POLLOUT) || channel_fill(&passage->ends[i]);
        ProtobufCBinaryData bytes = channel_take_bytes(&passage->ends[i]);
        buf_add(&passage->ends[!i].out, bytes.data, bytes.len);
        channel_flush(&passage->ends[!i]);
    }
    return open;
}

static bool hear_supervisor(struct channel *line, bool has_news)
{
    SCOPED(arena, arena);
    bool open = !has_news || channel_fill(line);
    for (const Message *message; (message = channel_take(line, &arena));)
        if (message->body_case == MESSAGE__BODY_EXCHANGE)
            server_take(message->exchange);
    return open && !line->fault;
}

static void serve(struct channel *line, int signals, uint32_t port)
{
    enum { LINE, SIGNALS, LISTENER, FIXED };
    struct passages passages = {0};
    for (bool goes_on = hear_supervisor(line, false); goes_on;) {
        size_t count = passages.count;
        struct pollfd *fds = xcalloc(FIXED + 2 * count, sizeof(*fds));
        fds[LINE] = (struct pollfd){line->fd, POLLIN};
        fds[SIGNALS] = (struct pollfd){signals, POLLIN};
        fds[LISTENER] = (struct pollfd){PMIX_LISTENER_FD, POLLIN};
        for (size_t i = 0; i < 2 * count; i++) {
            const struct channel *ends = passages.items[i / 2].ends;
            fds[FIXED + i] = (struct pollfd){ends[i % 2].fd,
                                             (short)(channel_events(&ends[i % 2]) &
                                                     (channel_backlog(&ends[!(i % 2)]) < MAX_BACKLOG ? ~0 : ~POLLIN))};
        }
        poll(fds, FIXED + 2 * count, -1);
        goes_on = hear_supervisor(line, fds[LINE].revents) && !fds[SIGNALS].revents;
        for (size_t i = count; i--;) {
            if (pass(&passages.items[i], &fds[FIXED + 2 * i]))
                continue;
            channel_done(&passages.items[i].ends[0]);
            channel_done(&passages.items[i].ends[1]);
            VEC_SWAP_OUT(&passages, i);
        }
        if (fds[LISTENER].revents)
            admit(&passages, port);
        free(fds);
    }
    VEC_FREE(&passages);
}

static int remove_entry(const char *path, UNUSED const struct stat *facts, UNUSED int kind, UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

/* A signal that is meant for the job's programs is none of this one's business. Only TERM ends it. */
static int catch_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

int main(void)
{
    SCOPED(arena, arena);
    SCOPED(buf, frame);
    struct channel line = {0};
    struct error err;
    char dir[] = "/tmp/berth-pmix.XXXXXX";
    int signals = catch_signals();
    process_raise_file_limit();
    channel_open(&line, PMIX_SUPERVISOR_FD);
    const Message *first = channel_receive(&line, &arena, -1);
    if (!first || first->body_case != MESSAGE__BODY_MPI_SETUP || !first->mpi_setup->step) {
        fputs("berth-pmix is started by srun's tasks, and not by hand\n", stderr);
        return 2;
    }
    uint32_t port = mkdtemp(dir) || FAIL(&err, "cannot make a folder in /tmp: %s", strerror(errno))
                        ? server_start(first->mpi_setup, dir, &err)
                        : 0;
    if (port) {
        serve(&line, signals, port);
    } else {
        frame_put_failure(&frame, &err);
        fd_write_all(PMIX_SUPERVISOR_FD, frame.data, frame.size);
    }
    nftw(dir, remove_entry, DIR_DEPTH, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    _exit(!port); /* the library's own shutdown can wait for tasks that have been killed */
}
