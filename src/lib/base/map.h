/* A hash table from bytes to pointers. Keys are copied; values are borrowed. Zeroed means empty. */
#pragma once

#include "lib/base/util.h"

struct map {
    struct map_entry **buckets;
    size_t bucket_count, count;
};

/* Frees the table, first calling `release` on each value if it is not NULL. */
void map_clear(struct map *map, void (*release)(void *value));
/* In no particular order. */
void map_visit(const struct map *map, void (*visit)(void *context, void *value), void *context);
void map_done(struct map *map);

void *map_get(const struct map *map, const void *key, size_t size);
void map_put(struct map *map, const void *key, size_t size, void *value);
/* Removes the key and returns its value, or NULL. */
void *map_take(struct map *map, const void *key, size_t size);

static inline void *map_get_text(const struct map *map, const char *key)
{
    return map_get(map, key, strlen(key));
}

static inline void map_put_text(struct map *map, const char *key, void *value)
{
    map_put(map, key, strlen(key), value);
}
