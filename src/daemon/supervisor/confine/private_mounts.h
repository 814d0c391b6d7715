/* A mount namespace in which a job has its own /tmp, /dev/shm and the like.
 *
 * Nothing is mounted outside it, and nothing that is mounted in it reaches the node. So it needs no undoing: it goes
 * with the last process and descriptor that have it. This may wait for a disk, and is not for the supervisor's loop. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/text.h"

struct mount_plan {
    const JobNamespace *space;
    const struct local_node *node;
    uint32_t job_id;
    uid_t uid;
    const char *user;
    const char *const *sources; /* for each of the namespace's folders, the one that holds it; NULL for a tmpfs */
};

/* False, with the error set, if this process may not make one. */
bool private_mounts_are_allowed(struct error *err);
/* The path of one of the namespace's folders for that job. */
const char *private_mounts_target(struct arena *arena, const struct mount_plan *plan, const PrivateDir *dir);
/* Returns the namespace's descriptor, and leaves the process in the one that it had. If it returns -1, `*is_users` says
 * whether it failed at a path that is the user's own. */
int private_mounts_make(const struct mount_plan *plan, bool *is_users, struct error *err);
