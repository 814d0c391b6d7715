#include "lib/conf/topology_yaml.h"

#include "lib/conf/yaml_file.h"

struct topology {
    const char *kind;
    struct lines *lines;
};

/* What topology.conf calls it, or NULL. */
static const char *find_key(const char *kind, const char *name)
{
    static const char *const keys[][3] = {
        {"tree", "switch", "SwitchName"}, {"tree", "children", "Switches"}, {"tree", "nodes", "Nodes"},
        {"block", "block", "BlockName"},  {"block", "nodes", "Nodes"},
    };
    for (size_t i = 0; i < COUNT(keys); i++)
        if (streq(keys[i][0], kind) && streq(keys[i][1], name))
            return keys[i][2];
    return NULL;
}

static void add_entry(struct yaml_file *reading, const struct yaml_member *member, const char *key,
                      struct origin *entries, size_t *count)
{
    const char *text = yaml_file_text(reading, member, member->value);
    if (*text)
        entries[(*count)++] = (struct origin){key, text, member->origin.at};
}

static void read_domains(struct yaml_file *reading, const struct yaml_member *list, struct topology *topology)
{
    if (!yaml_file_expect(reading, list, list->value, YAML_SEQUENCE_NODE))
        return;
    const yaml_node_item_t *item = list->value->data.sequence.items.start;
    for (; item < list->value->data.sequence.items.top && !yaml_file_is_too_large(reading); item++) {
        SCOPED(yaml_members, members);
        yaml_file_members(reading, list, yaml_file_node(reading, *item), &members);
        struct origin *entries = ARENA_NEW(reading->loader->arena, struct origin, members.count);
        size_t count = 0;
        VEC_EACH (member, &members) {
            const char *key = find_key(topology->kind, member->origin.key);
            if (key)
                add_entry(reading, member, key, entries, &count);
            else
                yaml_file_refuse_key(reading, member,
                                     "a switch has switch, and children or nodes; a block has block and nodes");
        }
        if (count)
            VEC_PUSH(topology->lines, (struct line){entries, count});
    }
}

static void read_definition(struct yaml_file *reading, const struct yaml_member *definition, struct topology *topology)
{
    SCOPED(yaml_members, members);
    bool has_blocks = streq(topology->kind, "block");
    if (has_blocks || streq(topology->kind, "tree"))
        yaml_file_members(reading, definition, definition->value, &members);
    VEC_EACH (member, &members) {
        if (streq(member->origin.key, has_blocks ? "blocks" : "switches")) {
            read_domains(reading, member, topology);
        } else if (has_blocks && streq(member->origin.key, "block_sizes")) {
            struct origin *entry = ARENA_NEW(reading->loader->arena, struct origin, 1);
            size_t count = 0;
            add_entry(reading, member, "BlockSizes", entry, &count);
            if (count)
                VEC_PUSH(topology->lines, (struct line){entry, count});
        } else {
            yaml_file_refuse_key(reading, member, has_blocks ? "it has blocks and block_sizes" : "it has switches");
        }
    }
}

static bool is_default(struct yaml_file *reading, const yaml_node_t *node)
{
    SCOPED(yaml_members, members);
    bool is_so = false;
    yaml_file_members(reading, &(struct yaml_member){0}, node, &members);
    VEC_EACH (member, &members)
        if (streq(member->origin.key, "cluster_default"))
            parse_yes_no(yaml_file_text(reading, member, member->value), &is_so);
    return is_so;
}

/* The first topology stands in if none is the default. */
static void read_document(struct yaml_file *reading, const yaml_node_t *root, void *context)
{
    SCOPED(yaml_members, members);
    struct topology *topology = context;
    if (!yaml_file_expect(reading, &(struct yaml_member){0}, root, YAML_SEQUENCE_NODE))
        return;
    const yaml_node_item_t *first = root->data.sequence.items.start, *end = root->data.sequence.items.top;
    const yaml_node_item_t *chosen = first;
    while (chosen < end && !is_default(reading, yaml_file_node(reading, *chosen)))
        chosen++;
    if (first < end)
        yaml_file_members(reading, &(struct yaml_member){0}, yaml_file_node(reading, chosen < end ? *chosen : *first),
                          &members);
    VEC_EACH (member, &members) {
        bool is_kind = list_has("tree,block,flat,ring,torus3d", member->origin.key);
        if (is_kind && !topology->kind) {
            topology->kind = member->origin.key;
            read_definition(reading, member, topology);
        } else if (!list_has("topology,cluster_default", member->origin.key)) {
            yaml_file_refuse_key(reading, member,
                                 "a topology has topology, cluster_default, and one of tree, block and flat");
        }
    }
}

const char *topology_yaml_read(struct loader *loader, const char *path, const struct buf *text, struct lines *lines)
{
    struct topology topology = {.lines = lines};
    yaml_file_read(loader, path, text, read_document, &topology);
    return text_or(topology.kind, "flat");
}
