#include "daemon/controller/core/commit.h"

#include <assert.h>

enum { REST_US = 1000000 };

struct commit {
    struct batch open, sealed;
    uint64_t open_number;
    bool is_under_way;
    int64_t rest_until_us; /* or 0 */
    struct error refusal;  /* for changes that are asked for until then */
};

struct commit *commit_new(void)
{
    return xcalloc(1, sizeof(struct commit));
}

void commit_free(struct commit *commit)
{
    batch_done(&commit->open);
    batch_done(&commit->sealed);
    free(commit);
}

struct batch *commit_batch(struct controller *controller)
{
    return &controller->commit->open;
}

bool commit_is_under_way(const struct controller *controller)
{
    return controller->commit->is_under_way;
}

bool commit_is_backed_up(const struct controller *controller)
{
    enum { MANY_CHANGES = 4096 };
    return controller->commit->is_under_way && batch_count(&controller->commit->open) > MANY_CHANGES;
}

uint64_t commit_batch_number(const struct controller *controller)
{
    return controller->commit->open_number;
}

bool commit_has_stored(const struct controller *controller, uint64_t batch_number)
{
    return batch_number + controller->commit->is_under_way < controller->commit->open_number;
}

const struct batch *commit_begin(struct controller *controller)
{
    struct commit *commit = controller->commit;
    assert(!commit->is_under_way);
    commit->sealed = commit->open;
    commit->open = (struct batch){0};
    commit->open_number++;
    commit->is_under_way = true;
    return &commit->sealed;
}

void commit_end(struct controller *controller)
{
    assert(controller->commit->is_under_way);
    batch_done(&controller->commit->sealed);
    controller->commit->is_under_way = false;
}

void commit_describe_failure(const struct error *cause, struct error *err)
{
    error_set(err, "The controller cannot store its state: %s", cause->text);
    error_hint(err, "nothing was changed; try again when the disk that holds its state folder has room");
}

void commit_rest(struct controller *controller, const struct error *cause)
{
    controller->commit->rest_until_us = steady_us(controller) + REST_US;
    commit_describe_failure(cause, &controller->commit->refusal);
}

int64_t commit_rest_left_us(const struct controller *controller)
{
    if (!controller->commit->rest_until_us)
        return 0;
    return MAX(0, controller->commit->rest_until_us - steady_us(controller));
}

bool commit_takes_changes(const struct controller *controller, struct error *err)
{
    if (!commit_rest_left_us(controller))
        return true;
    *err = controller->commit->refusal;
    return false;
}
