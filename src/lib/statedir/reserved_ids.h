/* The user and group ids that Berth's processes take when they give up root and no account has been made for them.
 *
 * A shared account will not do: any process of "nobody" can signal the others, and jobs may run as it. These ids lie in
 * 65520 to 65531, which Debian keeps back and systemd leaves unused, and which a container with 65536 ids still has.
 * Each role has four of its own, and takes the first that the name service gives to no user and no group. The
 * controller runs no job from another machine for an id without an account. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

enum reserved_role {
    RESERVED_CONTROLLER, /* owns the state directory, and is trusted as root is */
    RESERVED_RELAY,      /* owns nothing, and is trusted by nobody */
    RESERVED_WEB,        /* likewise */
};

/* The number is both the user's and the group's. */
bool reserved_id_find(enum reserved_role role, uid_t *id, struct error *err);
/* The same, for a caller that has its own way to ask whether no user and no group has an id. */
typedef bool id_test(void *context, uid_t id);
bool reserved_id_choose(enum reserved_role role, id_test *is_free, void *context, uid_t *id, struct error *err);
/* Whether the id is one of the role's, and no account has it. */
bool uid_is_reserved(uid_t uid, enum reserved_role role);
/* False in a user namespace that lacks them, where "root" is an ordinary user of the machine. */
bool reserved_ids_exist(void);
