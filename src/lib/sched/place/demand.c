#include "lib/sched/place/demand.h"

#include "lib/base/hostlist.h"
#include "lib/model/features.h"

void demand_done(struct demand *demand)
{
    VEC_EACH (choice, &demand->choices) {
        VEC_EACH (quota, &choice->quotas)
            VEC_FREE(&quota->nodes);
        VEC_FREE(&choice->quotas);
        VEC_FREE(&choice->nodes);
    }
    VEC_FREE(&demand->choices);
    VEC_FREE(&demand->required);
}

static bool holds(const uint32_t *sorted, size_t count, uint32_t node)
{
    return count && bsearch(&node, sorted, count, sizeof(node), compare_u32);
}

static bool read_nodes(const struct cluster *cluster, const char *list, bool repeats, struct numbers *nodes,
                       struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct error cause;
    if (!hostlist_expand(&arena, list, &names, &cause))
        return REFUSE(err, ERR_INVALID_NODE_NAME, "%s", cause.text);
    hostlist_sort(&names);
    VEC_EACH (name, &names) {
        int node = cluster_find_node(cluster, *name);
        if (node < 0)
            return REFUSE(err, ERR_INVALID_NODE_NAME, "this cluster has no node %s; sinfo -N lists its nodes", *name);
        if (repeats || !nodes->count || nodes->items[nodes->count - 1] != (uint32_t)node)
            VEC_PUSH(nodes, (uint32_t)node);
    }
    return true;
}

static bool check_required(const struct demand *demand, const struct numbers *excluded, struct error *err)
{
    const struct partition *partition = demand->partition;
    VEC_EACH (node, &demand->required) {
        const char *name = demand->cluster->nodes.items[*node].name;
        if (!holds(partition->nodes, partition->node_count, *node))
            return FAIL_HINTED(err, "Requested nodes not in this partition", "partition %s has %s, and not %s",
                               partition->name, text_or(partition->node_list, "no nodes"), name);
        if (holds(excluded->items, excluded->count, *node))
            return REFUSE(err, ERR_INVALID_NODE_NAME, "%s is both asked for and excluded", name);
    }
    return true;
}

static bool any_node_has(const struct cluster *cluster, const char *feature)
{
    VEC_EACH (node, &cluster->nodes)
        if (list_has(node->features, feature))
            return true;
    return false;
}

static bool read_constraint(const struct cluster *cluster, const char *text, struct constraint *constraint,
                            struct error *err)
{
    if (!constraint_parse(text, constraint, err))
        return false;
    VEC_EACH (name, &constraint->names)
        if (!any_node_has(cluster, *name))
            return REFUSE(err, ERR_INVALID_FEATURE,
                          "no node has the feature \"%s\"; sinfo -o %%f lists those there are", *name);
    return true;
}

static void add_choice(struct demand *demand, const struct numbers *allowed, const struct constraint *constraint,
                       uint32_t index)
{
    const struct node *nodes = demand->cluster->nodes.items;
    struct node_choice choice = {0};
    VEC_EACH (node, allowed)
        if (constraint_matches(constraint, index, nodes[*node].features))
            VEC_PUSH(&choice.nodes, *node);
    VEC_EACH (asked, &constraint->quotas) {
        struct node_quota quota = {.count = asked->count};
        VEC_EACH (node, &choice.nodes)
            if (quota_matches(asked, nodes[*node].features))
                VEC_PUSH(&quota.nodes, *node);
        VEC_PUSH(&choice.quotas, quota);
    }
    VEC_PUSH(&demand->choices, choice);
}

static bool add_choices(struct demand *demand, const struct numbers *allowed, const char *text, struct error *err)
{
    SCOPED(constraint, constraint);
    if (!read_constraint(demand->cluster, text, &constraint, err))
        return false;
    for (uint32_t index = 0; index < constraint.choices; index++)
        add_choice(demand, allowed, &constraint, index);
    return true;
}

bool demand_find_nodes(struct demand *demand, const JobSpec *spec, struct error *err)
{
    struct request *request = &demand->request;
    SCOPED(numbers, excluded);
    SCOPED(numbers, allowed);
    SCOPED(buf, preferred);
    if (!read_nodes(demand->cluster, spec->nodelist, request->arbitrary, &demand->required, err) ||
        !read_nodes(demand->cluster, spec->exclude, false, &excluded, err) || !check_required(demand, &excluded, err))
        return false;
    if (request->arbitrary && (!demand->required.count || demand->required.count != request->tasks))
        return REFUSE(err, ERR_INVALID_NODE_COUNT,
                      "an arbitrary distribution needs a node list with one entry for each task");

    /* A list of more nodes than the job can use is a list to choose from. */
    size_t listed = demand->required.count;
    bool choose = !request->arbitrary &&
                  ((request->max_nodes && listed > request->max_nodes) || (request->tasks && listed > request->tasks));
    for (size_t i = 0; i < demand->partition->node_count; i++) {
        uint32_t node = demand->partition->nodes[i];
        if (!holds(excluded.items, excluded.count, node) &&
            (!(choose || request->arbitrary) || holds(demand->required.items, listed, node)))
            VEC_PUSH(&allowed, node);
    }
    if (choose)
        demand->required.count = 0;

    if (*spec->prefer && *spec->constraint)
        buf_printf(&preferred, "(%s)&(%s)", spec->constraint, spec->prefer);
    else
        buf_puts(&preferred, spec->prefer);
    return (!preferred.size || add_choices(demand, &allowed, buf_text(&preferred), err)) &&
           add_choices(demand, &allowed, spec->constraint, err);
}

void demand_add_nodes_key(struct buf *key, const struct partition *partition, const JobSpec *spec)
{
    const char *names[] = {partition->name, spec->constraint, spec->prefer,
                           spec->nodelist,  spec->exclude,    spec->reservation};
    for (size_t i = 0; i < COUNT(names); i++)
        buf_add(key, names[i], strlen(names[i]) + 1);
}

size_t demand_max_nodes(const struct demand *demand)
{
    const struct request *request = &demand->request;
    size_t most = request->max_nodes ? request->max_nodes : SIZE_MAX;
    if (request->min_nodes <= demand->partition->max_nodes && request->wants_many_nodes)
        most = MIN(most, demand->partition->max_nodes);
    if (request->tasks)
        most = MIN(most, divide_up(request->tasks, request->task_group));
    return request->job_gpus.count ? MIN(most, request->job_gpus.count) : most;
}
