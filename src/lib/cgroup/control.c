#include "lib/cgroup/control.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "lib/base/sysfs.h"

bool cgroup_is_v2(const char *dir)
{
    struct statfs facts;
    return statfs(dir, &facts) == 0 && facts.f_type == CGROUP2_SUPER_MAGIC;
}

bool cgroup_write(const char *dir, const char *name, const char *text, struct error *err)
{
    if (!sysfs_write(dir, name, text))
        return FAIL(err, "cannot write %s to %s/%s: %s", text, dir, name, strerror(errno));
    return true;
}
