#include "daemon/broker/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/pidfile.h"
#include "lib/base/text.h"
#include "lib/hooks/process.h"
#include "lib/net/tcp.h"
#include "lib/privsep/broker_protocol.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { NO_GROUP = 65534, LARGEST_CONTENT = 32 << 20 };

struct broker {
    char *state;
    int tunnel_line;
};

/* A request that is being served. Each handler returns 0 or an errno. */
struct call {
    struct broker *broker;
    const char *state;
    struct arena *arena;
    const struct broker_request *request;
    int content; /* that came with it, or -1 */
    int result;  /* a descriptor to hand back, or -1 */
    pid_t pid;   /* likewise, or 0 */
};

static int hand_back(struct call *call, int fd)
{
    call->result = fd;
    return fd < 0 ? errno : 0;
}

static int open_log(struct call *call)
{
    log_reopen();
    return hand_back(call, fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
}

static int listen_on_low_port(struct call *call)
{
    uint32_t port = call->request->number;
    if (port == 0 || port >= IPPORT_RESERVED)
        return EINVAL;
    return hand_back(call, tcp_listen(port));
}

static int start_hooks(struct call *call)
{
    log_reopen(); /* they inherit it */
    return hand_back(call, hooks_start(call->state, &call->pid));
}

/* waitid(2) succeeds only for a child of this process. */
static int kill_hooks(struct call *call)
{
    pid_t pid = (pid_t)call->request->number;
    if (pid <= 1 || waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0)
        return ESRCH;
    return kill(-pid, SIGKILL) == 0 ? 0 : errno;
}

static int open_membership(struct call *call)
{
    if (access(call->state, F_OK) != 0 && errno == ENOENT)
        return ESTALE;
    const char *path = state_membership_file(call->arena, call->state);
    return hand_back(call, open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
}

static int write_file(struct call *call, const void *content, size_t size)
{
    const char *path;
    switch (call->request->number) {
    case BROKER_MEMBERSHIP:
        if (size == 0 || size > LARGEST_MEMBERSHIP)
            return EINVAL;
        return file_replace_durably(state_membership_file(call->arena, call->state), content, size, 0600) ? 0 : errno;
    case BROKER_CLIENT_HOOKS:
        path = state_client_hooks_file(call->arena, call->state);
        break;
    case BROKER_CLI_FILTER:
        path = state_cli_filter_file(call->arena, call->state);
        break;
    default:
        return EINVAL;
    }
    if (size == 0)
        return unlink(path) == 0 || errno == ENOENT ? 0 : errno;
    return file_replace_bytes(path, content, size, 0644) ? 0 : errno;
}

/* The content is mapped and given to write(2) unread, so the machine's key leaves no copy in this process. Only a file
 * in memory has seals, and to read one never waits. */
static int replace_file(struct call *call)
{
    struct stat facts;
    if (fcntl(call->content, F_GET_SEALS) < 0 || fstat(call->content, &facts) != 0)
        return EBADF;
    if (facts.st_size > LARGEST_CONTENT)
        return EFBIG;
    size_t size = (size_t)facts.st_size;
    if (size == 0)
        return write_file(call, NULL, 0);
    void *content = mmap(NULL, size, PROT_READ, MAP_PRIVATE, call->content, 0);
    if (content == MAP_FAILED)
        return errno;
    int trouble = write_file(call, content, size);
    munmap(content, size);
    return trouble;
}

static int find_controller(struct call *call)
{
    return pidfile_holder(state_controller_pid_file(call->arena, call->state)) ? 0 : ESRCH;
}

/* The path may be another state directory's, where two controllers share a machine. Such a socket asks for a key, and
 * not who is calling. */
static int connect_uplink(struct call *call)
{
    const char *path = call->request->name;
    if (*path != '/' || !streq(path, state_uplink_socket(call->arena, path_parent(call->arena, path))))
        return EINVAL;
    SCOPED_FD file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat facts;
    if (file < 0 || fstat(file, &facts) != 0)
        return errno;
    /* A link of that name could lead to any socket that only root may reach. */
    if (!S_ISSOCK(facts.st_mode) || !(facts.st_mode & S_IWOTH) || facts.st_nlink != 1)
        return EINVAL;
    return hand_back(call, socket_connect_at_once(path_of_fd(call->arena, file)));
}

static int remove_sockets(struct call *call)
{
    unlink(state_relay_socket(call->arena, call->state));
    if (call->request->number)
        unlink(state_controller_socket(call->arena, call->state));
    return 0;
}

static int open_tunnel_line(struct call *call)
{
    int ends[2];
    if (call->broker->tunnel_line >= 0)
        return EEXIST;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    call->broker->tunnel_line = ends[0];
    return hand_back(call, ends[1]);
}

static int connect_controller(struct call *call)
{
    return hand_back(call, socket_connect_at_once(state_controller_socket(call->arena, call->state)));
}

/* The kernel tells a listener the effective ids that its caller had in connect(2). The real and saved ids stay root's,
 * so the user can neither signal nor trace this process meanwhile. */
static int connect_as_user(struct call *call, const char *path)
{
    uid_t own_uid = geteuid(), uid = call->request->uid;
    gid_t own_gid = getegid();
    if (uid == own_uid)
        return hand_back(call, socket_connect_at_once(path));
    if (own_uid != 0 || uid == (uid_t)-1)
        return EPERM;
    int trouble = EPERM;
    if (setegid(NO_GROUP) == 0 && seteuid(uid) == 0)
        trouble = hand_back(call, socket_connect_at_once(path));
    if (seteuid(own_uid) != 0 || setegid(own_gid) != 0)
        abort();
    return trouble;
}

static int connect_relay(struct call *call)
{
    return connect_as_user(call, state_relay_socket(call->arena, call->state));
}

/* The supervisor itself hangs up on all but the job's owner and root. */
static int connect_job(struct call *call)
{
    const struct broker_request *request = call->request;
    const char *node = request->name;
    if (*node == '\0' || strchr(node, '/') || streq(node, ".") || streq(node, ".."))
        return EINVAL;
    const char *dir = state_node_dir(call->arena, call->state, node);
    return connect_as_user(call, state_job_file(call->arena, dir, request->job_id, request->attempt, "sock"));
}

static const struct {
    unsigned roles;
    int (*handle)(struct call *call);
} handlers[] = {
    [BROKER_OPEN_LOG] = {LINE_CONTROLLER | LINE_RELAY, open_log},
    [BROKER_LISTEN] = {LINE_CONTROLLER | LINE_RELAY, listen_on_low_port},
    [BROKER_START_HOOKS] = {LINE_CONTROLLER, start_hooks},
    [BROKER_KILL_HOOKS] = {LINE_CONTROLLER, kill_hooks},
    [BROKER_OPEN_MEMBERSHIP] = {LINE_RELAY, open_membership},
    [BROKER_REPLACE_FILE] = {LINE_RELAY, replace_file},
    [BROKER_FIND_CONTROLLER] = {LINE_RELAY, find_controller},
    [BROKER_CONNECT_UPLINK] = {LINE_RELAY, connect_uplink},
    [BROKER_REMOVE_SOCKETS] = {LINE_RELAY, remove_sockets},
    [BROKER_OPEN_TUNNEL_LINE] = {LINE_RELAY, open_tunnel_line},
    [BROKER_CONNECT_CONTROLLER] = {LINE_TUNNEL, connect_controller},
    [BROKER_CONNECT_RELAY] = {LINE_TUNNEL, connect_relay},
    [BROKER_CONNECT_JOB] = {LINE_TUNNEL, connect_job},
};

static int dispatch(struct call *call, enum line_role role)
{
    const struct broker_request *request = call->request;
    if (request->call >= COUNT(handlers) || !handlers[request->call].handle)
        return ENOSYS;
    if (!(handlers[request->call].roles & role))
        return EPERM;
    if (!memchr(request->name, '\0', sizeof(request->name)))
        return EINVAL;
    return handlers[request->call].handle(call);
}

/* Whatever else the answer were written to would take it for a message from root. */
static bool is_answer_socket(int fd)
{
    int type = 0;
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof(peer);
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) != 0 || type != SOCK_SEQPACKET)
        return false;
    bool is_half_of_pair = getpeername(fd, (struct sockaddr *)&peer, &size) == 0 && peer.ss_family == AF_UNIX &&
                           size == sizeof(sa_family_t);
    return is_half_of_pair;
}

