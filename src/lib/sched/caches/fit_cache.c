#include "lib/sched/caches/fit_cache.h"

/* An answer holds while its version is the cache's. */
struct fit_answer {
    uint64_t version, mem_mb;
};

struct class_fits {
    struct fit_answer no[STRICTNESSES];  /* nothing with this much memory or more fits */
    struct fit_answer yes[STRICTNESSES]; /* all with this much or less do */
};

struct fit_cache {
    const struct books_view *books;
    uint64_t no_version, yes_version;
    struct side_table classes;
};

struct fit_cache *fit_cache_new(const struct books_view *books)
{
    struct fit_cache *cache = xcalloc(1, sizeof(*cache));
    cache->books = books;
    cache->classes = side_table_for(sizeof(struct class_fits), NULL);
    fit_cache_note_gain(cache); /* so that a zeroed answer does not hold */
    return cache;
}

void fit_cache_free(struct fit_cache *cache)
{
    side_table_done(&cache->classes);
    free(cache);
}

void fit_cache_note_gain(struct fit_cache *cache)
{
    cache->no_version++;
    cache->yes_version++;
}

void fit_cache_note_start(struct fit_cache *cache)
{
    cache->yes_version++;
}

bool fit_cache_rules_out(const struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    const struct class_fits *fits = side_table_find(&cache->classes, shape_slot_of_class(shape));
    if (!fits || cache->books->is_naive)
        return false;
    return fits->no[strictness].version == cache->no_version && shape_size(shape).mem_mb >= fits->no[strictness].mem_mb;
}

void fit_cache_note_misfit(struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    struct class_fits *fits = side_table_at(&cache->classes, shape_slot_of_class(shape));
    fits->no[strictness] = (struct fit_answer){.version = cache->no_version, .mem_mb = shape_size(shape).mem_mb};
}

bool fit_cache_fits(struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    struct class_fits *fits = side_table_at(&cache->classes, shape_slot_of_class(shape));
    struct fit_answer *yes = &fits->yes[strictness];
    uint64_t mem_mb = shape_size(shape).mem_mb;
    if (yes->version == cache->yes_version && mem_mb <= yes->mem_mb && !cache->books->is_naive)
        return true;
    if (!books_fit_free(cache->books, shape_demand_at(shape, strictness))) {
        fit_cache_note_misfit(cache, shape, strictness);
        return false;
    }
    *yes = (struct fit_answer){.version = cache->yes_version, .mem_mb = mem_mb};
    return true;
}
