#include "lib/sched/caches/fit_cache.h"

/* An answer holds while its version is the cache's. */
struct fit_answer {
    uint64_t version;
    struct shape_size size; /* with no time */
};

/* Of a class or a lane. */
struct group_fits {
    struct fit_answer no[STRICTNESSES];  /* nothing of this size or more fits */
    struct fit_answer yes[STRICTNESSES]; /* all of this size or less do */
};

struct fit_cache {
    const struct books_view *books;
    uint64_t no_version, yes_version;
    struct side_table classes, lanes;
};

struct fit_cache *fit_cache_new(const struct books_view *books)
{
    struct fit_cache *cache = xcalloc(1, sizeof(*cache));
    cache->books = books;
    cache->classes = side_table_for(sizeof(struct group_fits), NULL);
    cache->lanes = side_table_for(sizeof(struct group_fits), NULL);
    fit_cache_note_gain(cache); /* so that a zeroed answer does not hold */
    return cache;
}

void fit_cache_free(struct fit_cache *cache)
{
    side_table_done(&cache->classes);
    side_table_done(&cache->lanes);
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

static struct shape_size size_of(const struct shape *shape)
{
    return shape_size_timeless(shape_size(shape));
}

static bool says_no(const struct fit_cache *cache, const struct group_fits *fits, const struct shape *shape,
                    enum strictness strictness)
{
    if (!fits || cache->books->is_naive)
        return false;
    return fits->no[strictness].version == cache->no_version &&
           shape_size_is_at_least(size_of(shape), fits->no[strictness].size);
}

static bool says_yes(const struct fit_cache *cache, const struct group_fits *fits, const struct shape *shape,
                     enum strictness strictness)
{
    const struct fit_answer *yes = &fits->yes[strictness];
    return yes->version == cache->yes_version && shape_size_is_at_least(yes->size, size_of(shape)) &&
           !cache->books->is_naive;
}

/* Returns the answer. */
static bool note(const struct fit_cache *cache, struct group_fits *fits, const struct shape *shape,
                 enum strictness strictness, bool answer)
{
    if (answer)
        fits->yes[strictness] = (struct fit_answer){.version = cache->yes_version, .size = size_of(shape)};
    else
        fits->no[strictness] = (struct fit_answer){.version = cache->no_version, .size = size_of(shape)};
    return answer;
}

static bool goes_by_lane(const struct fit_cache *cache, const struct shape *shape)
{
    return books_tell_users_apart(cache->books, shape_request(shape));
}

bool fit_cache_rules_out(const struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    if (says_no(cache, side_table_find(&cache->classes, shape_slot_of_class(shape)), shape, strictness))
        return true;
    return goes_by_lane(cache, shape) &&
           says_no(cache, side_table_find(&cache->lanes, shape_slot_of_lane(shape)), shape, strictness);
}

void fit_cache_note_misfit(struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    if (goes_by_lane(cache, shape))
        note(cache, side_table_at(&cache->lanes, shape_slot_of_lane(shape)), shape, strictness, false);
    else
        note(cache, side_table_at(&cache->classes, shape_slot_of_class(shape)), shape, strictness, false);
}

bool fit_cache_class_fits(struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    struct group_fits *fits = side_table_at(&cache->classes, shape_slot_of_class(shape));
    if (says_yes(cache, fits, shape, strictness))
        return true;
    if (says_no(cache, fits, shape, strictness))
        return false;
    return note(cache, fits, shape, strictness, books_fit_free(cache->books, shape_demand_at(shape, strictness)));
}

bool fit_cache_fits(struct fit_cache *cache, const struct shape *shape, enum strictness strictness)
{
    if (!fit_cache_class_fits(cache, shape, strictness))
        return false;
    if (!goes_by_lane(cache, shape))
        return true;

    struct group_fits *fits = side_table_at(&cache->lanes, shape_slot_of_lane(shape));
    if (says_yes(cache, fits, shape, strictness))
        return true;
    if (says_no(cache, fits, shape, strictness))
        return false;
    const struct demand *demand = shape_demand_at(shape, strictness);
    return note(cache, fits, shape, strictness, books_fit_free_for(cache->books, demand, shape_tenant(shape).uid));
}
