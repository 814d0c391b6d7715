#include "lib/privsep/broker.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/spawn.h"
#include "lib/wire/socket.h"

enum { CROWDED_PAUSE_MS = 10 };

int broker_start(const char *state, const char *role)
{
    SCOPED(arena, arena);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    const char *arguments[] = {path_join(&arena, path_of_programs(&arena), "berth-broker"), state, role, NULL};
    struct spawn spawn = {
        .arguments = arguments,
        .fd = &(struct spawn_fd){.from = ends[1], .to = BROKER_FD},
    };
    if (spawn_program(&spawn) < 0)
        fd_close(&ends[0]);
    fd_close(&ends[1]);
    return ends[0];
}

/* A line that an event loop watches does not block. */
static bool send_request(int line, const struct broker_request *request, const int *fds, size_t count)
{
    while (!socket_send_packet(line, request, sizeof(*request), fds, count)) {
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = line, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

struct outcome {
    bool ok;
    int fd; /* or -1 */
    pid_t pid;
};

/* `content` is a descriptor, or -1. Safe in a signal handler. */
static struct outcome call_with(int line, const struct broker_request *request, int content)
{
    struct outcome outcome = {.fd = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return outcome;
    SCOPED_FD own_end = ends[0];
    bool is_sent = send_request(line, request, (int[]){ends[1], content}, content < 0 ? 1 : 2);
    fd_close(&ends[1]);
    if (!is_sent)
        return outcome;

    struct broker_answer answer;
    ssize_t size;
    do
        size = socket_receive_packet(own_end, &answer, sizeof(answer), &outcome.fd, 1);
    while (size < 0 && errno == EINTR);
    if (size != sizeof(answer))
        answer = (struct broker_answer){.error = size < 0 ? errno : EPIPE};
    outcome.ok = answer.error == 0;
    outcome.pid = answer.pid;
    errno = answer.error;
    return outcome;
}

static struct outcome call(int line, const struct broker_request *request)
{
    return call_with(line, request, -1);
}

static bool set_name(struct broker_request *request, const char *name)
{
    if (strlen(name) >= sizeof(request->name)) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(request->name, name, strlen(name) + 1);
    return true;
}

/* The broker serves many, so it never waits for a listener whose queue is full. Its caller does. */
static int connect_patiently(int line, const struct broker_request *request)
{
    int fd;
    while ((fd = call(line, request).fd) < 0 && errno == EAGAIN)
        poll(NULL, 0, CROWDED_PAUSE_MS);
    return fd;
}

/* As the log is, this is one for the whole process. */
static int line_for_log = -1;

static int open_log(void)
{
    return call(line_for_log, &(struct broker_request){.call = BROKER_OPEN_LOG}).fd;
}

void broker_serve_log(int line)
{
    line_for_log = line;
    log_open_with(open_log);
}

int broker_listen(int line, uint32_t port)
{
    return call(line, &(struct broker_request){.call = BROKER_LISTEN, .number = port}).fd;
}

int broker_start_hooks(int line, pid_t *pid)
{
    struct outcome outcome = call(line, &(struct broker_request){.call = BROKER_START_HOOKS});
    *pid = outcome.pid;
    return outcome.fd;
}

void broker_kill_hooks(int line, pid_t pid)
{
    call(line, &(struct broker_request){.call = BROKER_KILL_HOOKS, .number = (uint32_t)pid});
}

int broker_open_membership(int line)
{
    return call(line, &(struct broker_request){.call = BROKER_OPEN_MEMBERSHIP}).fd;
}

bool broker_replace_file(int line, enum broker_file file, const void *content, size_t size)
{
    SCOPED_FD memory = memfd_create("content", MFD_CLOEXEC);
    if (memory < 0 || !fd_write_all(memory, content, size))
        return false;
    return call_with(line, &(struct broker_request){.call = BROKER_REPLACE_FILE, .number = file}, memory).ok;
}

bool broker_finds_controller(int line)
{
    return call(line, &(struct broker_request){.call = BROKER_FIND_CONTROLLER}).ok;
}

int broker_connect_uplink(int line, const char *path)
{
    struct broker_request request = {.call = BROKER_CONNECT_UPLINK};
    return set_name(&request, path) ? call(line, &request).fd : -1;
}

void broker_remove_sockets(int line, bool controller_socket_too)
{
    call(line, &(struct broker_request){.call = BROKER_REMOVE_SOCKETS, .number = controller_socket_too});
}

int broker_open_tunnel_line(int line)
{
    return call(line, &(struct broker_request){.call = BROKER_OPEN_TUNNEL_LINE}).fd;
}

int broker_connect_controller(int line)
{
    return connect_patiently(line, &(struct broker_request){.call = BROKER_CONNECT_CONTROLLER});
}

int broker_connect_relay(int line, uid_t uid)
{
    return connect_patiently(line, &(struct broker_request){.call = BROKER_CONNECT_RELAY, .uid = uid});
}

int broker_connect_job(int line, uid_t uid, const char *node, uint32_t job_id, uint32_t attempt)
{
    struct broker_request request = {.call = BROKER_CONNECT_JOB, .uid = uid, .job_id = job_id, .attempt = attempt};
    return set_name(&request, node) ? connect_patiently(line, &request) : -1;
}
