#include "cmd/srun/step_request.h"

#include "cmd/common/commands.h"

enum { PATIENCE_MS = 2000 };

static const Step *first_step_in(const Message *answer)
{
    bool is_plain = answer->body_case == MESSAGE__BODY_STEP_CREATED;
    return is_plain ? answer->step_created->step : answer->het_step_created->steps[0]->step;
}

static const Message *await_step(struct client *client, const struct job_options *options, Message__BodyCase kind,
                                 struct error *err)
{
    bool has_limit = options->immediate_s > 1;
    int timeout_ms = has_limit ? (int)MIN(options->immediate_s, INT_MAX / 1000) * 1000 : PATIENCE_MS;
    const Message *answer = client_receive(client, kind, timeout_ms, err);
    if (client->timed_out && has_limit)
        error_set_code(err, ERR_NODES_BUSY);
    if (!client->timed_out || has_limit)
        return answer;

    bool tells = options->job_id && !options->quiet;
    if (tells) {
        say("Job %u step creation temporarily disabled, retrying (Requested nodes are busy)", options->job_id);
        advise("other steps hold what it needs; --overlap would share it");
    }
    answer = client_receive(client, kind, FOR_EVER, err);
    if (answer && tells)
        say("Step created for StepId=%u.%u", first_step_in(answer)->job_id, first_step_in(answer)->id);
    return answer;
}

bool step_request(struct client *client, struct step_parts *parts, StepCreate **creates, struct error *err)
{
    const struct job_options *options = parts->items[parts->count - 1].options;
    bool is_plain = parts->count == 1 && !options->het_groups;
    HetStepCreate all = HET_STEP_CREATE__INIT;
    all.parts = creates;
    all.n_parts = parts->count;
    const Message *request =
        is_plain ? MESSAGE(STEP_CREATE, step_create, creates[0]) : MESSAGE(HET_STEP_CREATE, het_step_create, &all);
    const Message *answer = NULL;
    do {
        if (client_send(client, request, err))
            answer = await_step(client, options, is_plain ? MESSAGE__BODY_STEP_CREATED : MESSAGE__BODY_HET_STEP_CREATED,
                                err);
    } while (!answer && client_await_return(client, FOR_EVER));
    if (!answer)
        return false;
    if (is_plain)
        step_parts_assign(parts, &answer->step_created, 1);
    else
        step_parts_assign(parts, answer->het_step_created->steps, answer->het_step_created->n_steps);
    return true;
}
