/* Keys and digests. A key is Ed25519's raw bytes, and any random bytes make a secret one. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "lib/base/buf.h"

enum { KEY_SIZE = 32, TOKEN_SECRET_SIZE = 16 };

struct key32 {
    uint8_t bytes[KEY_SIZE];
};

/* False if there are not KEY_SIZE bytes. */
bool key_take(ProtobufCBinaryData data, struct key32 *key);
bool key_equals(const struct key32 *key, ProtobufCBinaryData data);
/* Borrows the key. */
ProtobufCBinaryData key_data(const struct key32 *key);

struct key32 key_random(void);
struct key32 key_public(const struct key32 *secret);
struct key32 key_digest(ProtobufCBinaryData data);
