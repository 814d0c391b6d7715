#include "lib/base/map.h"

#include "lib/base/hash.h"

struct map_entry {
    struct map_entry *next;
    void *value;
    size_t size;
    char key[];
};

/* Linear hashing: the table grows by one bucket at a time, so no change visits all the entries. There is memory for
 * the next power of two. */
static size_t room_for(size_t bucket_count)
{
    return (size_t)1 << (64 - __builtin_clzll(bucket_count - 1));
}

static struct map_entry **bucket_of(const struct map *map, const void *key, size_t size)
{
    uint64_t hash = hash64(key, size);
    size_t room = room_for(map->bucket_count), index = (hash ^ hash >> 32) & (room - 1);
    return &map->buckets[index < map->bucket_count ? index : index - room / 2];
}

static struct map_entry **find(const struct map *map, const void *key, size_t size)
{
    struct map_entry **link = bucket_of(map, key, size);
    while (*link && ((*link)->size != size || memcmp((*link)->key, key, size) != 0))
        link = &(*link)->next;
    return link;
}

/* The new bucket takes some of one old bucket's entries. */
static void grow(struct map *map)
{
    enum { FIRST_BUCKETS = 16 };
    if (!map->bucket_count) {
        map->buckets = xcalloc(FIRST_BUCKETS, sizeof(struct map_entry *));
        map->bucket_count = FIRST_BUCKETS;
        return;
    }
    size_t added = map->bucket_count++, room = room_for(map->bucket_count), split = added - room / 2;
    if (!split)
        map->buckets = xrealloc(map->buckets, room * sizeof(struct map_entry *));
    struct map_entry *entry = map->buckets[split];
    map->buckets[split] = map->buckets[added] = NULL;
    for (struct map_entry *next; entry; entry = next) {
        struct map_entry **bucket = bucket_of(map, entry->key, entry->size);
        next = entry->next;
        entry->next = *bucket;
        *bucket = entry;
    }
}

void map_visit(const struct map *map, void (*visit)(void *context, void *value), void *context)
{
    for (size_t i = 0; i < map->bucket_count; i++)
        for (const struct map_entry *entry = map->buckets[i]; entry; entry = entry->next)
            visit(context, entry->value);
}

void map_clear(struct map *map, void (*release)(void *value))
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        for (struct map_entry *entry = map->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (release)
                release(entry->value);
            free(entry);
        }
    }
    free(map->buckets);
    *map = (struct map){0};
}

void map_done(struct map *map)
{
    map_clear(map, NULL);
}

void *map_get(const struct map *map, const void *key, size_t size)
{
    struct map_entry *entry = map->count ? *find(map, key, size) : NULL;
    return entry ? entry->value : NULL;
}

void map_put(struct map *map, const void *key, size_t size, void *value)
{
    if (map->count >= map->bucket_count)
        grow(map);
    struct map_entry **link = find(map, key, size);
    if (!*link) {
        *link = xcalloc(1, sizeof(**link) + size);
        (*link)->size = size;
        memcpy((*link)->key, key, size);
        map->count++;
    }
    (*link)->value = value;
}

void *map_take(struct map *map, const void *key, size_t size)
{
    struct map_entry **link = map->count ? find(map, key, size) : NULL;
    if (!link || !*link)
        return NULL;
    struct map_entry *entry = *link;
    void *value = entry->value;
    *link = entry->next;
    free(entry);
    map->count--;
    return value;
}
