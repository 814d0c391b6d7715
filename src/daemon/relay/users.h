/* How many connections each of this machine's users has in the relay, to the controller and to jobs together. The limit
 * is that of lib/wire/conn_limits.h. Root and the cluster's owner have none. */
#pragma once

#include <sys/socket.h>

#include "lib/base/util.h"

struct users;

struct users *users_new(uid_t owner);
void users_free(struct users *users);

/* Asks the kernel who is calling, and counts the connection. False if it is one too many: the caller has then been told
 * so, and the descriptor is closed. */
bool users_admit(struct users *users, int fd, struct ucred *caller);
/* Once for each connection that was admitted. */
void users_release(struct users *users, uid_t uid);
bool users_limit_applies(const struct users *users, uid_t uid);
