#include "daemon/supervisor/job/owner.h"

#include "lib/base/dates.h"

enum { WAIT_MS = 120000 };

struct owner {
    const struct run *run;
    struct channel *channel; /* or NULL */
    int64_t due_ms;
};

struct owner *owner_new(const struct run *run)
{
    struct owner *owner = xcalloc(1, sizeof(*owner));
    *owner = (struct owner){.run = run, .due_ms = NEVER};
    return owner;
}

void owner_free(struct owner *owner)
{
    free(owner);
}

void owner_expect(struct owner *owner)
{
    const struct run *run = owner->run;
    bool needs_one = run->is_head && run->spec->kind != JOB_KIND__BATCH && !run->spec->no_shell;
    if (needs_one && !owner->channel)
        owner->due_ms = clock_steady_ms() + WAIT_MS;
}

void owner_watch(const struct owner *owner, struct poller *poller)
{
    poller_wake_at(poller, owner->due_ms);
}

bool owner_check_overdue(struct owner *owner)
{
    if (clock_steady_ms() < owner->due_ms)
        return false;
    owner->due_ms = NEVER;
    return true;
}

/* An srun hears such things on the standard error of its step. */
static bool prints_notices(const struct owner *owner)
{
    return owner->run->spec->kind == JOB_KIND__SALLOC;
}

bool owner_take(struct owner *owner, struct channel *channel, struct buf *notice)
{
    if (owner->run->spec->kind == JOB_KIND__BATCH || owner->channel)
        return false;
    owner->channel = channel;
    owner->due_ms = NEVER;
    if (prints_notices(owner) && notice->size) {
        channel_send(channel, MESSAGE(NOTICE, notice, notice->data));
        buf_done(notice);
    }
    return true;
}

bool owner_is(const struct owner *owner, const struct channel *channel)
{
    return owner->channel == channel;
}

bool owner_drop_channel(struct owner *owner, const struct channel *channel)
{
    if (!owner_is(owner, channel))
        return false;
    owner->channel = NULL;
    return true;
}

bool owner_tell(const struct owner *owner, const char *text)
{
    if (!owner->channel || !prints_notices(owner))
        return false;
    channel_send(owner->channel, MESSAGE(NOTICE, notice, (char *)text));
    return true;
}

void owner_revoke(const struct owner *owner, JobState outcome, const char *detail)
{
    if (!owner->channel)
        return;
    SCOPED(arena, arena);
    if (prints_notices(owner) && *detail)
        channel_send(owner->channel, MESSAGE(NOTICE, notice, arena_printf(&arena, "berth: error: %s\n", detail)));
    channel_send(owner->channel, MESSAGE(REVOKED, revoked, outcome));
}