void broker_serve(struct broker *broker, int line, enum line_role role)
{
    SCOPED(arena, arena);
    struct broker_request request;
    int fds[2];
    ssize_t size = socket_receive_packet(line, &request, sizeof(request), fds, COUNT(fds));
    SCOPED_FD answer_socket = fds[0];
    SCOPED_FD content = fds[1];
    if (size != sizeof(request) || !is_answer_socket(answer_socket))
        return;
    struct call call = {
        .broker = broker,
        .state = broker->state,
        .arena = &arena,
        .request = &request,
        .content = content,
        .result = -1,
    };
    struct broker_answer answer = {.error = dispatch(&call, role)};
    answer.pid = call.pid;
    socket_send_packet(answer_socket, &answer, sizeof(answer), &call.result, call.result < 0 ? 0 : 1);
    fd_close(&call.result);
}

struct broker *broker_new(const char *state)
{
    struct broker *broker = xcalloc(1, sizeof(*broker));
    *broker = (struct broker){.state = xstrdup(state), .tunnel_line = -1};
    return broker;
}

void broker_free(struct broker *broker)
{
    if (!broker)
        return;
    fd_close(&broker->tunnel_line);
    free(broker->state);
    free(broker);
}

int broker_tunnel_line(const struct broker *broker)
{
    return broker->tunnel_line;
}
