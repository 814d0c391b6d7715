/* What follows `berth join`: the controllers' addresses, and a token. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"

/* The token holds both, so that a machine can check the controller before it sends the secret. */
struct invitation {
    uint8_t cluster_key[32], secret[16];
};

void invitation_format(struct buf *out, char *const *addresses, size_t count, const struct invitation *invitation);
bool invitation_read(const char *token, struct invitation *invitation, struct error *err);
