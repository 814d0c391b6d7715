#include "cmd/common/own_node.h"

#include "lib/base/host.h"
#include "lib/base/hostlist.h"

#define LOCALHOST "localhost"

/* The node whose agent runs from this state directory. NULL if several do, as under emulation. */
static const char *find_by_agent(struct client *client, const ClusterInfo *cluster)
{
    char state[PATH_MAX];
    if (!realpath(client->state, state))
        return NULL;
    const char *origin = machine_origin(&client->arena, state);
    const char *found = NULL;
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        if (!streq(cluster->nodes[i]->status->origin, origin))
            continue;
        if (found)
            return NULL;
        found = cluster->nodes[i]->status->name;
    }
    return found;
}

static const char *find_own_node(struct client *client)
{
    struct error unused;
    const char *told = text_or(getenv("SLURMD_NODENAME"), NULL);
    if (told)
        return told;
    const ClusterInfo *cluster = client_describe(client, &unused);
    if (!cluster)
        return LOCALHOST;
    const char *host = machine_host_name(&client->arena);
    if (!cluster->n_nodes) /* PrivateData=nodes */
        return arena_copy(&client->arena, host, strcspn(host, "."));
    const char *found = find_by_agent(client, cluster);
    for (size_t i = 0; !found && i < cluster->n_nodes; i++) {
        const NodeInfo *node = cluster->nodes[i];
        if (hostnames_match(node->status->name, host) || hostnames_match(node->hostname, host))
            found = node->status->name;
    }
    return text_or(found, LOCALHOST);
}

const char *own_node_substitute(struct client *client, const char *list)
{
    SCOPED(words, names);
    SCOPED(buf, text);
    struct error unused;
    if (!list || !strcasestr(list, LOCALHOST) || !hostlist_expand(&client->arena, list, &names, &unused))
        return list;
    const char *own = find_own_node(client);
    VEC_EACH (name, &names)
        if (strcaseeq(*name, LOCALHOST))
            *name = own;
    text_join(&text, names.items, names.count, ",");
    return arena_strdup(&client->arena, buf_text(&text));
}
