#include "daemon/controller/agents/unkillable.h"

#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/stale.h"
#include "daemon/controller/nodes/stuck.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"

enum { MAX_STUCK_RUNS = 1024, LONGEST_CAUSE = 512 };

bool handle_stuck(const struct call *call)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    struct live_node *node = call->peer->node;
    const Stuck *stuck = call->message->stuck;
    Attempt attempt = attempt_of(stuck->job_id, stuck->attempt);
    size_t node_index = 0;
    struct job *job = run_find_on(controller, node, &attempt, &node_index);
    bool is_known = job || node_has_stale(node, &attempt);
    if (!is_known || !*stuck->cause || stuck_is_known(node, &attempt) || node->status->n_stuck >= MAX_STUCK_RUNS)
        return true;

    const char *cause = arena_printf(&arena, "%.*s", LONGEST_CAUSE, stuck->cause);
    log_line("job %u cannot be killed on %s: %s", stuck->job_id, node->status->name, cause);
    node_drain(controller, node, arena_printf(&arena, "Kill task failed (JobId=%u)", stuck->job_id));
    if (job && job_is_active(job->record) && !stuck->whole_job)
        return true;
    stuck_add(controller, node, &attempt, job ? job->record->node_allocs[node_index] : NULL);
    node_drop_stale(controller, node, &attempt);
    node_refresh(controller, node);
    parked_note_news(controller, NEWS_OF_NODES);
    if (job) {
        record_set_text(&job->record->left_behind, arena_printf(&arena, "on %s, %s", node->status->name, cause));
        job_lose_node(controller, job, node_index, true, cause);
    }
    return true;
}
