#include "lib/model/node_lists.h"

#include "lib/base/hostlist.h"

static const struct node_set *find_set(const struct cluster *cluster, const char *name)
{
    VEC_EACH (set, &cluster->node_sets)
        if (streq(set->name, name))
            return set;
    return NULL;
}

static bool add_host(const struct cluster *cluster, const char *name, struct numbers *nodes)
{
    int index = cluster_find_node(cluster, name);
    if (index >= 0) {
        VEC_PUSH(nodes, (uint32_t)index);
        return true;
    }
    if (!strcaseeq(name, "ALL"))
        return false;
    for (uint32_t i = 0; i < cluster->nodes.count; i++)
        VEC_PUSH(nodes, i);
    return true;
}

static void add_set(const struct cluster *cluster, const struct node_set *set, struct numbers *nodes)
{
    SCOPED(arena, arena);
    SCOPED(words, hosts);
    struct error unused;
    hostlist_expand(&arena, set->node_list, &hosts, &unused);
    VEC_EACH (host, &hosts)
        add_host(cluster, *host, nodes);
    for (uint32_t i = 0; *set->feature && i < cluster->nodes.count; i++)
        if (list_has(cluster->nodes.items[i].features, set->feature))
            VEC_PUSH(nodes, i);
}

bool node_list_read(const struct cluster *cluster, const char *list, struct numbers *nodes, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    if (!hostlist_expand(&arena, list, &names, err))
        return false;
    bool ok = true;
    VEC_EACH (name, &names) {
        const struct node_set *set = find_set(cluster, *name);
        if (nodes->count > HOSTLIST_MAX_NAMES)
            return REFUSE(err, ERR_TOO_LONG, "a list can name %d nodes", HOSTLIST_MAX_NAMES);
        if (set)
            add_set(cluster, set, nodes);
        else if (!add_host(cluster, *name, nodes) && ok)
            ok = REFUSE(err, ERR_INVALID_NODE_NAME, "there is no node %s", *name);
    }
    return ok;
}

void node_groups_done(struct node_groups *groups)
{
    VEC_EACH (group, groups)
        numbers_done(&group->nodes);
    VEC_FREE(groups);
}

/* A count is for all the names since the count before it. */
bool node_groups_read(const struct cluster *cluster, const char *text, struct node_groups *groups, struct error *err)
{
    SCOPED(arena, arena);
    bool ok = true;
    for (const char *at = text; *at; scan_byte(&at, ',')) {
        struct node_group group = {.count = UNLIMITED};
        const char *list = arena_copy(&arena, at, strcspn(at, ":"));
        uint64_t count;
        at += strlen(list);
        if (scan_byte(&at, ':')) {
            if (!scan_number(&at, UNLIMITED - 1, &count) || (*at && *at != ','))
                return FAIL_HINTED(err, "a count of nodes is not valid", "write it as in n[10-20]:4,n[80-90]:2");
            group.count = (uint32_t)count;
        }
        ok &= node_list_read(cluster, list, &group.nodes, err);
        numbers_sort_unique(&group.nodes);
        VEC_PUSH(groups, group);
    }
    return ok;
}
