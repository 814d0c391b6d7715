/* TLS 1.3 under a channel. Each side proves that it holds a key; no certificate authority, name or date counts. */
#pragma once

#include "lib/net/keys.h"
#include "lib/wire/channel.h"

struct tls;

struct tls *tls_new(const struct key32 *secret, struct error *err);
/* Channels that use it may outlive it. */
void tls_free(struct tls *tls);

/* Both take over an open channel. The handshake happens as it is used, and nothing that is sent leaves before its end.
 * The first goes on only with a server that holds `expected`. The second takes any key, for the caller to judge. */
void tls_connect(struct tls *tls, struct channel *channel, const struct key32 *expected);
void tls_accept(struct tls *tls, struct channel *channel);

/* False until the handshake is over. */
bool tls_peer_key(const struct channel *channel, struct key32 *key);
/* Why it broke, or "" if it was only closed. */
const char *tls_trouble(const struct channel *channel);
