#include "daemon/supervisor/procs/unkillable.h"

#include <assert.h>

#include "lib/base/procfs.h"

enum { DEFAULT_TIMEOUT_S = 60 };

struct unkillable {
    const struct run *run;
    struct journal *journal;
    size_t step_count;
    bool has_job;
    Stuck *latest; /* on the heap; NULL while nothing is unkillable */
};

struct unkillable *unkillable_new(const struct run *run, struct journal *journal)
{
    struct unkillable *unkillable = xcalloc(1, sizeof(*unkillable));
    *unkillable = (struct unkillable){.run = run, .journal = journal};
    return unkillable;
}

void unkillable_free(struct unkillable *unkillable)
{
    record_free(unkillable->latest);
    free(unkillable);
}

uint32_t unkillable_timeout_s(const struct run *run)
{
    uint32_t timeout_s = run->launch->unkillable_timeout_s;
    return timeout_s ? timeout_s : DEFAULT_TIMEOUT_S;
}

void unkillable_tell_agent(struct unkillable *unkillable)
{
    if (!unkillable->latest || !journal_has_agent(unkillable->journal))
        return;
    journal_tell_agent(unkillable->journal, MESSAGE(STUCK, stuck, unkillable->latest));
    unkillable->latest->repeated = true;
}

void unkillable_tell_caller(const struct unkillable *unkillable, struct channel *caller)
{
    if (unkillable->has_job)
        channel_send(caller, MESSAGE(STUCK, stuck, unkillable->latest));
}

static const char *announce(struct unkillable *unkillable, uint32_t step_id, const struct numbers *pids)
{
    if (!unkillable->latest)
        unkillable->latest = record_new(&stuck__descriptor);
    Stuck *stuck = unkillable->latest;
    if (stuck->step != step_id) /* UnkillableStepProgram runs once for each step */
        stuck->repeated = false;
    stuck->step = step_id;
    stuck->whole_job = unkillable->has_job;

    SCOPED(buf, cause);
    process_format_survivors(&cause, pids, unkillable_timeout_s(unkillable->run));
    record_set_text(&stuck->cause, cause.data);
    unkillable_tell_agent(unkillable);
    return stuck->cause;
}

const char *unkillable_add_step(struct unkillable *unkillable, uint32_t step_id, const struct numbers *pids)
{
    unkillable->step_count++;
    return announce(unkillable, step_id, pids);
}

const char *unkillable_add_job(struct unkillable *unkillable, uint32_t step_id, const struct numbers *pids)
{
    assert(!unkillable->has_job);
    unkillable->has_job = true;
    return announce(unkillable, step_id, pids);
}

static void announce_if_clear(struct unkillable *unkillable)
{
    if (unkillable->has_job || unkillable->step_count)
        return;
    record_set_text(&unkillable->latest->cause, "");
    unkillable_tell_agent(unkillable);
    record_free(unkillable->latest);
    unkillable->latest = NULL;
}

void unkillable_remove_step(struct unkillable *unkillable)
{
    assert(unkillable->step_count > 0);
    unkillable->step_count--;
    announce_if_clear(unkillable);
}

void unkillable_remove_job(struct unkillable *unkillable)
{
    assert(unkillable->has_job);
    unkillable->has_job = false;
    announce_if_clear(unkillable);
}
