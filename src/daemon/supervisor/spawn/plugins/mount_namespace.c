#include "daemon/supervisor/spawn/plugins/mount_namespace.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

bool mount_namespace_enter(const struct spawn_job *job, struct error *err)
{
    if (job->mount_namespace < 0 || setns(job->mount_namespace, CLONE_NEWNS) == 0)
        return true;
    return FAIL(err, "cannot join the job's mount namespace: %s", strerror(errno));
}

static bool join(struct child *child, struct error *err)
{
    SCOPED_FD fd = child->job->mount_namespace;
    return fd < 0 || mount_namespace_enter(child->job, err);
}

const struct spawn_plugin mount_namespace_plugin = {
    .kinds = PROCESS_ALL_OF_USER,
    .stages[STAGE_DROP_ROOT] = join,
};
