#include "daemon/relay/identity.h"

#include <errno.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/privsep/broker.h"
#include "lib/statedir/membership.h"

struct identity {
    int broker;
    Membership *membership;
    struct tls *tls;
};

/* NULL unless both keys are whole. */
static Membership *read_sound(int fd)
{
    Membership *membership = fd < 0 ? NULL : membership_read_fd(fd, NULL);
    if (membership && membership->secret_key.len == KEY_SIZE && membership->cluster_key.len == KEY_SIZE)
        return membership;
    record_free(membership);
    return NULL;
}

static struct key32 secret_of(const Membership *membership)
{
    struct key32 secret;
    key_take(membership->secret_key, &secret);
    return secret;
}

struct identity *identity_load(int broker, struct error *err)
{
    SCOPED_FD fd = broker_open_membership(broker);
    if (fd < 0 && errno != ENOENT) {
        error_set(err, "cannot read this machine's membership: %s", strerror(errno));
        return NULL;
    }
    Membership *membership = read_sound(fd);
    if (!membership) {
        error_set(err, "this machine's membership is damaged");
        error_hint(err, "join it again, with a line from `berth token`");
        return NULL;
    }
    struct key32 secret = secret_of(membership);
    struct identity *identity = xcalloc(1, sizeof(*identity));
    *identity = (struct identity){.broker = broker, .membership = membership, .tls = tls_new(&secret, err)};
    if (identity->tls)
        return identity;
    identity_free(identity);
    return NULL;
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    tls_free(identity->tls);
    record_free(identity->membership);
    free(identity);
}

const Membership *identity_membership(const struct identity *identity)
{
    return identity->membership;
}

struct tls *identity_tls(const struct identity *identity)
{
    return identity->tls;
}

bool identity_refresh(struct identity *identity)
{
    SCOPED_FD fd = broker_open_membership(identity->broker);
    if (fd < 0)
        return errno != ESTALE;
    Membership *fresh = read_sound(fd);
    if (!fresh)
        return true;
    struct key32 secret = secret_of(fresh);
    if (!key_equals(&secret, identity->membership->secret_key)) {
        struct tls *tls = tls_new(&secret, &(struct error){0});
        if (!tls) {
            record_free(fresh);
            return true;
        }
        tls_free(identity->tls);
        identity->tls = tls;
    }
    fresh->forwards = identity->membership->forwards; /* the sockets were chosen at the start */
    record_free(identity->membership);
    identity->membership = fresh;
    return true;
}

static bool is_stored(const struct identity *identity, const struct buf *packed)
{
    SCOPED(buf, stored);
    SCOPED_FD fd = broker_open_membership(identity->broker);
    if (fd < 0 || !fd_read_all(fd, LARGEST_MEMBERSHIP, &stored))
        return false;
    return stored.size == packed->size && memcmp(buf_text(&stored), buf_text(packed), stored.size) == 0;
}

void identity_save_addresses(const struct identity *identity, const struct words *addresses)
{
    SCOPED(buf, packed);
    Membership next = *identity->membership;
    if (!next.joined)
        return;
    RECORD_BORROW(&next, addresses, addresses);
    record_pack(&packed, &next);
    if (!is_stored(identity, &packed) &&
        !broker_replace_file(identity->broker, BROKER_MEMBERSHIP, packed.data, packed.size))
        log_line("cannot write this machine's membership: %s", strerror(errno));
}
