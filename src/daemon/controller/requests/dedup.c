#include "daemon/controller/requests/dedup.h"

#include "daemon/controller/tables/jobs.h"

/* Longer than TCP goes on trying. */
#define REMEMBERED_US ((int64_t)30 * 60 * 1000000)

struct repeat {
    uint64_t token, uid;
};

/* The repeated submissions that have made a job, as two sets of struct repeat. */
struct dedup {
    struct map recent, older;
    int64_t recent_since_us;
};

struct dedup *dedup_new(void)
{
    return xcalloc(1, sizeof(struct dedup));
}

void dedup_free(struct dedup *dedup)
{
    map_done(&dedup->recent);
    map_done(&dedup->older);
    free(dedup);
}

static struct repeat key_of(const struct call *call)
{
    return (struct repeat){.token = call->message->submit->spec->token, .uid = call->caller->uid};
}

void dedup_note(const struct call *call)
{
    struct dedup *dedup = call->controller->dedup;
    struct repeat key = key_of(call);
    if (!call->message->submit->repeated || !key.token)
        return;
    int64_t now_us = steady_us(call->controller);
    if (now_us - dedup->recent_since_us > REMEMBERED_US) {
        map_done(&dedup->older);
        *dedup = (struct dedup){.older = dedup->recent, .recent_since_us = now_us};
    }
    map_put(&dedup->recent, &key, sizeof(key), dedup);
}

bool dedup_was_overtaken(const struct call *call)
{
    const struct dedup *dedup = call->controller->dedup;
    struct repeat key = key_of(call);
    return map_get(&dedup->recent, &key, sizeof(key)) || map_get(&dedup->older, &key, sizeof(key));
}

struct job *dedup_find_job(const struct call *call)
{
    struct repeat key = key_of(call);
    bool may_have_one = call->message->submit->repeated || dedup_was_overtaken(call);
    if (!key.token || !may_have_one)
        return NULL;
    struct submission *submission = submission_find_newest(call->controller, call->caller->uid, key.token);
    return submission ? submission->jobs : NULL;
}
