#include "daemon/controller/core/user_cache.h"

#include <assert.h>
#include <sys/queue.h>

#include "lib/base/map.h"
#include "lib/base/text.h"

#define SECONDS(count) ((int64_t)(count)*1000000)
#define LONG_AGO (INT64_MIN / 2)

#define FRESH_US SECONDS(60)    /* after which a yes is asked for again */
#define SERVED_US SECONDS(300)  /* and after which it is waited for */
#define MOMENT_US SECONDS(1)    /* for which a no or a failure is remembered */
#define OVERDUE_US SECONDS(10)  /* after which a look-up counts as failed, until it is answered */
#define MEMBER_US SECONDS(3600) /* for which a membership outlasts failures */
/* A source that is down can look like one that has no such user, so a name outlasts a no for a while. */
#define DOUBTED_US SECONDS(600)

/* Other machines choose the ids and names that are asked about. */
enum { MAX_BYTES = 32 << 20, LONGEST_NAME = 1024 };
/* What nobody waits for, and what one inquiry does, each leave most of the room to others. */
enum { MAX_PENDING = 1024, MAX_PENDING_UNAWAITED = 16, MAX_AWAITED_BY_ONE = 16 };

struct entry {
    TAILQ_ENTRY(entry) link;
    struct name_question question; /* its text lies in the key */
    struct name_answer good;       /* LOOKUP_FAILED while there is none; never LOOKUP_UNSURE */
    bool is_confirmed;             /* the service's last answer found it */
    int64_t checked_us;            /* when the service last answered, failed or was overdue */
    int64_t good_us;               /* when it gave the good answer */
    int64_t denied_us;             /* since when it has said no to what it once found; or LONG_AGO */

    uint32_t ticket; /* 0 unless a look-up is pending */
    bool is_overdue, is_unawaited;
    int64_t asked_us;
    struct numbers job_ids;

    size_t key_size;
    char key[];
};

TAILQ_HEAD(entry_list, entry);

struct user_cache {
    const struct controller_io *io;
    name_news *tell;
    void *context;
    struct map entries; /* key to struct entry */
    size_t bytes;
    /* Each entry that is not overdue is in one of these: least lately used first, and first asked first. */
    struct entry_list idle, pending;
    size_t pending_count, unawaited_count; /* with the overdue */
    uint32_t last_ticket;
    int64_t doubted_us;
    struct name_inquiry *inquiry; /* the innermost; or NULL */
    struct buf key, number;       /* scratch */
};

struct user_cache *user_cache_new(const struct controller_io *io, name_news *tell, void *context)
{
    struct user_cache *cache = xcalloc(1, sizeof(*cache));
    *cache = (struct user_cache){.io = io, .tell = tell, .context = context, .doubted_us = LONG_AGO};
    TAILQ_INIT(&cache->idle);
    TAILQ_INIT(&cache->pending);
    return cache;
}

static void entry_free(void *value)
{
    struct entry *entry = value;
    name_answer_done(&entry->good);
    VEC_FREE(&entry->job_ids);
    free(entry);
}

void user_cache_free(struct user_cache *cache)
{
    if (!cache)
        return;
    map_clear(&cache->entries, entry_free);
    buf_done(&cache->key);
    buf_done(&cache->number);
    free(cache);
}

static int64_t clock_us(const struct user_cache *cache)
{
    return cache->io->steady_us(cache->io->context);
}

/* ---- Entries ---- */

/* The map has a copy of the key. */
static size_t bytes_of(const struct entry *entry)
{
    return sizeof(*entry) + 2 * entry->key_size;
}

static void make_room(struct user_cache *cache)
{
    for (struct entry *oldest; cache->bytes > MAX_BYTES && (oldest = TAILQ_FIRST(&cache->idle));) {
        TAILQ_REMOVE(&cache->idle, oldest, link);
        cache->bytes -= bytes_of(oldest);
        entry_free(map_take(&cache->entries, oldest->key, oldest->key_size));
    }
}

