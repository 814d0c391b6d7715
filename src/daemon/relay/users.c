/* What each of this machine's users takes up in the relay. */
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/relay/relay.h"
#include "lib/base/dates.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/socket.h"

static struct user *user_of(struct relay *relay, int fd)
{
    struct ucred peer;
    if (!socket_peer(fd, &peer))
        return NULL;
    struct user *user = map_get(&relay->users, &peer.uid, sizeof(peer.uid));
    if (!user) {
        user = xcalloc(1, sizeof(*user));
        user->uid = peer.uid;
        map_put(&relay->users, &peer.uid, sizeof(peer.uid), user);
    }
    return user;
}

static void user_free(void *context)
{
    struct user *user = context;
    VEC_FREE(&user->streams);
    VEC_FREE(&user->tunnels);
    free(user);
}

void users_done(struct relay *relay)
{
    map_clear(&relay->users, user_free);
}

bool user_is_limited(const struct user *user)
{
    return user->uid != 0 && user->uid != geteuid();
}

/* The kernel reaps the tunnels, so nothing says when one has ended. */
static void forget_ended_tunnels(struct user *user)
{
    enum { PAUSE_MS = 100 };
    if (clock_steady_ms() < user->counted_ms + PAUSE_MS)
        return;
    user->counted_ms = clock_steady_ms();
    for (size_t i = user->tunnels.count; i--;)
        if (waitpid((pid_t)user->tunnels.items[i], NULL, WNOHANG) != 0)
            VEC_SWAP_OUT(&user->tunnels, i);
}

static size_t count_connections(const struct user *user)
{
    return user->waiting + user->streams.count + user->tunnels.count;
}

struct user *user_admit(struct relay *relay, int fd)
{
    struct user *user = user_of(relay, fd);
    size_t most = allowance_of_connections();
    if (user && user->tunnels.count && count_connections(user) >= most)
        forget_ended_tunnels(user);
    if (user && (!user_is_limited(user) || count_connections(user) < most))
        return user;
    if (user)
        allowance_turn_away(fd, user->uid);
    else
        close(fd);
    return NULL;
}
