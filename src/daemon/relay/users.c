#include "daemon/relay/users.h"

#include <assert.h>
#include <unistd.h>

#include "lib/base/map.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/socket.h"

struct users {
    uid_t owner;
    struct map counts; /* of size_t, by uid; none is zero */
};

struct users *users_new(uid_t owner)
{
    struct users *users = xcalloc(1, sizeof(*users));
    users->owner = owner;
    return users;
}

void users_free(struct users *users)
{
    if (!users)
        return;
    map_clear(&users->counts, free);
    free(users);
}

bool users_limit_applies(const struct users *users, uid_t uid)
{
    return uid != 0 && uid != users->owner;
}

bool users_admit(struct users *users, int fd, struct ucred *caller)
{
    if (!socket_peer(fd, caller)) {
        close(fd);
        return false;
    }
    size_t *count = map_get(&users->counts, &caller->uid, sizeof(caller->uid));
    if (count && users_limit_applies(users, caller->uid) && *count >= conn_limits_per_user()) {
        conn_limits_turn_away(fd, caller->uid);
        return false;
    }
    if (!count) {
        count = xcalloc(1, sizeof(*count));
        map_put(&users->counts, &caller->uid, sizeof(caller->uid), count);
    }
    (*count)++;
    return true;
}

void users_release(struct users *users, uid_t uid)
{
    size_t *count = map_get(&users->counts, &uid, sizeof(uid));
    assert(count && *count > 0);
    (*count)--;
    if (*count == 0)
        free(map_take(&users->counts, &uid, sizeof(uid)));
}
