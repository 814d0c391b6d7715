#include "daemon/relay/revoked.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/statedir/paths.h"

enum { LARGEST_FILE = 1 << 20, READ_SIZE = 128 * KEY_SIZE };

bool revoked_open(const char *state, struct revoked_file *file, struct error *err)
{
    SCOPED(arena, arena);
    const char *path = state_revoked_file(&arena, state);
    file->writer = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);
    file->reader = file->writer < 0 ? -1 : open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file->reader >= 0)
        return true;
    fd_close(&file->writer);
    return FAIL(err, "cannot open %s: %s", path, strerror(errno));
}

void revoked_close(struct revoked_file *file)
{
    fd_close(&file->reader);
    fd_close(&file->writer);
}

/* By position, since every tunnel shares the descriptor's offset. */
void revoked_read(int reader, struct buf *keys)
{
    for (off_t at = 0; at < LARGEST_FILE; at += READ_SIZE) {
        ssize_t size = pread(reader, buf_reserve(keys, READ_SIZE), READ_SIZE, at);
        buf_resize(keys, keys->size + (size_t)MAX(size, 0));
        if (size < READ_SIZE)
            return;
    }
}

void revoked_write(const struct revoked_file *file, ProtobufCBinaryData keys)
{
    SCOPED(buf, before);
    if (keys.len == 0)
        return;
    revoked_read(file->reader, &before);
    if (before.size == keys.len && memcmp(buf_text(&before), keys.data, keys.len) == 0)
        return;
    errno = ENOSPC; /* for a write that falls short */
    if (pwrite(file->writer, keys.data, keys.len, 0) != (ssize_t)keys.len ||
        ftruncate(file->writer, (off_t)keys.len) != 0)
        log_line("cannot write down the revoked keys: %s", strerror(errno));
}

bool revoked_has(int reader, const struct key32 *key)
{
    SCOPED(buf, keys);
    revoked_read(reader, &keys);
    for (size_t at = 0; at + KEY_SIZE <= keys.size; at += KEY_SIZE)
        if (memcmp(keys.data + at, key->bytes, KEY_SIZE) == 0)
            return true;
    return false;
}
