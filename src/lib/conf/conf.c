#include "lib/conf/conf.h"

#include "lib/base/files.h"
#include "lib/conf/cgroup_conf.h"
#include "lib/conf/gres/gres.h"
#include "lib/conf/loader.h"
#include "lib/conf/namespaces/namespaces.h"
#include "lib/conf/plugstack_conf.h"
#include "lib/conf/slurm_conf/nodes.h"
#include "lib/conf/slurm_conf/partitions.h"
#include "lib/conf/slurm_conf/power.h"
#include "lib/conf/slurm_conf/settings.h"
#include "lib/conf/slurmdbd_conf.h"
#include "lib/conf/syntax/keys.h"
#include "lib/conf/syntax/lines.h"
#include "lib/conf/syntax/site_keys.h"
#include "lib/conf/topology_conf.h"

static bool starts(const struct line *line, const char *key)
{
    return strcaseeq(line->entries->key, key);
}

/* Reads every line but those that name nodes, which may stand before the nodes do. Returns the last partition's. */
static const struct line *read_site_lines(struct loader *loader, const struct lines *lines)
{
    struct settings *settings = &loader->cluster->settings;
    struct key_target site = loader_target(loader, &site_keys, settings, &settings->origins);
    struct node node_defaults = nodes_defaults(loader);
    const struct line *last_partition = NULL;
    keys_set_defaults(&site);
    VEC_EACH (line, lines) {
        if (starts(line, "NodeName"))
            nodes_add(loader, &node_defaults, line);
        else if (starts(line, "NodeSet"))
            node_set_add(loader, line);
        else if (starts(line, "FrontendName"))
            problem_warning(loader->problems, line->entries, "",
                            "front ends are obsolete; jobs run on their own nodes");
        else if (starts(line, "PartitionName"))
            last_partition = line;
        else if (!starts(line, "DownNodes") && !starts(line, "PowerAction"))
            keys_set_line(&site, line);
    }
    return last_partition;
}

static void check_not_empty(struct loader *loader)
{
    const struct cluster *cluster = loader->cluster;
    struct origin file = {.at.file = cluster->path};
    if (!cluster->nodes.count && !cluster->settings.network.max_node_count)
        problem_error(
            loader->problems, &file,
            "add a line such as NodeName=node1 CPUs=8 RealMemory=32000, or set MaxNodeCount if all are to join",
            "there are no nodes");
    else if (!cluster->partitions.count)
        problem_warning(loader->problems, &file, "add PartitionName=main Nodes=ALL Default=YES",
                        "there are no partitions, so no job can run");
}

static void read_slurm_conf(struct loader *loader, struct line_reader *reader)
{
    SCOPED(lines, lines);
    size_t errors = loader->problems->errors;
    const struct words *added = loader->source->added;
    lines_read(reader, loader->cluster->path, &lines);
    for (size_t i = 0; added && i < added->count; i++)
        lines_add(reader, added->items[i], (struct where){ADDED_LINES, (unsigned)i + 1}, &lines);

    const struct line *last_partition = read_site_lines(loader, &lines);
    settings_derive(loader);
    nodes_add_joined(loader);
    nodes_index(loader);

    struct partition partition_defaults = partitions_defaults(loader);
    VEC_EACH (line, &lines) {
        if (starts(line, "PartitionName"))
            partition_add(loader, &partition_defaults, line, line == last_partition);
        else if (starts(line, "DownNodes"))
            nodes_mark_down(loader, line);
    }
    power_settle(loader, &lines);
    if (loader->problems->errors == errors)
        check_not_empty(loader);
}

struct cluster *conf_load(const struct conf_source *source, struct problems *problems)
{
    size_t errors = problems->errors;
    struct cluster *cluster = xcalloc(1, sizeof(*cluster));
    struct loader loader = loader_begin(cluster, source, problems);
    struct line_reader reader = {
        .arena = loader.arena,
        .problems = problems,
        .dir = path_parent(loader.arena, source->path),
        .confined = source->emulated,
        .examiner = source->examiner,
        .texts = &cluster->texts,
        .earlier = source->earlier ? &source->earlier->texts : NULL,
    };
    cluster->path = arena_strdup(loader.arena, source->path);
    cluster->emulated = source->emulated;
    VEC_PUSH(&cluster->gpu_types, "");

    read_slurm_conf(&loader, &reader);
    gres_conf_read(&loader, &reader);
    cgroup_conf_read(&loader, &reader);
    namespaces_read(&loader, &reader);
    topology_conf_read(&loader, &reader);
    slurmdbd_conf_read(&loader, &reader);
    plugstack_conf_read(&loader, &reader);
    if (!source->emulated && !source->examiner && !source->earlier)
        problems_refuse_unenforced(problems, &cluster->settings);
    if (problems->errors != errors && !source->examiner) {
        cluster_free(cluster);
        return NULL;
    }

    cluster->nodes_as_read = arena_copy(loader.arena, cluster->nodes.items, cluster->nodes.count * sizeof(struct node));
    cluster->partitions_read = cluster->partitions.count;
    cluster->partitions_as_read =
        arena_copy(loader.arena, cluster->partitions.items, cluster->partitions.count * sizeof(struct partition));
    return cluster;
}

const char *conf_find_store(struct arena *arena, const char *path, bool emulated)
{
    SCOPED(problems, problems);
    SCOPED(lines, lines);
    struct line_reader reader = {
        .arena = arena, .problems = &problems, .dir = path_parent(arena, path), .confined = emulated};
    lines_read(&reader, path, &lines);
    if (problems.errors)
        return NULL;

    const char *url = "";
    VEC_EACH (line, &lines)
        for (size_t i = 0; i < line->count; i++)
            if (!emulated && strcaseeq(line->entries[i].key, "StateStore"))
                url = line->entries[i].text;
    url = text_or(getenv("BERTH_STORE"), url);
    if (*url && !text_after(url, "postgres"))
        return NULL;
    return url;
}
