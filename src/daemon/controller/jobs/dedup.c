/* Submissions that come twice, because their line broke. The first copy may even be the last to arrive, if its line
 * only seemed to be dead. */
#include "daemon/controller/internal.h"

/* Longer than TCP goes on trying. */
#define REMEMBERED_US ((int64_t)30 * 60 * 1000000)

struct repeat {
    uint64_t token, uid;
};

static struct repeat repeat_of(const struct call *call)
{
    return (struct repeat){call->message->submit->spec->token, call->peer->uid};
}

void repeats_done(struct repeats *repeats)
{
    map_done(&repeats->recent);
    map_done(&repeats->older);
}

void repeat_note(const struct call *call)
{
    struct repeats *repeats = &call->controller->repeats;
    struct repeat repeat = repeat_of(call);
    int64_t now_us = call->controller->io->steady_us(call->controller->io->context);
    if (now_us - repeats->since_us > REMEMBERED_US) {
        map_done(&repeats->older);
        *repeats = (struct repeats){.older = repeats->recent, .since_us = now_us};
    }
    map_put(&repeats->recent, &repeat, sizeof(repeat), repeats);
}

bool repeat_has_overtaken(const struct call *call)
{
    const struct repeats *repeats = &call->controller->repeats;
    struct repeat repeat = repeat_of(call);
    return map_get(&repeats->recent, &repeat, sizeof(repeat)) || map_get(&repeats->older, &repeat, sizeof(repeat));
}

struct job *repeat_find_job(const struct call *call)
{
    struct repeat repeat = repeat_of(call);
    bool may_have_one = repeat.token && (call->message->submit->repeated || repeat_has_overtaken(call));
    for (size_t i = call->controller->families.count; may_have_one && i--;) {
        struct family *family = call->controller->families.items[i].family;
        struct job *job = family ? family->jobs : NULL;
        if (job && (job->record->token | job->spec->record->token) == repeat.token &&
            job->spec->record->uid == repeat.uid)
            return job;
    }
    return NULL;
}
