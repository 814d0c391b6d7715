/* The machine's users and groups. Names are remembered for a while, since a directory service can be slow. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* Zeroed means empty. */
struct accounts {
    struct map users, groups;
    int64_t forget_at_ms;
};

void accounts_done(struct accounts *accounts);

/* The number as text if it has no name. Valid until the next call. */
const char *accounts_user(struct accounts *accounts, uid_t uid);
const char *accounts_group(struct accounts *accounts, gid_t gid);
bool accounts_is_member(struct accounts *accounts, uid_t uid, gid_t gid, const char *group);
