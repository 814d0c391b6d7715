/* The Gres= of each node. slurm.conf says how many a node has; gres.conf and the hardware say which they are. */
#include "lib/conf/gres_lines.h"
#include "lib/model/gpu_names.h"
#include "lib/model/record.h"

static void add_counted(struct loader *loader, struct node *node, const struct gres *gres)
{
    struct cluster *cluster = loader->cluster;
    size_t kind = 0;
    while (kind < cluster->counted_kinds.count && !(strcaseeq(cluster->counted_kinds.items[kind].name, gres->name) &&
                                                    strcaseeq(cluster->counted_kinds.items[kind].type, gres->type)))
        kind++;
    if (kind == MAX_COUNTED_KINDS) {
        problem_error(loader->problems, origin_find(node->origins, "Gres"), "",
                      "a cluster can have at most %d kinds of resource besides GPUs", MAX_COUNTED_KINDS);
        return;
    }
    if (kind == cluster->counted_kinds.count)
        VEC_PUSH(&cluster->counted_kinds,
                 (struct counted_kind){.name = gres->name, .type = gres->type, .consumed = !gres->no_consume});
    node->counted[kind] += gres->count;
    for (size_t i = 0; i < node->gres_line_count; i++) {
        if (!node->gres_lines[i]->files || !strcaseeq(node->gres_lines[i]->name, gres->name))
            continue;
        const char *key = node->gres_lines[i]->joint_files ? "MultipleFiles" : "File";
        problem_unenforced(loader->problems, origin_find(node->gres_lines[i]->origins, key), key,
                           arena_printf(loader->arena,
                                        "%s is only counted, so every job can open its devices; only those with "
                                        "Name=gpu are fenced",
                                        gres->name));
    }
}

static void declare(struct loader *loader, const struct origin *origin, const char *name)
{
    const char **types = &loader->cluster->settings.gres_types;
    if (list_has_ignoring_case(*types, name))
        return;
    *types = arena_printf(loader->arena, "%s%s%s", *types, **types ? "," : "", name);
    problem_warning(loader->problems, origin, arena_printf(loader->arena, "write GresTypes=%s", *types),
                    "GresTypes lacks %s; Berth adds it, but Slurm would not", name);
    problem_name(loader->problems, "gres-types-missing", NULL, NULL);
}

/* A line that names the node overrides one for all nodes. */
static const char *find_detect(const struct node_lines *lines)
{
    const struct gres_line *rule = NULL;
    VEC_EACH (line, lines)
        if (*(*line)->detect && (!rule || *(*line)->nodes || !*rule->nodes))
            rule = *line;
    return rule ? rule->detect : "";
}

/* "gpu:auto" stands for every GPU that has been seen in this boot. */
static const char *fill_in_auto(struct loader *loader, const char *gres, const Hardware *hardware)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    SCOPED(buf, text);
    if (!list_has_ignoring_case(gres, "gpu:auto"))
        return gres;
    Hardware *all = hardware ? record_clone(hardware) : record_new(&hardware__descriptor);
    for (size_t i = 0; i < all->n_gpus; i++)
        all->gpus[i]->absent = false;
    gpu_format_gres(&text, all);
    record_free(all);
    text_split(&arena, gres, ",", &entries);
    VEC_EACH (entry, &entries)
        if (!strcaseeq(*entry, "gpu:auto"))
            buf_printf(&text, "%s%s", text.size ? "," : "", *entry);
    return arena_strdup(loader->arena, buf_text(&text));
}

static void assign(struct loader *loader, struct node *node, const Hardware *hardware)
{
    SCOPED(gres_list, all);
    SCOPED(gres_list, gpus);
    const struct origin *origin = origin_find(node->origins, "Gres");
    node->gres = fill_in_auto(loader, node->gres_as_written, hardware);
    node->gpu_count = 0;
    node->sharing = SHARING_NONE;
    memset(node->counted, 0, sizeof(node->counted));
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
    gpus_assign(loader, node, &gpus, hardware && hardware->gpus_unknown ? NULL : hardware);
    VEC_EACH (gres, &all)
        if (sharing_named(gres->name) && (hardware || node->gres == node->gres_as_written))
            slices_assign(loader, node, gres);
    wiring_assign(loader, node, hardware);
}

void gres_assign(struct loader *loader, const struct lines *lines)
{
    size_t count = loader->cluster->nodes.count;
    struct node_lines *by_node = xcalloc(count, sizeof(*by_node));
    gres_lines_read(loader, lines, by_node);
    for (size_t i = 0; i < count; i++) {
        struct node *node = &loader->cluster->nodes.items[i];
        node->gres_as_written = node->gres;
        node->gres_lines = arena_copy(loader->arena, by_node[i].items, by_node[i].count * sizeof(struct gres_line *));
        node->gres_line_count = by_node[i].count;
        node->detect = find_detect(&by_node[i]);
        if (node->cpus_per_core) /* or its line is in error */
            assign(loader, node, hardware_find(loader, node));
        VEC_FREE(&by_node[i]);
    }
    free(by_node);
    hardware_forget(loader);
}

void conf_apply_hardware(struct cluster *cluster, struct node *node, const Hardware *hardware,
                         struct problems *problems)
{
    struct loader loader = {.cluster = cluster, .arena = &cluster->arena, .problems = problems};
    struct node *as_read = (struct node *)cluster->nodes_as_read + (node - cluster->nodes.items);
    struct node trial = *node;
    size_t errors = problems->errors;
    assign(&loader, &trial, hardware);
    if (problems->errors > errors)
        return;
    *node = trial;
    /* The copy from before any `scontrol update` differs only in what that can change. */
    trial.features = as_read->features;
    trial.weight = as_read->weight;
    trial.origins = as_read->origins;
    *as_read = trial;
}
