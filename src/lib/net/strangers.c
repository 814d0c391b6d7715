#include "lib/net/strangers.h"

#include <assert.h>
#include <sys/queue.h>

#include "lib/base/map.h"

/* Oldest first. */
TAILQ_HEAD(stranger_queue, stranger);

struct source {
    char *name;
    size_t count;
    struct stranger_queue members;
};

struct stranger {
    struct strangers *table;
    struct source *source;
    int64_t since_ms;
    void *owner;
    TAILQ_ENTRY(stranger) among_all, in_source;
};

struct strangers {
    struct stranger_limits limits;
    void (*evict)(void *owner);
    struct map sources; /* by name; only those that have a member */
    struct stranger_queue all;
    size_t count;
};

struct strangers *strangers_new(const struct stranger_limits *limits, void (*evict)(void *owner))
{
    assert(limits->per_source > 0 && limits->per_source <= limits->total);
    struct strangers *strangers = xcalloc(1, sizeof(*strangers));
    strangers->limits = *limits;
    strangers->evict = evict;
    TAILQ_INIT(&strangers->all);
    return strangers;
}

void strangers_free(struct strangers *strangers)
{
    if (!strangers)
        return;
    assert(strangers->count == 0);
    map_done(&strangers->sources);
    free(strangers);
}

void stranger_leave(struct stranger *stranger)
{
    if (!stranger)
        return;
    struct strangers *strangers = stranger->table;
    struct source *source = stranger->source;
    TAILQ_REMOVE(&strangers->all, stranger, among_all);
    TAILQ_REMOVE(&source->members, stranger, in_source);
    strangers->count--;
    source->count--;
    free(stranger);
    if (source->count > 0)
        return;
    map_take(&strangers->sources, source->name, strlen(source->name));
    free(source->name);
    free(source);
}

static bool has_had_grace(const struct stranger *stranger, int64_t now_ms)
{
    return now_ms - stranger->since_ms >= stranger->table->limits.grace_ms;
}

static void note_heaviest(void *context, void *value)
{
    const struct source **heaviest = context, *source = value;
    if (source->count > (*heaviest)->count)
        *heaviest = source;
}

/* Who must go to make room for one more from a source that has `own_count`. NULL if nobody may. */
static struct stranger *choose_among_all(const struct strangers *strangers, size_t own_count, int64_t now_ms)
{
    struct stranger *oldest = TAILQ_FIRST(&strangers->all);
    if (has_had_grace(oldest, now_ms))
        return oldest;
    const struct source *heaviest = oldest->source;
    map_visit(&strangers->sources, note_heaviest, &heaviest);
    return heaviest->count > own_count + 1 ? TAILQ_FIRST(&heaviest->members) : NULL;
}

static bool make_room(struct strangers *strangers, const char *name, int64_t now_ms)
{
    const struct source *source = map_get_text(&strangers->sources, name);
    struct stranger *victim;
    if (source && source->count >= strangers->limits.per_source) {
        victim = TAILQ_FIRST(&source->members);
        if (!has_had_grace(victim, now_ms))
            return false;
    } else if (strangers->count >= strangers->limits.total) {
        victim = choose_among_all(strangers, source ? source->count : 0, now_ms);
        if (!victim)
            return false;
    } else {
        return true;
    }
    void *owner = victim->owner;
    stranger_leave(victim);
    strangers->evict(owner);
    return true;
}

static struct source *source_named(struct strangers *strangers, const char *name)
{
    struct source *source = map_get_text(&strangers->sources, name);
    if (source)
        return source;
    source = xcalloc(1, sizeof(*source));
    source->name = xstrdup(name);
    TAILQ_INIT(&source->members);
    map_put_text(&strangers->sources, name, source);
    return source;
}

struct stranger *stranger_enter(struct strangers *strangers, const char *source, int64_t now_ms, void *owner)
{
    if (!make_room(strangers, source, now_ms))
        return NULL;
    struct stranger *stranger = xcalloc(1, sizeof(*stranger));
    *stranger = (struct stranger){
        .table = strangers,
        .source = source_named(strangers, source),
        .since_ms = now_ms,
        .owner = owner,
    };
    TAILQ_INSERT_TAIL(&strangers->all, stranger, among_all);
    TAILQ_INSERT_TAIL(&stranger->source->members, stranger, in_source);
    strangers->count++;
    stranger->source->count++;
    return stranger;
}