/* Leaves the question's key in the scratch. */
static struct entry *find(struct user_cache *cache, const struct name_question *question)
{
    const uint32_t numbers[] = {question->kind, question->uid, question->gid};
    buf_resize(&cache->key, 0);
    buf_add(&cache->key, question->text, strlen(question->text) + 1);
    buf_add(&cache->key, numbers, sizeof(numbers));
    return map_get(&cache->entries, cache->key.data, cache->key.size);
}

static struct entry *find_or_add(struct user_cache *cache, const struct name_question *question)
{
    struct entry *entry = find(cache, question);
    if (entry && entry->ticket)
        return entry;
    if (entry) {
        TAILQ_REMOVE(&cache->idle, entry, link);
    } else {
        entry = xcalloc(1, sizeof(*entry) + cache->key.size);
        memcpy(entry->key, cache->key.data, cache->key.size);
        entry->key_size = cache->key.size;
        entry->question = *question;
        entry->question.text = entry->key;
        entry->good.outcome = LOOKUP_FAILED;
        entry->checked_us = entry->good_us = entry->denied_us = LONG_AGO;
        map_put(&cache->entries, entry->key, entry->key_size, entry);
        cache->bytes += bytes_of(entry);
        make_room(cache);
    }
    TAILQ_INSERT_TAIL(&cache->idle, entry, link);
    return entry;
}

static bool has_name(const struct entry *entry)
{
    return entry->question.kind == NAME_OF_USER || entry->question.kind == NAME_OF_GROUP;
}

/* ---- Look-ups ---- */

static bool has_lapsed(const struct entry *entry, int64_t now_us)
{
    return !has_name(entry) && now_us - entry->good_us >= MEMBER_US;
}

static bool keeps_last_good(const struct entry *entry, enum lookup outcome, int64_t now_us)
{
    if (outcome == LOOKUP_FOUND || entry->good.outcome != LOOKUP_FOUND || has_lapsed(entry, now_us))
        return false;
    return outcome != LOOKUP_NONE || (has_name(entry) && now_us - entry->denied_us < DOUBTED_US);
}

static void learn(struct entry *entry, const struct name_answer *answer, int64_t now_us)
{
    entry->checked_us = now_us;
    entry->is_confirmed = answer->outcome == LOOKUP_FOUND;
    if (answer->outcome != LOOKUP_NONE)
        entry->denied_us = LONG_AGO;
    else if (entry->denied_us == LONG_AGO)
        entry->denied_us = now_us;
    if (keeps_last_good(entry, answer->outcome, now_us))
        return;
    entry->good.outcome = answer->outcome == LOOKUP_UNSURE ? LOOKUP_NONE : answer->outcome;
    entry->good.id = answer->id;
    entry->good_us = now_us;
    buf_done(&entry->good.name);
    if (answer->name.size)
        buf_puts(&entry->good.name, answer->name.data);
}

static void tell(struct user_cache *cache, struct entry *entry)
{
    cache->tell(cache->context, entry->ticket, &entry->job_ids);
    VEC_FREE(&entry->job_ids);
}

void user_cache_take_answer(struct user_cache *cache, const struct name_question *question,
                            const struct name_answer *answer)
{
    struct entry *entry = find(cache, question);
    if (!entry || !entry->ticket)
        return;
    learn(entry, answer, clock_us(cache));
    tell(cache, entry);
    if (!entry->is_overdue)
        TAILQ_REMOVE(&cache->pending, entry, link);
    TAILQ_INSERT_TAIL(&cache->idle, entry, link);
    cache->pending_count--;
    cache->unawaited_count -= entry->is_unawaited;
    entry->ticket = 0;
    entry->is_overdue = false;
}

int64_t user_cache_next_deadline(const struct user_cache *cache)
{
    const struct entry *first = TAILQ_FIRST(&cache->pending);
    return first ? MAX(0, first->asked_us + OVERDUE_US - clock_us(cache)) : NEVER;
}

