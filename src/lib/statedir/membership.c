#include "lib/statedir/membership.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/statedir/paths.h"

bool membership_exists(const char *state)
{
    SCOPED(arena, arena);
    return access(state_membership_file(&arena, state), F_OK) == 0;
}

Membership *membership_read_fd(int fd, struct arena *arena)
{
    SCOPED(buf, packed);
    if (!fd_read_all(fd, LARGEST_MEMBERSHIP, &packed))
        return NULL;
    Membership *membership = record_unpack(&membership__descriptor, arena, buf_text(&packed), packed.size);
    if (!membership || membership->role)
        return membership;
    if (!arena)
        record_free(membership);
    return NULL;
}

Membership *membership_read(const char *state, struct arena *arena)
{
    SCOPED(arena, scratch);
    SCOPED_FD fd = open(state_membership_file(&scratch, state), O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : membership_read_fd(fd, arena);
}

bool membership_write_packed(const char *state, const void *packed, size_t size, struct error *err)
{
    SCOPED(arena, arena);
    const char *path = state_membership_file(&arena, state);
    if (!file_replace_durably(path, packed, size, 0600))
        return FAIL(err, "cannot write %s: %s", path, strerror(errno));
    return true;
}

bool membership_write(const char *state, const Membership *membership, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(buf, packed);
    SCOPED(buf, before);
    record_pack(&packed, membership);
    bool is_unchanged = file_read(state_membership_file(&arena, state), LARGEST_MEMBERSHIP, &before) &&
                        before.size == packed.size && memcmp(buf_text(&before), buf_text(&packed), packed.size) == 0;
    return is_unchanged || membership_write_packed(state, packed.data, packed.size, err);
}

void membership_remove(const char *state)
{
    SCOPED(arena, arena);
    unlink(state_membership_file(&arena, state));
}
