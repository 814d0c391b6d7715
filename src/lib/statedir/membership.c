#include "lib/statedir/membership.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/files.h"

enum { LARGEST_FILE = 1 << 20 };

static const char *path_in(struct arena *arena, const char *state)
{
    return path_join(arena, state, "membership");
}

bool membership_exists(const char *state)
{
    SCOPED(arena, arena);
    return access(path_in(&arena, state), F_OK) == 0;
}

Membership *membership_read(const char *state, struct arena *arena)
{
    SCOPED(arena, own);
    SCOPED(buf, packed);
    Membership *membership = file_read(path_in(&own, state), LARGEST_FILE, &packed)
                                 ? record_unpack(&membership__descriptor, arena, buf_text(&packed), packed.size)
                                 : NULL;
    if (!membership || membership->role)
        return membership;
    record_free(arena ? NULL : membership);
    return NULL;
}

bool membership_write(const char *state, const Membership *membership, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, packed);
    SCOPED(buf, before);
    const char *path = path_in(&arena, state), *draft = arena_printf(&arena, "%s.%d", path, getpid());
    record_pack(&packed, membership);
    if (file_read(path, LARGEST_FILE, &before) && before.size == packed.size &&
        memcmp(buf_text(&before), buf_text(&packed), packed.size) == 0)
        return true;
    SCOPED_FD fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    SCOPED_FD dir = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && fd_write_all(fd, packed.data, packed.size) && fsync(fd) == 0 && rename(draft, path) == 0 &&
        fsync(dir) == 0)
        return true;
    error_set(err, "cannot write %s: %s", path, strerror(errno));
    unlink(draft);
    return false;
}

void membership_remove(const char *state)
{
    SCOPED(arena, arena);
    unlink(path_in(&arena, state));
}
