#include "lib/conf/topology_conf.h"

#include <unistd.h>

#include "lib/base/bits.h"
#include "lib/base/files.h"
#include "lib/base/hostlist.h"
#include "lib/conf/topology_yaml.h"

#define SET(name, type, member, ...) KEY_ROW(struct domain, name, type, member, __VA_ARGS__)

static const struct key switch_rows[] = {
    SET("SwitchName", KEY_TEXT, name, NULL),
    SET("Nodes", KEY_TEXT, node_list, NULL),
    SET("Switches", KEY_TEXT, children, NULL),
    SET("LinkSpeed", KEY_NUMBER, link_speed, "1"),
};
static const struct key block_rows[] = {
    SET("BlockName", KEY_TEXT, name, NULL),
    SET("Nodes", KEY_TEXT, node_list, NULL),
    READ_ELSEWHERE("BlockSizes", AS_IN_SLURM),
};
const struct key_table switch_keys = {
    .where = "for topology/tree",
    .rows = switch_rows,
    .count = COUNT(switch_rows),
};
const struct key_table block_keys = {.where = "for topology/block", .rows = block_rows, .count = COUNT(block_rows)};

static void expand(struct loader *loader, const struct origin *entry, struct words *names)
{
    struct error err;
    if (entry && !loader_expand(loader, entry->text, names, &err))
        problem_error(loader->problems, entry, "", "%s", err.text);
}

static void set_leaves(struct loader *loader, struct domain *domain, struct numbers *leaves)
{
    numbers_sort_unique(leaves);
    domain->leaves = arena_copy(loader->arena, leaves->items, leaves->count * sizeof(uint32_t));
    domain->leaf_count = leaves->count;
}

/* A node that is named twice stays where it was first put. One that is not known may be yet to join. */
static void add_leaf(struct loader *loader, struct domain domain)
{
    SCOPED(words, names);
    struct cluster *cluster = loader->cluster;
    const struct origin *entry = origin_find(domain.origins, "Nodes");
    const char *unknown = NULL, *repeated = NULL;
    uint32_t own = (uint32_t)cluster->leaf_count++;
    expand(loader, entry, &names);
    VEC_EACH (name, &names) {
        int index = cluster_find_node(cluster, *name);
        if (index < 0) {
            if (!unknown)
                unknown = *name;
            continue;
        }
        struct node *node = &cluster->nodes.items[index];
        if (node->leaf == NO_LEAF)
            node->leaf = own;
        else if (node->leaf != own && !repeated)
            repeated = *name;
    }
    if (unknown)
        problem_warning(loader->problems, entry, "", "there is no node %s", unknown);
    if (repeated)
        problem_warning(loader->problems, entry, "", "%s is on an earlier line too, and counts only there", repeated);
    domain.size = (uint32_t)names.count;
    set_leaves(loader, &domain, &(struct numbers){&own, 1});
    VEC_PUSH(&cluster->domains, domain);
}

/* False unless all its children have been added. */
static bool add_switch(struct loader *loader, struct domain domain, const struct map *added)
{
    SCOPED(words, names);
    SCOPED(numbers, leaves);
    expand(loader, origin_find(domain.origins, "Switches"), &names);
    VEC_EACH (name, &names) {
        const uint32_t *index = map_get_text(added, *name);
        if (!index)
            return false;
        const struct domain *child = &loader->cluster->domains.items[*index];
        domain.level = MAX(domain.level, child->level + 1);
        for (size_t i = 0; i < child->leaf_count; i++)
            VEC_PUSH(&leaves, child->leaves[i]);
    }
    set_leaves(loader, &domain, &leaves);
    VEC_PUSH(&loader->cluster->domains, domain);
    return true;
}

