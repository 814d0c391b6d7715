/* The questions that the controller has about users and groups, and how a service that may be slow answers them. */
#pragma once

#include <sys/types.h>

#include "lib/base/buf.h"

enum lookup {
    LOOKUP_FOUND,
    LOOKUP_NONE,   /* the service says that there is no such entry */
    LOOKUP_UNSURE, /* the sources that answered have none, but one did not answer */
    LOOKUP_FAILED,
};

/* Each may block, and may be called on any thread. The results are set only for LOOKUP_FOUND. */
struct name_service {
    enum lookup (*user)(void *context, uid_t uid, struct buf *name, gid_t *gid);
    enum lookup (*group)(void *context, gid_t gid, struct buf *name);
    enum lookup (*uid_of)(void *context, const char *name, uid_t *uid);
    enum lookup (*gid_of)(void *context, const char *name, gid_t *gid);
    /* Whether the user, who has the group `own`, is also in `wanted`. */
    enum lookup (*membership)(void *context, const char *user, gid_t own, gid_t wanted);
};

enum name_kind {
    NAME_OF_USER,  /* of `uid`, with the primary group as the answer's id */
    NAME_OF_GROUP, /* of `gid` */
    UID_OF_NAME,   /* of `text` */
    IS_IN_GROUPS,  /* whether a process with `uid` and `gid` is in any of the list in `text` */
};

struct name_question {
    enum name_kind kind;
    uid_t uid;
    gid_t gid;
    const char *text;
};

struct name_answer {
    enum lookup outcome;
    uint32_t id;
    struct buf name;
};

void name_answer_done(struct name_answer *answer);
/* Takes as long as the service does. The answer must be zeroed. */
void name_service_ask(const struct name_service *service, void *context, const struct name_question *question,
                      struct name_answer *answer);