void user_cache_check_deadlines(struct user_cache *cache)
{
    while (!user_cache_next_deadline(cache)) {
        struct entry *entry = TAILQ_FIRST(&cache->pending);
        TAILQ_REMOVE(&cache->pending, entry, link);
        entry->is_overdue = true;
        learn(entry, &(struct name_answer){.outcome = LOOKUP_FAILED}, clock_us(cache));
        tell(cache, entry);
    }
}

/* With no room for it, one that must be waited for has failed. */
static void look_up(struct user_cache *cache, struct entry *entry, bool is_awaited)
{
    const struct controller_io *io = cache->io;
    if (entry->ticket || (!is_awaited && cache->unawaited_count >= MAX_PENDING_UNAWAITED))
        return;
    if (!io->look_up || cache->pending_count >= MAX_PENDING) {
        SCOPED(name_answer, answer);
        answer.outcome = LOOKUP_FAILED;
        if (!io->look_up)
            name_service_ask(io->names, io->context, &entry->question, &answer);
        learn(entry, &answer, clock_us(cache));
        return;
    }
    cache->last_ticket = cache->last_ticket % UINT32_MAX + 1;
    entry->ticket = cache->last_ticket;
    entry->asked_us = clock_us(cache);
    entry->is_unawaited = !is_awaited;
    TAILQ_REMOVE(&cache->idle, entry, link);
    TAILQ_INSERT_TAIL(&cache->pending, entry, link);
    cache->pending_count++;
    cache->unawaited_count += entry->is_unawaited;
    io->look_up(io->context, &entry->question);
}

static void refresh_if_old(struct user_cache *cache, struct entry *entry, int64_t now_us)
{
    if (now_us - entry->checked_us >= (entry->is_confirmed ? FRESH_US : MOMENT_US))
        look_up(cache, entry, false);
}

void user_cache_doubt_all(struct user_cache *cache)
{
    cache->doubted_us = clock_us(cache);
}

void user_cache_recall(struct user_cache *cache, uid_t uid, const char *name, gid_t gid)
{
    struct entry *entry = find_or_add(cache, &(struct name_question){NAME_OF_USER, .uid = uid, .text = ""});
    if (entry->checked_us != LONG_AGO || !*name || parse_u32(name, &(uint32_t){0}))
        return;
    entry->good.outcome = LOOKUP_FOUND;
    entry->good.id = gid;
    buf_resize(&entry->good.name, 0);
    buf_puts(&entry->good.name, name);
}

/* ---- For showing ---- */

/* `known` may be NULL. */
static const char *name_or_number(struct user_cache *cache, const struct name_answer *known, uint32_t id)
{
    if (known && known->outcome == LOOKUP_FOUND)
        return buf_text(&known->name);
    buf_resize(&cache->number, 0);
    buf_number(&cache->number, id);
    return cache->number.data;
}

static const struct entry *glance_at_user(struct user_cache *cache, uid_t uid)
{
    struct entry *entry = find_or_add(cache, &(struct name_question){NAME_OF_USER, .uid = uid, .text = ""});
    refresh_if_old(cache, entry, clock_us(cache));
    return entry;
}

const char *user_cache_shown_name(struct user_cache *cache, uid_t uid)
{
    return name_or_number(cache, &glance_at_user(cache, uid)->good, uid);
}

bool user_cache_finds_user(struct user_cache *cache, uid_t uid)
{
    return glance_at_user(cache, uid)->is_confirmed;
}

void user_cache_refresh(struct user_cache *cache, uid_t uid)
{
    glance_at_user(cache, uid);
}

/* ---- Inquiries ---- */

void name_inquiry_begin(struct user_cache *cache, struct name_inquiry *inquiry)
{
    inquiry->outer = cache->inquiry;
    inquiry->now_us = clock_us(cache);
    if (!inquiry->since_us)
        inquiry->since_us = inquiry->now_us - MOMENT_US;
    cache->inquiry = inquiry;
}

void name_inquiry_end(struct user_cache *cache, struct name_inquiry *inquiry)
{
    assert(cache->inquiry == inquiry);
    cache->inquiry = inquiry->outer;
}