/* Each round adds one level, so the domains come out in order of level. */
static void add_switches(struct loader *loader, struct domains *upper)
{
    SCOPED(map, added);
    struct domains *domains = &loader->cluster->domains;
    for (uint32_t known = 0; known < domains->count;) {
        for (; known < domains->count; known++)
            map_put_text(&added, domains->items[known].name, arena_copy(loader->arena, &known, sizeof(known)));
        size_t kept = 0;
        VEC_EACH (domain, upper)
            if (!add_switch(loader, *domain, &added))
                upper->items[kept++] = *domain;
        upper->count = kept;
    }
    VEC_EACH (domain, upper)
        problem_error(loader->problems, origin_find(domain->origins, "Switches"), "give each a SwitchName line",
                      "one of these switches is not defined, or lies above %s", domain->name);
}

/* Neighbours in the file, `width` at a time. */
static void add_block_level(struct loader *loader, size_t width, uint32_t size)
{
    struct cluster *cluster = loader->cluster;
    uint32_t level = cluster->domains.items[cluster->domains.count - 1].level + 1;
    for (size_t first = 0; first < cluster->leaf_count; first += width) {
        SCOPED(numbers, leaves);
        struct domain domain = {.name = "", .level = level, .size = size};
        for (size_t leaf = first; leaf < MIN(first + width, cluster->leaf_count); leaf++)
            VEC_PUSH(&leaves, (uint32_t)leaf);
        set_leaves(loader, &domain, &leaves);
        VEC_PUSH(&cluster->domains, domain);
    }
}

static bool may_follow(uint32_t size, uint32_t last)
{
    if (size <= last)
        return false;
    return !last || (size % last == 0 && count_bits(size / last) == 1);
}

static void add_block_levels(struct loader *loader, const struct origin *sizes)
{
    SCOPED(words, words);
    struct cluster *cluster = loader->cluster;
    uint32_t base = UNLIMITED;
    uint32_t last = 0;
    uint32_t size;
    VEC_EACH (block, &cluster->domains)
        if (block->size)
            base = MIN(base, block->size);
    text_split(loader->arena, sizes ? sizes->text : "", ",", &words);
    VEC_EACH (word, &words) {
        if (!parse_u32(*word, &size) || !may_follow(size, last)) {
            problem_error(loader->problems, sizes, "write sizes such as 18,36,72",
                          "each must be a power of two times the one before");
            continue;
        }
        if (last)
            add_block_level(loader, size / base, size);
        else
            base = size;
        last = size;
    }
    uint32_t largest = 0;
    for (size_t leaf = 0; leaf < cluster->leaf_count; leaf++) {
        largest = MAX(largest, cluster->domains.items[leaf].size);
        cluster->domains.items[leaf].size = base;
    }
    if (sizes && largest < base)
        problem_warning(loader->problems, sizes, "start with the size of one block", "no block has more than %u nodes",
                        largest);
    add_block_level(loader, cluster->leaf_count, UNLIMITED);
}

static void read_line(struct loader *loader, const struct line *line, struct map *names, struct domains *upper,
                      const struct origin **sizes)
{
    struct domain domain = {.children = ""};
    const struct key_table *table = loader->cluster->settings.network.blocks ? &block_keys : &switch_keys;
    struct key_target target = loader_target(loader, table, &domain, &domain.origins);
    size_t errors = loader->problems->errors;
    if (strcaseeq(line->entries->key, table == &block_keys ? "SwitchName" : "BlockName")) {
        problem_error(loader->problems, line->entries, "a file describes switches or blocks, not both",
                      "this needs TopologyPlugin=topology/%s", table == &block_keys ? "tree" : "block");
        return;
    }
    keys_set_defaults(&target);
    keys_set_line(&target, line);
    const struct origin *given = origin_find(domain.origins, "BlockSizes");
    if (given)
        *sizes = given;
    if (loader->problems->errors != errors || (given && !*domain.name))
        return;
    if (!*domain.name || map_get_text(names, domain.name))
        problem_error(loader->problems, line->entries, "", "each line needs a %s of its own", table->rows->name);
    else if (*domain.children && *domain.node_list)
        problem_error(loader->problems, line->entries, "give the nodes a switch of their own",
                      "a switch has Nodes or Switches, not both");
    else if (*domain.children)
        VEC_PUSH(upper, domain);
    else
        add_leaf(loader, domain);
    map_put_text(names, domain.name, loader);
}

