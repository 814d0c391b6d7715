/* The keys that have been revoked. They are in a file, since tunnels outlive the relay that forked them. */
#include <errno.h>

#include "daemon/relay/relay.h"
#include "lib/base/files.h"
#include "lib/base/log.h"

enum { LARGEST_FILE = 1 << 20 };

static const char *path_in(struct arena *arena, const char *state)
{
    return path_join(arena, state, "revoked");
}

void revoked_write(const char *state, ProtobufCBinaryData keys)
{
    SCOPED(arena, arena);
    if (keys.len && !file_replace_bytes(path_in(&arena, state), keys.data, keys.len, 0644))
        log_line("cannot write %s: %s", path_in(&arena, state), strerror(errno));
}

void revoked_read(const char *state, struct buf *keys)
{
    SCOPED(arena, arena);
    file_read(path_in(&arena, state), LARGEST_FILE, keys);
}

bool revoked_has_peer(const char *state, const struct channel *far)
{
    SCOPED(buf, keys);
    struct key32 key;
    revoked_read(state, &keys);
    if (!tls_peer_key(far, &key))
        return false;
    for (size_t at = 0; at + KEY_SIZE <= keys.size; at += KEY_SIZE)
        if (memcmp(keys.data + at, key.bytes, KEY_SIZE) == 0)
            return true;
    return false;
}