bool name_inquiry_is_answered(const struct name_inquiry *inquiry)
{
    return !inquiry->awaited && !inquiry->has_failed;
}

bool name_inquiry_is_full(const struct name_inquiry *inquiry)
{
    return inquiry->awaited_count >= MAX_AWAITED_BY_ONE;
}

/* Someone who has just been put in a group, or given an account, is not refused by what was so before. */
static bool is_good_enough(const struct user_cache *cache, const struct entry *entry)
{
    const struct name_inquiry *inquiry = cache->inquiry;
    int64_t age_us = inquiry->now_us - entry->checked_us;
    if (entry->is_overdue || entry->checked_us >= inquiry->since_us)
        return true;
    if (entry->checked_us <= cache->doubted_us || entry->question.kind == UID_OF_NAME)
        return false;
    if (entry->good.outcome == LOOKUP_FOUND)
        return age_us < SERVED_US;
    return has_name(entry) && age_us < MOMENT_US;
}

/* NULL if the inquiry must wait. */
static const struct entry *await(struct user_cache *cache, const struct name_question *question)
{
    struct name_inquiry *inquiry = cache->inquiry;
    assert(inquiry);
    struct entry *entry = find_or_add(cache, question);
    if (is_good_enough(cache, entry)) {
        refresh_if_old(cache, entry, inquiry->now_us);
        return entry;
    }
    if (name_inquiry_is_full(inquiry))
        return NULL;
    look_up(cache, entry, true);
    if (!entry->ticket)
        return entry;
    if (inquiry->job_id)
        VEC_PUSH(&entry->job_ids, inquiry->job_id);
    inquiry->awaited_count += inquiry->awaited != entry->ticket;
    inquiry->awaited = entry->ticket;
    return NULL;
}

/* NULL unless the answer is known to be yes. */
static const struct name_answer *ask(struct user_cache *cache, const struct name_question *question)
{
    const struct entry *entry = await(cache, question);
    if (!entry)
        return NULL;
    if (entry->good.outcome == LOOKUP_FAILED || has_lapsed(entry, cache->inquiry->now_us)) {
        cache->inquiry->has_failed = true;
        return NULL;
    }
    return entry->good.outcome == LOOKUP_FOUND ? &entry->good : NULL;
}

void user_cache_prepare(struct user_cache *cache, uid_t uid)
{
    await(cache, &(struct name_question){NAME_OF_USER, .uid = uid, .text = ""});
}

static const struct name_answer *ask_about_user(struct user_cache *cache, uid_t uid)
{
    return ask(cache, &(struct name_question){NAME_OF_USER, .uid = uid, .text = ""});
}

const char *user_cache_name(struct user_cache *cache, uid_t uid)
{
    return name_or_number(cache, ask_about_user(cache, uid), uid);
}

const char *user_cache_group_name(struct user_cache *cache, gid_t gid)
{
    return name_or_number(cache, ask(cache, &(struct name_question){NAME_OF_GROUP, .gid = gid, .text = ""}), gid);
}

bool user_cache_find_uid(struct user_cache *cache, const char *name, uid_t *uid)
{
    if (strlen(name) > LONGEST_NAME)
        return false;
    const struct name_answer *found = ask(cache, &(struct name_question){UID_OF_NAME, .text = name});
    if (found)
        *uid = found->id;
    return found != NULL;
}

bool user_cache_may_have_group(struct user_cache *cache, uid_t uid, gid_t gid)
{
    SCOPED(buf, group);
    const struct name_answer *user = ask_about_user(cache, uid);
    if (!user)
        return false; /* no group can be checked */
    buf_number(&group, gid);
    return gid == user->id || user_cache_is_in_any(cache, uid, user->id, group.data);
}

bool user_cache_is_in_any(struct user_cache *cache, uid_t uid, gid_t gid, const char *groups)
{
    return ask(cache, &(struct name_question){IS_IN_GROUPS, uid, gid, groups}) != NULL;
}