/* They can work with each other, and with no others. */
static void warn_of_nodes_left_out(struct loader *loader, const struct origin *plugin)
{
    SCOPED(words, names);
    SCOPED(buf, list);
    VEC_EACH (node, &loader->cluster->nodes)
        if (node->leaf == NO_LEAF)
            VEC_PUSH(&names, node->name);
    hostlist_fold(&list, names.items, names.count, FOLD_FOR_PEOPLE);
    if (names.count)
        problem_warning(loader->problems, plugin, "", "the topology leaves out %.200s, which can share a job only %s",
                        list.data, names.count > 1 ? "with each other" : "once it is added");
}

static void read_rules(struct loader *loader)
{
    struct network_rules *rules = &loader->cluster->settings.network;
    rules->blocks = strcaseeq(text_base_name(rules->plugin), "block");
    rules->on_request = list_has_ignoring_case(rules->parameters, "TopoOptional");
    uint64_t wait_s;
    if (!loader_scheduler_parameter(loader, "max_switch_wait=", INT32_MAX, &wait_s))
        wait_s = DEFAULT_SWITCH_WAIT_S;
    rules->switch_wait_s = (uint32_t)wait_s;
}

static void warn_of_file(struct loader *loader, const struct line_reader *reader, const char *name, const char *hint)
{
    const char *path = path_join(loader->arena, reader->dir, name);
    if (access(path, F_OK) == 0)
        problem_warning(loader->problems, &(struct origin){.at = {path, 0}}, hint, "this file is not read");
}

void topology_conf_read(struct loader *loader, struct line_reader *reader)
{
    SCOPED(lines, lines);
    SCOPED(map, names);
    struct cluster *cluster = loader->cluster;
    struct domains upper = {0};
    const struct origin *plugin = origin_find(cluster->settings.origins, "TopologyPlugin");
    const struct origin *sizes = NULL;
    SCOPED(buf, yaml);
    const struct origin yaml_file = {.at.file = path_join(loader->arena, reader->dir, "topology.yaml")};
    bool has_yaml = lines_read_text(reader, yaml_file.at.file, &yaml);
    if (has_yaml) { /* which takes the place of both TopologyPlugin and topology.conf */
        plugin = &yaml_file;
        cluster->settings.network.plugin =
            arena_printf(loader->arena, "topology/%s", topology_yaml_read(loader, yaml_file.at.file, &yaml, &lines));
    }
    const char *kind = text_base_name(cluster->settings.network.plugin);
    read_rules(loader);
    VEC_EACH (node, &cluster->nodes)
        node->leaf = NO_LEAF;
    if (!*kind)
        warn_of_file(loader, reader, "topology.conf", "set TopologyPlugin to topology/tree or topology/block");
    if (!*kind || list_has_ignoring_case("none,default,flat", kind))
        return;
    bool is_known = list_has_ignoring_case("tree,block", kind);
    if (is_known && !has_yaml)
        lines_read_optional(reader, "topology.conf", &lines);
    VEC_EACH (line, &lines)
        read_line(loader, line, &names, &upper, &sizes);
    if (cluster->settings.network.blocks && cluster->leaf_count)
        add_block_levels(loader, sizes);
    else
        add_switches(loader, &upper);
    VEC_FREE(&upper);
    if (cluster->leaf_count) {
        warn_of_nodes_left_out(loader, plugin);
    } else if (!lines.count) {
        problem_warning(loader->problems, plugin,
                        is_known ? "write one beside slurm.conf" : "Berth knows topology/tree and topology/block",
                        "%snodes are chosen without regard to switches",
                        is_known ? "topology.conf is missing or empty, so " : "");
        problem_name(loader->problems, "not-supported", NULL, NULL);
    }
}
