#include "daemon/controller/tables/nodes.h"

#include <assert.h>

#include "daemon/controller/core/commit.h"

/* An agent tries to connect more often than this. */
enum { AGENT_EXPECTED_S = 10 };

struct node_table {
    struct live_node **nodes;
    size_t count;
};

static struct live_node *node_new(const char *name, int64_t now)
{
    struct live_node *node = xcalloc(1, sizeof(*node));
    node->expected_by = now + AGENT_EXPECTED_S;
    node->idle_since = now;
    node->status = record_new(&node_status__descriptor);
    record_set_text(&node->status->name, name);
    return node;
}

static void node_free(struct live_node *node)
{
    record_free(node->status);
    record_free(node->enrolment);
    record_free(node->health);
    record_free(node->contact);
    buf_done(&node->setup);
    buf_done(&node->mismatches);
    VEC_FREE(&node->jobs);
    VEC_FREE(&node->stale);
    free(node);
}

struct node_table *node_table_new(void)
{
    return xcalloc(1, sizeof(struct node_table));
}

void node_table_free(struct node_table *table)
{
    for (size_t i = 0; i < table->count; i++)
        node_free(table->nodes[i]);
    free(table->nodes);
    free(table);
}

void nodes_follow(struct controller *controller)
{
    struct node_table *table = controller->nodes;
    const struct cluster *cluster = controller->cluster;
    struct live_node **nodes = xcalloc(cluster->nodes.count, sizeof(struct live_node *));
    for (size_t i = 0; i < table->count; i++) {
        int index = cluster_find_node(cluster, table->nodes[i]->status->name);
        assert(index >= 0 || !table->nodes[i]->agent);
        if (index >= 0)
            nodes[index] = table->nodes[i];
        else
            node_free(table->nodes[i]);
    }
    for (uint32_t i = 0; i < cluster->nodes.count; i++) {
        if (!nodes[i])
            nodes[i] = node_new(cluster->nodes.items[i].name, now_s(controller));
        nodes[i]->index = i;
    }
    free(table->nodes);
    *table = (struct node_table){.nodes = nodes, .count = cluster->nodes.count};
}

void node_load(struct controller *controller, struct live_node *node, NodeStatus *status)
{
    record_free(node->status);
    node->status = status;
    if (*status->boot_id && !status->given_up) {
        node->link = NODE_SILENT;
        node->away_since = now_s(controller);
    }
}

void node_store(struct controller *controller, const struct live_node *node)
{
    batch_put_node(commit_batch(controller), node->status);
}

size_t nodes_count(const struct controller *controller)
{
    return controller->nodes->count;
}

struct live_node *node_at(const struct controller *controller, size_t index)
{
    assert(index < controller->nodes->count);
    return controller->nodes->nodes[index];
}

struct live_node *node_find(const struct controller *controller, const char *name)
{
    int index = cluster_find_node(controller->cluster, name);
    return index < 0 ? NULL : node_at(controller, (size_t)index);
}

struct live_node *node_of_job(const struct controller *controller, const struct job *job, size_t node_index)
{
    return node_find(controller, job->record->node_allocs[node_index]->node);
}

size_t node_index_in(const struct live_node *node, const struct job *job)
{
    int index = job_index_of_node(job, node->status->name);
    assert(index >= 0);
    return (size_t)index;
}

const struct node *node_declared(const struct controller *controller, const struct live_node *node)
{
    return &controller->cluster->nodes.items[node->index];
}
