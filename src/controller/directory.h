/* The machine's users and groups. Names are remembered for a while, since a directory service can be slow. */
#pragma once

#include <sys/types.h>

#include "base/map.h"

/* Zeroed means empty. */
struct directory {
    struct map users, groups;
    int64_t forget_at_ms;
};

void directory_done(struct directory *directory);

/* The number as text if it has no name. Valid until the next call. */
const char *directory_user(struct directory *directory, uid_t uid);
const char *directory_group(struct directory *directory, gid_t gid);
bool directory_is_member(struct directory *directory, uid_t uid, gid_t gid, const char *group);
/* Of a user who is not known here, any group but root's is believed. */
bool directory_may_have_group(uid_t uid, gid_t gid);
