#include "daemon/controller/config/replace.h"

#include "daemon/controller/config/in_place.h"
#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/nodes/hardware.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/network.h"

bool problems_refuse(const struct problems *problems, struct error *err)
{
    VEC_EACH (problem, &problems->list) {
        if (problem->is_error) {
            error_set(err, "%s: %s", problem->culprit, problem->text);
            error_hint(err, "%s", problem->hint);
            return false;
        }
    }
    return FAIL(err, "the config cannot be used");
}

/* Its agent is told, and exits. */
static void retire(struct controller *controller, struct live_node *node)
{
    if (node->agent) {
        struct error err;
        (void)FAIL_AS(&err, ERR_INVALID_NODE_NAME, "node %s has been taken out of the config", node->status->name);
        peer_send_failure(controller, node->agent, &err);
        node_apply(controller, node, &(struct node_change){.event = NODE_AGENT_WENT});
    }
    node_history_end(controller, node->status);
}

void cluster_replace(struct controller *controller, struct cluster *cluster)
{
    for (size_t i = 0; i < nodes_count(controller); i++)
        if (cluster_find_node(cluster, node_at(controller, i)->status->name) < 0)
            retire(controller, node_at(controller, i));
    scheduler_take_down(controller);
    cluster_free(controller->cluster);
    controller->cluster = cluster;
    nodes_follow(controller);
    for (size_t i = 0; i < nodes_count(controller); i++)
        node_apply_hardware(cluster, node_at(controller, i)->status, &node_at(controller, i)->mismatches);
    scheduler_set_up(controller);
}

bool cluster_take_network(struct controller *controller, Network *network, struct error *err)
{
    SCOPED(problems, problems);
    const struct controller_io *io = controller->io;
    struct cluster *cluster = io->load_config(io->context, &problems, network, controller->cluster);
    if (!cluster) {
        record_free(network);
        return problems_refuse(&problems, err);
    }
    network_replace(controller, network);
    amendments_apply(controller, cluster);
    cluster_replace(controller, cluster);
    return true;
}

/* A card that turns up late moves those after it. */
static void renumber_held_gpus(struct controller *controller, const struct live_node *state)
{
    const struct node *node = node_declared(controller, state);
    VEC_EACH (job, &state->jobs) {
        const NodeAlloc *node_alloc = (*job)->record->node_allocs[node_index_in(state, *job)];
        for (size_t i = 0; i < node_alloc->n_gpus && !node_alloc->n_all_slices; i++)
            EACH_BIT (index, node_gpu_bit(node, node_alloc->gpus[i]))
                node_alloc->gpus[i]->index = (uint32_t)index;
        job_touch(controller, *job);
    }
}

void cluster_take_hardware(struct controller *controller, struct live_node *node)
{
    SCOPED(job_set, jobs);
    scheduler_let_go_of_node(controller, node, &jobs);
    node_apply_hardware(controller->cluster, node->status, &node->mismatches);
    renumber_held_gpus(controller, node);
    scheduler_take_node_back(controller, node, &jobs);
}
