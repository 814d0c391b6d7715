/* hash: FNV-1a. It is quick and spreads short keys well, but it does not resist an attacker.
 *
 * The values are those of the published algorithm, so they may be used in names that outlive a release. */
#pragma once

#include "lib/base/util.h"

static inline uint64_t fnv1a(uint64_t basis, uint64_t prime, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = basis;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * prime;
    return hash;
}

static inline uint64_t hash64(const void *data, size_t size)
{
    return fnv1a(0xcbf29ce484222325, 0x100000001b3, data, size);
}

static inline uint32_t hash32(const void *data, size_t size)
{
    return (uint32_t)fnv1a(0x811c9dc5, 0x1000193, data, size);
}
