#include "daemon/controller/core/user_cache.h"

#include "lib/base/map.h"
#include "lib/base/text.h"

enum { NAME_KEPT_US = 60000000, MISS_KEPT_US = 1000000 };
/* A source that is down can look like one that has no such user, so a name outlasts a no for a while. */
enum { NAME_DOUBTED_US = 600000000 };
/* Other machines choose the ids that are asked about. */
enum { MAX_REMEMBERED = 200000 };

struct entry {
    enum lookup outcome; /* never LOOKUP_UNSURE */
    bool is_confirmed;   /* the service's last answer found it */
    int64_t expiry_us;
    int64_t denied_us; /* since when the service has said no to what it once found; or 0 */
    gid_t gid;         /* a user's primary group */
    struct buf name;
};

struct user_cache {
    const struct name_service *service;
    int64_t (*steady_us)(void *context);
    void *context;
    struct map users, groups; /* id to struct entry */
    struct map memberships;   /* "UID GID GROUP" to a bool: the last good answer */
    uint64_t failures;
};

struct user_cache *user_cache_new(const struct name_service *service, int64_t (*steady_us)(void *context),
                                  void *context)
{
    struct user_cache *cache = xcalloc(1, sizeof(*cache));
    cache->service = service;
    cache->steady_us = steady_us;
    cache->context = context;
    return cache;
}

static void entry_free(void *entry)
{
    buf_done(&((struct entry *)entry)->name);
    free(entry);
}

void user_cache_free(struct user_cache *cache)
{
    if (!cache)
        return;
    map_clear(&cache->users, entry_free);
    map_clear(&cache->groups, entry_free);
    map_clear(&cache->memberships, free);
    free(cache);
}

uint64_t user_cache_failures(const struct user_cache *cache)
{
    return cache->failures;
}

static struct entry *find_entry(struct map *entries, uint32_t id)
{
    struct entry *entry = map_get(entries, &id, sizeof(id));
    if (entry)
        return entry;
    if (entries->count >= MAX_REMEMBERED)
        map_clear(entries, entry_free);
    entry = xcalloc(1, sizeof(*entry));
    entry->outcome = LOOKUP_FAILED;
    entry->expiry_us = INT64_MIN;
    map_put(entries, &id, sizeof(id), entry);
    return entry;
}

static void refresh(struct user_cache *cache, struct entry *entry, uint32_t id, bool of_user)
{
    SCOPED(buf, name);
    gid_t gid = id;
    enum lookup outcome = of_user ? cache->service->user(cache->context, id, &name, &gid)
                                  : cache->service->group(cache->context, id, &name);
    int64_t now_us = MAX(1, cache->steady_us(cache->context));
    entry->expiry_us = now_us + (outcome == LOOKUP_FOUND ? NAME_KEPT_US : MISS_KEPT_US);
    entry->is_confirmed = outcome == LOOKUP_FOUND;
    if (outcome != LOOKUP_NONE)
        entry->denied_us = 0;
    else if (!entry->denied_us)
        entry->denied_us = now_us;
    bool is_gone = entry->denied_us && now_us - entry->denied_us >= NAME_DOUBTED_US;
    if (entry->outcome == LOOKUP_FOUND && outcome != LOOKUP_FOUND && !is_gone)
        return;
    entry->outcome = outcome == LOOKUP_UNSURE ? LOOKUP_NONE : outcome;
    entry->gid = gid;
    buf_resize(&entry->name, 0);
    if (outcome == LOOKUP_FOUND)
        buf_puts(&entry->name, buf_text(&name));
    else
        buf_number(&entry->name, id);
}

static const struct entry *look_up(struct user_cache *cache, uint32_t id, bool of_user)
{
    struct entry *entry = find_entry(of_user ? &cache->users : &cache->groups, id);
    if (cache->steady_us(cache->context) >= entry->expiry_us)
        refresh(cache, entry, id, of_user);
    if (entry->outcome == LOOKUP_FAILED)
        cache->failures++;
    return entry;
}

void user_cache_recall(struct user_cache *cache, uid_t uid, const char *name, gid_t gid)
{
    struct entry *entry = find_entry(&cache->users, uid);
    if (entry->expiry_us != INT64_MIN || !*name || parse_u32(name, &(uint32_t){0}))
        return;
    entry->outcome = LOOKUP_FOUND;
    entry->gid = gid;
    buf_resize(&entry->name, 0);
    buf_puts(&entry->name, name);
}

const char *user_cache_name(struct user_cache *cache, uid_t uid)
{
    return buf_text(&look_up(cache, uid, true)->name);
}

bool user_cache_finds_user(struct user_cache *cache, uid_t uid)
{
    return look_up(cache, uid, true)->is_confirmed;
}

const char *user_cache_group_name(struct user_cache *cache, gid_t gid)
{
    return buf_text(&look_up(cache, gid, false)->name);
}

gid_t user_cache_primary_group(struct user_cache *cache, uid_t uid)
{
    return look_up(cache, uid, true)->gid;
}

bool user_cache_find_uid(struct user_cache *cache, const char *name, uid_t *uid)
{
    enum lookup outcome = cache->service->uid_of(cache->context, name, uid);
    if (outcome == LOOKUP_FAILED)
        cache->failures++;
    return outcome == LOOKUP_FOUND;
}

static enum lookup ask_membership(struct user_cache *cache, const struct entry *user, gid_t own, const char *group)
{
    gid_t wanted;
    enum lookup outcome = LOOKUP_FOUND;
    if (!parse_u32(group, &wanted))
        outcome = cache->service->gid_of(cache->context, group, &wanted);
    if (outcome != LOOKUP_FOUND || wanted == own)
        return outcome;
    if (user->outcome != LOOKUP_FOUND)
        return user->outcome;
    return cache->service->membership(cache->context, buf_text(&user->name), own, wanted);
}

/* A change of groups counts at once, so the service is asked each time. */
static bool is_member(struct user_cache *cache, uid_t uid, gid_t gid, const char *group)
{
    SCOPED(buf, key);
    enum lookup outcome = ask_membership(cache, look_up(cache, uid, true), gid, group);
    buf_printf(&key, "%u %u %s", uid, gid, group);
    bool *last = map_get_text(&cache->memberships, key.data);
    if (last && (outcome == LOOKUP_FAILED || outcome == LOOKUP_UNSURE))
        return *last;
    if (outcome == LOOKUP_FAILED) {
        cache->failures++;
        return false;
    }
    if (!last && cache->memberships.count >= MAX_REMEMBERED)
        map_clear(&cache->memberships, free);
    if (!last)
        map_put_text(&cache->memberships, key.data, last = xcalloc(1, sizeof(*last)));
    *last = outcome == LOOKUP_FOUND;
    return *last;
}

bool user_cache_may_have_group(struct user_cache *cache, uid_t uid, gid_t gid)
{
    SCOPED(buf, group);
    const struct entry *user = look_up(cache, uid, true);
    if (user->outcome != LOOKUP_FOUND)
        return false; /* no group can be checked */
    buf_number(&group, gid);
    return is_member(cache, uid, user->gid, group.data);
}

bool user_cache_is_in_any(struct user_cache *cache, uid_t uid, gid_t gid, const char *groups)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, groups, ",", &names);
    VEC_EACH (name, &names)
        if (is_member(cache, uid, gid, *name))
            return true;
    return false;
}
