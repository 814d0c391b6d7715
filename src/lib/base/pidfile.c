#include "lib/base/pidfile.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* The descriptor is never closed, since that would drop the lock. */
bool pidfile_claim(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd < 0)
        return FAIL(err, "cannot open %s: %s", path, strerror(errno));
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return FAIL(err, "%s is held by a process that is still running", path);
    if (ftruncate(fd, 0) != 0 || dprintf(fd, "%d\n", getpid()) < 0)
        return FAIL(err, "cannot write %s: %s", path, strerror(errno));
    return true;
}

pid_t pidfile_holder(const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}
