#include "daemon/controller/nodes/history.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/network.h"

struct node_history {
    bool has_capacities; /* on record */
};

struct node_history *node_history_new(void)
{
    return xcalloc(1, sizeof(struct node_history));
}

void node_history_free(struct node_history *node_history)
{
    free(node_history);
}

static void put_outage(struct controller *controller, const NodeStatus *status, int64_t end_time)
{
    Outage outage = OUTAGE__INIT;
    outage.node = status->name;
    outage.start_time = status->out_since;
    outage.end_time = end_time;
    outage.reason = status->outage->reason;
    outage.user = status->outage->user;
    outage.down = status->outage->down;
    batch_put_outage(commit_batch(controller), &outage);
}

static void end_outage(struct controller *controller, NodeStatus *status)
{
    if (!status->outage)
        return;
    int64_t now = MAX(now_s(controller), status->out_since);
    /* An agent that was only restarted is no event. */
    if (now == status->out_since && streq(status->outage->reason, SILENT_REASON))
        batch_drop_outage(commit_batch(controller), status->name, status->out_since);
    else
        put_outage(controller, status, now);
    record_free(status->outage);
    status->outage = NULL;
    status->out_since = 0;
}

/* Returns false if the node is in service. Borrows the texts. */
static bool find_cause(const struct controller *controller, const struct live_node *node, OutageCause *cause)
{
    NodeStatus status = node_shown_status(controller, node);
    if (node_is_future(controller, node))
        return false;
    if (status.down || status.drain) {
        cause->reason = status.reason;
        cause->user = status.reason_user;
        cause->down = status.down;
        return true;
    }
    cause->reason = SILENT_REASON;
    cause->down = true;
    if (node->agent || status.power != POWER__ON) /* one that is off can still be given jobs */
        return false;
    /* A controller that has just started cannot tell yet. */
    bool was_silent = status.outage && streq(status.outage->reason, SILENT_REASON);
    return was_silent || now_s(controller) >= node->expected_by;
}

/* Returns whether the status has changed. */
static bool track_outage(struct controller *controller, const struct live_node *node)
{
    NodeStatus *status = node->status;
    OutageCause cause = OUTAGE_CAUSE__INIT;
    bool is_out = find_cause(controller, node, &cause);
    if (!is_out && !status->outage)
        return false;
    if (is_out && status->outage && cause.down == status->outage->down && streq(cause.reason, status->outage->reason))
        return false;
    end_outage(controller, status);
    if (is_out) {
        status->outage = record_clone(&cause);
        status->out_since = now_s(controller);
        put_outage(controller, status, 0);
    }
    return true;
}

static void put_capacity(struct controller *controller, const NodeStatus *status, int64_t end_time)
{
    Capacity capacity = CAPACITY__INIT;
    capacity.node = status->name;
    capacity.start_time = status->capacity_since;
    capacity.end_time = end_time;
    capacity.tres = status->capacity;
    batch_put_capacity(commit_batch(controller), &capacity);
}

static void end_capacity(struct controller *controller, NodeStatus *status)
{
    if (*status->capacity)
        put_capacity(controller, status, MAX(now_s(controller), status->capacity_since));
    record_set_text(&status->capacity, "");
}

static bool track_capacity(struct controller *controller, const struct live_node *node)
{
    SCOPED(tres_list, tres);
    SCOPED(buf, text);
    NodeStatus *status = node->status;
    if (!node_is_future(controller, node))
        tres_add_node(&tres, controller->cluster, node_declared(controller, node));
    tres_format(&text, &tres);
    if (streq(buf_text(&text), status->capacity))
        return false;
    end_capacity(controller, status);
    record_set_text(&status->capacity, buf_text(&text));
    /* With nothing on record, the nodes are taken to have been there for all of the history. */
    status->capacity_since = controller->node_history->has_capacities ? now_s(controller) : 0;
    if (text.size)
        put_capacity(controller, status, 0);
    return true;
}

void node_history_note_state(struct controller *controller, const struct live_node *node)
{
    if (track_outage(controller, node))
        node_store(controller, node);
}

void node_history_note_capacities(struct controller *controller)
{
    for (size_t i = 0; i < nodes_count(controller); i++)
        if (track_capacity(controller, node_at(controller, i)))
            node_store(controller, node_at(controller, i));
    controller->node_history->has_capacities = true;
}

void node_history_load(struct controller *controller, NodeStatus *status)
{
    if (*status->capacity || status->capacity_since)
        controller->node_history->has_capacities = true;
    if (!status->out_since || status->outage)
        return;
    status->outage = record_new(&outage_cause__descriptor);
    record_set_text(&status->outage->reason, status->reason);
    record_set_text(&status->outage->user, status->reason_user);
    status->outage->down = status->down;
}

void node_history_end(struct controller *controller, NodeStatus *status)
{
    if (!status->outage && !*status->capacity)
        return;
    end_outage(controller, status);
    end_capacity(controller, status);
    status->capacity_since = now_s(controller);
    batch_put_node(commit_batch(controller), status);
}

void node_history_check_outage(struct controller *controller, Outage *outage)
{
    const struct live_node *node = node_find(controller, outage->node);
    if (node && node->status->out_since == outage->start_time)
        return;
    const Machine *machine = machine_named(controller, outage->node);
    bool has_rejoined = machine && machine->join_time >= outage->start_time;
    outage->end_time = has_rejoined ? machine->join_time : MAX(now_s(controller), outage->start_time);
    batch_put_outage(commit_batch(controller), outage);
}
