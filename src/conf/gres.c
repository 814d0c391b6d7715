/* The Gres= of each node. slurm.conf says how many a node has; gres.conf and the hardware say which they are. */
#include "conf/gres_lines.h"

static void add_counted(struct loader *loader, struct node *node, const struct gres *gres)
{
    struct cluster *cluster = loader->cluster;
    size_t kind = 0;
    while (kind < cluster->counted_kinds.count && !(strcaseeq(cluster->counted_kinds.items[kind].name, gres->name) &&
                                                    strcaseeq(cluster->counted_kinds.items[kind].type, gres->type)))
        kind++;
    if (kind == MOST_COUNTED_KINDS) {
        problem_error(loader->problems, origin_find(node->origins, "Gres"), "",
                      "a cluster can have at most %d kinds of resource besides GPUs", MOST_COUNTED_KINDS);
        return;
    }
    if (kind == cluster->counted_kinds.count)
        VEC_PUSH(&cluster->counted_kinds, (struct counted_kind){gres->name, gres->type, !gres->no_consume});
    node->counted[kind] += gres->count;
}

static void declare(struct loader *loader, const struct origin *origin, const char *name)
{
    const char **types = &loader->cluster->settings.gres_types;
    if (list_has_ignoring_case(*types, name))
        return;
    *types = arena_printf(loader->arena, "%s%s%s", *types, **types ? "," : "", name);
    problem_warning(loader->problems, origin, arena_printf(loader->arena, "write GresTypes=%s", *types),
                    "GresTypes lacks %s; Berth adds it, but Slurm would not", name);
}

/* A line that names the node overrides one for all nodes. */
static bool detects(const struct node_lines *lines)
{
    const struct gres_line *rule = NULL;
    VEC_EACH (line, lines)
        if (*(*line)->detect && (!rule || *(*line)->nodes || !*rule->nodes))
            rule = *line;
    return !rule || !strcaseeq(rule->detect, "off");
}

static void assign(struct loader *loader, struct node *node, const struct node_lines *lines)
{
    SCOPED(gres_list, all);
    SCOPED(gres_list, gpus);
    const struct origin *origin = origin_find(node->origins, "Gres");
    if (!gres_parse(loader->arena, node->gres, NULL, &all))
        problem_error(loader->problems, origin, "write name[:type]:count, such as gpu:a100:4",
                      "the value is not valid");
    VEC_EACH (gres, &all) {
        declare(loader, origin, gres->name);
        if (strcaseeq(gres->name, "gpu"))
            VEC_PUSH(&gpus, *gres);
        else if (!sharing_named(gres->name))
            add_counted(loader, node, gres);
    }
    const Hardware *hardware = detects(lines) ? hardware_find(loader, node, gpus.count) : NULL;
    gpus_assign(loader, node, &gpus, lines, hardware);
    VEC_EACH (gres, &all)
        if (sharing_named(gres->name))
            slices_assign(loader, node, gres, lines);
    wiring_assign(loader, node, hardware);
}

void gres_assign(struct loader *loader, const struct lines *lines)
{
    size_t count = loader->cluster->nodes.count;
    struct node_lines *by_node = xcalloc(count, sizeof(*by_node));
    gres_lines_read(loader, lines, by_node);
    for (size_t i = 0; i < count; i++) {
        struct node *node = &loader->cluster->nodes.items[i];
        if (node->cpus_per_core) /* or its line is in error */
            assign(loader, node, &by_node[i]);
        VEC_FREE(&by_node[i]);
    }
    free(by_node);
    hardware_forget(loader);
}
