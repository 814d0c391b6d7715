#include "cmd/doctor/joined.h"

#include "lib/statedir/paths.h"
#include "lib/wire/channel.h"
#include "lib/wire/socket.h"

enum { ANSWER_MS = 3000 };

static const ClusterInfo *ask_cluster(struct arena *arena, const char *path)
{
    SCOPED(channel, channel);
    int fd = socket_connect(state_controller_socket(arena, state_dir_to_use(arena)));
    if (fd < 0)
        return NULL;
    channel_open(&channel, fd);
    channel_send(&channel, EMPTY_MESSAGE(DESCRIBE, describe));
    const Message *answer = channel_receive(&channel, arena, ANSWER_MS);
    const ClusterInfo *cluster = answer && answer->body_case == MESSAGE__BODY_CLUSTER ? answer->cluster : NULL;
    for (size_t i = 0; cluster && i < cluster->n_settings; i++)
        if (streq(cluster->settings[i]->key, "SLURM_CONF") && streq(cluster->settings[i]->value, path))
            return cluster;
    return NULL;
}

const Network *joined_find(struct arena *arena, const char *path)
{
    const ClusterInfo *cluster = ask_cluster(arena, path);
    if (!cluster)
        return NULL;
    Network *network = ARENA_NEW(arena, Network, 1);
    network__init(network);
    network->nodes = ARENA_NEW(arena, JoinedNode *, cluster->n_nodes);
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const NodeInfo *info = cluster->nodes[i];
        if (!info->has_joined)
            continue;
        JoinedNode *node = network->nodes[network->n_nodes++] = ARENA_NEW(arena, JoinedNode, 1);
        joined_node__init(node);
        node->name = info->status->name;
        node->sockets = info->sockets;
        node->cores_per_socket = info->cores_per_socket;
        node->threads_per_core = info->threads_per_core;
        node->mem_mb = info->mem_mb;
    }
    return network;
}
