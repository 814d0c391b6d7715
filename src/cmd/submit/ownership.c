#include "cmd/submit/ownership.h"

#include "cmd/common/commands.h"
#include "lib/client/supervisor.h"

enum { RELEASE_WAIT_MS = 5000 };

void ownership_done(struct ownership *ownership)
{
    for (size_t i = 0; i < ownership->count; i++)
        channel_done(&ownership->jobs[i].line);
    free(ownership->jobs);
}

bool ownership_take(struct ownership *ownership, const char *state, const Allocation *allocation, struct error *err)
{
    ownership->count = MAX(allocation->n_components, 1);
    ownership->jobs = xcalloc(ownership->count, sizeof(struct owned_job));
    for (size_t i = 0; i < ownership->count; i++) {
        const Job *job = allocation->n_components ? allocation->components[i]->job : allocation->job;
        struct owned_job *owned = &ownership->jobs[i];
        owned->id = job->id;
        if (!supervisor_connect(state, job, job->node_allocs[0]->node, &owned->line, err))
            return false;
        channel_send(&owned->line, EMPTY_MESSAGE(OWN, own));
    }
    return true;
}

static void release(struct owned_job *jobs, size_t count, uint32_t status)
{
    SCOPED(arena, arena);
    for (size_t i = 0; i < count; i++)
        channel_send(&jobs[i].line, MESSAGE(RELEASE, release, status));
    /* A quick command can end before its notice has been read. */
    for (size_t i = 0; i < count; i++)
        for (const Message *message; (message = channel_receive(&jobs[i].line, &arena, RELEASE_WAIT_MS));)
            if (message->body_case == MESSAGE__BODY_NOTICE)
                say_notes(message->notice);
}

/* The first component goes last, since its end would end the others before they had the status. */
void ownership_release(struct ownership *ownership, uint32_t status)
{
    if (!ownership->count)
        return;
    release(ownership->jobs + 1, ownership->count - 1, status);
    release(ownership->jobs, 1, status);
}
