#include "cmd/common/job_end.h"

#include <sys/wait.h>

#include "cmd/common/output.h"

int exit_status_of(JobState state, uint32_t status)
{
    if (WIFSIGNALED(status))
        return 1;
    if (status == 0 && state != JOB_STATE__COMPLETED)
        return 1; /* it was cancelled, say, before it ran */
    return status_as_exit_code(status);
}

int await_end(struct client *client, uint32_t job_id)
{
    struct error err;
    const Message *answer = NULL;
    do {
        if (client_send(client, MESSAGE(AWAIT_END, await_end, job_id), &err))
            answer = client_receive(client, MESSAGE__BODY_FINISHED, FOR_EVER, &err);
    } while (!answer && client_await_return(client, FOR_EVER));
    if (!answer)
        return say_error("Cannot wait for the job", &err);
    return exit_status_of(answer->finished->state, answer->finished->status);
}
