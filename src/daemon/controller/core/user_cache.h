/* The users and groups that the controller's machine knows.
 *
 * A name service can be slow, so names are remembered for a while. It can also fail, and a failure is never taken for a
 * "no": the last good answer stands, and where there is none the look-up counts as failed. A caller that must not act
 * on a guess compares user_cache_failures() before and after. */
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

struct user_cache;

/* The service must outlast it. `context` goes to the service and to the clock. */
struct user_cache *user_cache_new(const struct name_service *service, int64_t (*steady_us)(void *context),
                                  void *context);
void user_cache_free(struct user_cache *cache);

/* Rises with each question that got no answer, now or earlier. */
uint64_t user_cache_failures(const struct user_cache *cache);

/* A name from before a restart, which stands as the last good answer until the service gives another. */
void user_cache_recall(struct user_cache *cache, uid_t uid, const char *name, gid_t gid);

/* The number as text if it has no name. Valid until the next call. */
const char *user_cache_name(struct user_cache *cache, uid_t uid);
const char *user_cache_group_name(struct user_cache *cache, gid_t gid);
/* By the service's last answer, and not by the last good one. */
bool user_cache_finds_user(struct user_cache *cache, uid_t uid);
/* The uid itself for a user who is not known. */
gid_t user_cache_primary_group(struct user_cache *cache, uid_t uid);
/* `*uid` is left alone if there is no such user. */
bool user_cache_find_uid(struct user_cache *cache, const char *name, uid_t *uid);
/* Whether the user is known here, and has that group. */
bool user_cache_may_have_group(struct user_cache *cache, uid_t uid, gid_t gid);
/* Whether a process with these ids is in any of a comma-separated list of groups, each a name or a number. */
bool user_cache_is_in_any(struct user_cache *cache, uid_t uid, gid_t gid, const char *groups);
