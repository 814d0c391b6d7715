/* berth wait. */
#include <poll.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_end.h"
#include "cmd/common/job_lookup.h"

enum { POLL_MS = 250 };

static const struct command_syntax syntax = {
    .name = "berth wait",
    .operands = "[JOB]...",
    .purpose = "Wait for jobs to end, and exit as the first that fails did. By default it is your latest.",
    .rows = NULL,
    .count = 0,
    .prefixes = "",
    .usage_status = 2,
};

/* The controller tells only of the end of a whole array. */
static int await_tasks(const JobRef *ref)
{
    for (;; poll(NULL, 0, POLL_MS)) {
        SCOPED(client, client);
        struct error err;
        const JobInfo *info = job_lookup_find(&client, ref, &err);
        if (!info && !client_await_return(&client, FOR_EVER))
            return say_error(NULL, &err);
        if (info && job_has_ended(info->job) && !info->job->completing)
            return exit_status_of(info->job->state, info->job->status);
    }
}

static int await_job(const char *text)
{
    SCOPED(client, client);
    struct error err;
    const JobRef *ref;
    if (!job_lookup_read_ref(&client.arena, text, &ref, &err))
        return say_error(NULL, &err);
    const JobInfo *info = job_lookup_find(&client, ref, &err);
    if (!info)
        return say_error(NULL, &err);
    uint32_t id = info->job->array_id ? info->job->array_id : info->job->id;
    int status = ref && (ref->n_tasks || ref->id != id || job_is_follower(info->job)) ? await_tasks(ref)
                                                                                      : await_end(&client, id);
    if (status)
        advise("job %s did not succeed; `berth why` with its id says more",
               text_or(text, arena_printf(&client.arena, "%u", id)));
    return status;
}

int wait_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    int status = 0;
    parser = (struct parser){&syntax};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    VEC_EACH (operand, &parser.operands) {
        int own = await_job(*operand);
        if (!status)
            status = own;
    }
    return parser.operands.count ? status : await_job(NULL);
}
