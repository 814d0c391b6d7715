/* The users and groups that the controller's machine knows.
 *
 * A name service can be slow, so names are remembered for a while. It can also fail, and a failure is never taken for a
 * "no": the last good answer stands, and where there is none the look-up counts as failed. A caller that must not act
 * on a guess compares directory_failures() before and after. */
#pragma once

#include <sys/types.h>

#include "lib/base/buf.h"

enum lookup {
    LOOKUP_FOUND,
    LOOKUP_NONE,   /* the service says that there is no such entry */
    LOOKUP_UNSURE, /* the sources that answered have none, but one did not answer */
    LOOKUP_FAILED,
};

/* The results are set only for LOOKUP_FOUND. */
struct name_service {
    enum lookup (*user)(void *context, uid_t uid, struct buf *name, gid_t *gid);
    enum lookup (*group)(void *context, gid_t gid, struct buf *name);
    enum lookup (*uid_of)(void *context, const char *name, uid_t *uid);
    enum lookup (*gid_of)(void *context, const char *name, gid_t *gid);
    /* Whether the user, who has the group `own`, is also in `wanted`. */
    enum lookup (*membership)(void *context, const char *user, gid_t own, gid_t wanted);
};

struct directory;

/* The service must outlast it. `context` goes to the service and to the clock. */
struct directory *directory_new(const struct name_service *service, int64_t (*steady_us)(void *context), void *context);
void directory_free(struct directory *directory);

/* Rises with each question that got no answer, now or earlier. */
uint64_t directory_failures(const struct directory *directory);

/* A name from before a restart, which stands as the last good answer until the service gives another. */
void directory_recall(struct directory *directory, uid_t uid, const char *name, gid_t gid);

/* The number as text if it has no name. Valid until the next call. */
const char *directory_user(struct directory *directory, uid_t uid);
const char *directory_group(struct directory *directory, gid_t gid);
/* By the service's last answer, and not by the last good one. */
bool directory_finds_user(struct directory *directory, uid_t uid);
/* The uid itself for a user who is not known. */
gid_t directory_primary_group(struct directory *directory, uid_t uid);
/* `*uid` is left alone if there is no such user. */
bool directory_find_user(struct directory *directory, const char *name, uid_t *uid);
/* Whether a process with these ids is in the group, which is a name or a number. */
bool directory_is_member(struct directory *directory, uid_t uid, gid_t gid, const char *group);
/* Whether the user is known here, and has that group. */
bool directory_may_have_group(struct directory *directory, uid_t uid, gid_t gid);
