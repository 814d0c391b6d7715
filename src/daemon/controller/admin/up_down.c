#include "daemon/controller/admin/up_down.h"

#include "daemon/controller/config/partition_accounts.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/hostlist.h"

static void add_node_notes(const struct controller *controller, const struct live_node *node, struct buf *notes)
{
    SCOPED(arena, arena);
    SCOPED(buf, gpus);
    node_format_notes(node, notes);
    node_describe_gpus_out(controller, node, arena_printf(&arena, "\n%s: out of service: ", node->status->name), &gpus);
    if (gpus.size)
        buf_printf(notes, "%s\n", gpus.data + 1);
}

bool handle_await_nodes(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, notes);
    struct controller *controller = call->controller;
    if (!hostlist_expand(&arena, call->message->await_nodes, &names, call->err))
        return false;
    VEC_EACH (name, &names) {
        const struct live_node *node = node_find(controller, *name);
        if (node && (!node_has_reported(controller, node) || node->reports_to_come)) {
            call_park(call, NEWS_OF_NODES);
            return true;
        }
    }
    VEC_EACH (name, &names)
        if (node_find(controller, *name))
            add_node_notes(controller, node_find(controller, *name), &notes);
    accounts_format_notes(controller, controller->cluster, &notes);
    if (!call->caller->via || call->caller->via->role.admin)
        notices_take(controller, &notes);
    call_done(call, buf_text(&notes));
    return true;
}

struct cancelling {
    struct review_source source;
    uint32_t next_id, last_id;
    uid_t by;
    bool running_too;
};

static bool cancel_next(struct controller *controller, struct review_source *source)
{
    SCOPED(job_set, next);
    struct cancelling *cancelling = CONTAINER_OF(source, struct cancelling, source);
    jobs_from(controller, cancelling->next_id, 1, &next);
    struct job *job = next.count ? next.items[0] : NULL;
    if (!job || job->record->id > cancelling->last_id)
        return false;
    cancelling->next_id = job->record->id + 1;
    if (cancelling->running_too || !job->run)
        job_cancel(controller, job, cancelling->by);
    if (cancelling->running_too && job->run) /* one that was being stopped already must hurry too */
        job_send_control(controller, job);
    return true;
}

static void release(struct review_source *source)
{
    free(CONTAINER_OF(source, struct cancelling, source));
}

/* It is done in stints, and no job starts meanwhile. */
static void cancel_jobs(const struct call *call, bool running_too)
{
    struct cancelling *cancelling = xcalloc(1, sizeof(*cancelling));
    *cancelling = (struct cancelling){.source = {.step = cancel_next, .release = release},
                                      .last_id = jobs_last_id(call->controller),
                                      .by = call->caller->uid,
                                      .running_too = running_too};
    reviews_add_source(call->controller, &cancelling->source);
}

static bool any_node_is_busy(const struct controller *controller)
{
    for (size_t i = 0; i < nodes_count(controller); i++) {
        const struct live_node *node = node_at(controller, i);
        if (node->agent && (node->jobs.count || node->stale.count))
            return true;
    }
    return false;
}

bool handle_shutdown(const struct call *call)
{
    struct controller *controller = call->controller;
    bool stops_jobs = call->message->shutdown;
    bool has_stopped_jobs = shutdown_stops_jobs(controller);
    shutdown_begin(controller, call->peer, stops_jobs);
    if (!call->peer->errand) {
        if (!has_stopped_jobs)
            cancel_jobs(call, stops_jobs);
        errand_begin_plain(call->peer);
        call_await_turn(call);
        return true;
    }
    for (size_t i = 0; stops_jobs && i < nodes_count(controller); i++)
        newer_runs_kill_on(controller, node_at(controller, i));
    if (stops_jobs && any_node_is_busy(controller))
        call_park(call, NEWS_OF_NODES);
    else
        call_done(call, "");
    return true;
}
