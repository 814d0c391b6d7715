#include "lib/net/keys.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

bool key_take(ProtobufCBinaryData data, struct key32 *key)
{
    if (data.len == KEY_SIZE)
        memcpy(key->bytes, data.data, KEY_SIZE);
    return data.len == KEY_SIZE;
}

bool key_equals(const struct key32 *key, ProtobufCBinaryData data)
{
    return data.len == KEY_SIZE && CRYPTO_memcmp(key->bytes, data.data, KEY_SIZE) == 0;
}

ProtobufCBinaryData key_data(const struct key32 *key)
{
    return (ProtobufCBinaryData){KEY_SIZE, (uint8_t *)key->bytes};
}

/* These fail only for want of memory or of randomness, and nothing may go on with a key of zeros. */

struct key32 key_random(void)
{
    struct key32 key;
    if (RAND_priv_bytes(key.bytes, KEY_SIZE) != 1)
        abort();
    return key;
}

struct key32 key_public(const struct key32 *secret)
{
    struct key32 key;
    EVP_PKEY *pair = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, secret->bytes, KEY_SIZE);
    if (!pair || EVP_PKEY_get_raw_public_key(pair, key.bytes, &(size_t){KEY_SIZE}) != 1)
        abort();
    EVP_PKEY_free(pair);
    return key;
}

struct key32 key_digest(ProtobufCBinaryData data)
{
    struct key32 digest;
    if (EVP_Digest(data.data, data.len, digest.bytes, NULL, EVP_sha256(), NULL) != 1)
        abort();
    return digest;
}
