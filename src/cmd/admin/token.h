/* What follows `berth join`: the controllers' addresses, and a token. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/net/keys.h"

/* It holds both, so that a machine can check the controller before it sends the secret. Its text is these bytes. */
struct token {
    struct key32 cluster_key;
    uint8_t secret[TOKEN_SECRET_SIZE];
};

/* Appends "ADDRESSES TOKEN", quoted for a shell. */
void token_format(struct buf *out, char *const *addresses, size_t count, const struct token *token);
bool token_parse(const char *text, struct token *token, struct error *err);
