#include "lib/sched/shape/request_key.h"

/* Most of a request's words are 0. So the key has only the others, each after its number, and then a 0. */
void request_key_add(struct buf *key, const struct request *request)
{
    enum { WORDS = sizeof(*request) / sizeof(uint64_t) };
    _Static_assert(WORDS < UINT8_MAX && sizeof(*request) % sizeof(uint64_t) == 0, "a word's number takes one byte");
    char *out = buf_reserve(key, WORDS * (1 + sizeof(uint64_t)) + 1);
    size_t size = 0;
    for (size_t i = 0; i < WORDS; i++) {
        uint64_t word;
        memcpy(&word, (const char *)request + i * sizeof(word), sizeof(word));
        if (!word)
            continue;
        out[size++] = (char)(i + 1);
        memcpy(out + size, &word, sizeof(word));
        size += sizeof(word);
    }
    out[size++] = 0;
    buf_resize(key, key->size + size);
}
