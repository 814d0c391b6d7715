#include "proto/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

#define SHARED_STATE "/var/lib/berth"

/* A socket's address holds about 100 bytes, so a longer path goes through a descriptor for its folder. */
static bool make_address(const char *path, struct sockaddr_un *address, int *folder)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (strlen(path) < sizeof(address->sun_path)) {
        memcpy(address->sun_path, path, strlen(path));
        return true;
    }
    SCOPED(arena, arena);
    *folder = open(path_parent(&arena, path), O_PATH | O_DIRECTORY | O_CLOEXEC);
    snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s", *folder, text_base_name(path));
    return *folder >= 0;
}

int socket_listen(const char *path)
{
    struct sockaddr_un address;
    SCOPED_FD folder = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    unlink(path);
    if (fd >= 0 &&
        !(make_address(path, &address, &folder) && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
          chmod(path, 0666) == 0 && listen(fd, SOMAXCONN) == 0))
        fd_close(&fd);
    return fd;
}

static int connect_with(const char *path, int flags)
{
    struct sockaddr_un address;
    SCOPED_FD folder = -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd >= 0 &&
        !(make_address(path, &address, &folder) && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
          fcntl(fd, F_SETFL, O_NONBLOCK) == 0))
        fd_close(&fd);
    return fd;
}

int socket_connect(const char *path)
{
    return connect_with(path, 0);
}

int socket_connect_at_once(const char *path)
{
    return connect_with(path, SOCK_NONBLOCK);
}

int socket_accept(int listener)
{
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool socket_peer(int fd, struct ucred *peer)
{
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof(*peer)}) == 0;
}

bool uid_is_service(uid_t uid)
{
    enum { LAST_SYSTEM_UID = 999 };
    const struct passwd *user = uid && uid <= LAST_SYSTEM_UID ? getpwuid(uid) : NULL;
    return user && streq(user->pw_name, "berth");
}

bool uid_is_trusted(uid_t uid)
{
    return uid == 0 || uid == geteuid() || uid_is_service(uid);
}

bool socket_peer_is_trusted(int fd)
{
    struct ucred peer;
    return socket_peer(fd, &peer) && uid_is_trusted(peer.uid);
}

union one_fd {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

bool socket_send_fd(int socket, int fd)
{
    union one_fd control = {.room = {0}};
    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
    struct iovec data = {&(char){0}, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

int socket_receive_fd(int socket)
{
    union one_fd control = {.room = {0}};
    struct iovec data = {&(char){0}, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof(control)};
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    int fd = -1;
    if (received > 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
    return fd;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *state_folder_to_start(struct arena *arena)
{
    const char *chosen = variable("BERTH_STATE"), *base = variable("XDG_STATE_HOME"), *home = variable("HOME");
    if (chosen || geteuid() == 0)
        return chosen ? chosen : SHARED_STATE;
    if (base)
        return path_join(arena, base, "berth");
    const struct passwd *user = home ? NULL : getpwuid(geteuid());
    return path_join(arena, home ? home : user ? user->pw_dir : "/", ".local/state/berth");
}

static const char *trial_beside(struct arena *arena, const char *state)
{
    return arena_printf(arena, "%s-trial", state);
}

const char *state_folder_for_trial(struct arena *arena)
{
    const char *usual = state_folder_to_start(arena);
    return variable("BERTH_STATE") ? usual : trial_beside(arena, usual);
}

const char *state_folder_started(struct arena *arena)
{
    const char *usual = state_folder_to_start(arena);
    const char *trial = state_folder_for_trial(arena);
    return !cluster_is_started(usual) && cluster_is_started(trial) ? trial : usual;
}

static bool has_socket(struct arena *arena, const char *state)
{
    return access(state_controller_socket(arena, state), F_OK) == 0;
}

const char *state_folder_to_use(struct arena *arena)
{
    if (variable("BERTH_STATE"))
        return variable("BERTH_STATE");
    const char *own = state_folder_started(arena);
    if (has_socket(arena, own))
        return own;
    if (has_socket(arena, SHARED_STATE))
        return SHARED_STATE;
    if (!cluster_is_started(SHARED_STATE) && has_socket(arena, trial_beside(arena, SHARED_STATE)))
        return trial_beside(arena, SHARED_STATE);
    return own;
}

const char *state_start_file(struct arena *arena, const char *state)
{
    return path_join(arena, state, "started");
}

bool cluster_is_started(const char *state)
{
    SCOPED(arena, arena);
    return access(state_start_file(&arena, state), F_OK) == 0;
}

const char *state_controller_socket(struct arena *arena, const char *state)
{
    return path_join(arena, state, "controller.sock");
}

const char *state_relay_socket(struct arena *arena, const char *state)
{
    return path_join(arena, state, "relay.sock");
}

const char *state_trunk_socket(struct arena *arena, const char *state)
{
    return path_join(arena, state, "trunk.sock");
}

const char *state_controller_log(struct arena *arena, const char *state)
{
    return path_join(arena, state, "controller.log");
}

const char *state_relay_log(struct arena *arena, const char *state)
{
    return path_join(arena, state, "relay.log");
}

const char *state_agent_log(struct arena *arena, const char *node_folder)
{
    return path_join(arena, node_folder, "agent.log");
}

const char *state_node_folder(struct arena *arena, const char *state, const char *node)
{
    return arena_printf(arena, "%s/nodes/%s", state, node);
}

const char *state_job_file(struct arena *arena, const char *node_folder, uint32_t job, uint32_t attempt,
                           const char *suffix)
{
    return arena_printf(arena, "%s/%u.%u.%s", node_folder, job, attempt, suffix);
}

const char *state_probe_socket(struct arena *arena, const char *node_folder)
{
    return path_join(arena, node_folder, "probe.socket");
}

const char *state_changed_gpus_file(struct arena *arena, const char *node_folder)
{
    return path_join(arena, node_folder, "probe.changed");
}

const char *state_client_hooks_file(struct arena *arena, const char *state)
{
    return arena_printf(arena, "%s/client-hooks", state);
}
