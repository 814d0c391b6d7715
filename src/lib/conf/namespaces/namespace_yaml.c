#include "lib/conf/namespaces/namespace_yaml.h"

#include "lib/conf/yaml_file.h"

static void set_key(struct yaml_file *reading, const struct key_target *target, const struct yaml_member *member)
{
    struct origin entry = member->origin;
    entry.text = yaml_file_text(reading, member, member->value);
    if (!yaml_is_null(member->value) && !yaml_file_is_too_large(reading))
        keys_set(target, &entry);
}

static void read_dir_conf(struct yaml_file *reading, const struct yaml_member *list, const yaml_node_t *node,
                          struct dir_options *dir)
{
    SCOPED(yaml_members, members);
    struct key_target target = loader_target(reading->loader, &dir_conf_keys, dir, &dir->origins);
    keys_set_defaults(&target);
    yaml_file_members(reading, list, node, &members);
    VEC_EACH (member, &members)
        set_key(reading, &target, member);
    if (!origin_find(dir->origins, "path"))
        problem_error(reading->loader->problems, &(struct origin){"dir_confs", .at = yaml_file_place(reading, node)},
                      "add one, such as path: /tmp", "the entry has no path");
}

static void read_dir_confs(struct yaml_file *reading, const struct yaml_member *list, struct namespace_options *options)
{
    if (!yaml_file_expect(reading, list, list->value, YAML_SEQUENCE_NODE))
        return;
    const yaml_node_item_t *items = list->value->data.sequence.items.start;
    size_t count = (size_t)(list->value->data.sequence.items.top - items);
    if (count > MAX_PRIVATE_DIRS) {
        problem_error(reading->loader->problems, &list->origin, "", "there can be %d entries", MAX_PRIVATE_DIRS);
        return;
    }
    struct dir_options *dirs = ARENA_NEW(reading->loader->arena, struct dir_options, count);
    for (size_t i = 0; i < count; i++)
        read_dir_conf(reading, list, yaml_file_node(reading, items[i]), &dirs[i]);
    options->dir_confs = dirs;
    options->dir_conf_count = count;
}

/* A node's own `dirs` stands in for the dir_confs of the defaults, but not for its own. */
static void read_options(struct yaml_file *reading, const struct yaml_member *of, struct namespace_options *options)
{
    SCOPED(yaml_members, members);
    struct key_target target = loader_target(reading->loader, &namespace_yaml_keys, options, &options->origins);
    yaml_file_members(reading, of, of->value, &members);
    VEC_EACH (member, &members)
        if (streq(member->origin.key, "dirs"))
            options->dir_conf_count = 0;
    VEC_EACH (member, &members) {
        if (streq(member->origin.key, "dir_confs"))
            read_dir_confs(reading, member, options);
        else
            set_key(reading, &target, member);
    }
}

static void read_node_conf(struct yaml_file *reading, const struct yaml_member *list, const yaml_node_t *node,
                           struct namespace_file *file)
{
    SCOPED(yaml_members, members);
    struct namespace_options options = file->defaults;
    yaml_file_members(reading, list, node, &members);
    VEC_EACH (member, &members) {
        if (streq(member->origin.key, "nodes")) {
            options.nodes = yaml_file_text(reading, member, member->value);
            struct origin origin = {"nodes", options.nodes, member->origin.at, options.origins};
            options.origins = arena_copy(reading->loader->arena, &origin, sizeof(origin));
        } else if (streq(member->origin.key, "options")) {
            read_options(reading, member, &options);
        } else {
            yaml_file_refuse_key(reading, member, "an entry of node_confs has nodes and options");
        }
    }
    if (*options.nodes)
        VEC_PUSH(&file->for_nodes, options);
    else
        problem_error(reading->loader->problems, &(struct origin){"node_confs", .at = yaml_file_place(reading, node)},
                      "add a list of nodes", "the entry names no nodes");
}

static void read_document(struct yaml_file *reading, const yaml_node_t *root, void *context)
{
    struct namespace_file *file = context;
    SCOPED(yaml_members, members);
    yaml_file_members(reading, &(struct yaml_member){0}, root, &members);
    VEC_EACH (member, &members) {
        if (streq(member->origin.key, "defaults"))
            read_options(reading, member, &file->defaults);
        else if (!list_has("node_confs,disable_bpf_token", member->origin.key))
            yaml_file_refuse_key(reading, member, "the file has defaults, node_confs and disable_bpf_token");
    }
    VEC_EACH (member, &members) {
        if (!streq(member->origin.key, "node_confs") ||
            !yaml_file_expect(reading, member, member->value, YAML_SEQUENCE_NODE))
            continue;
        const yaml_node_item_t *item = member->value->data.sequence.items.start;
        for (; item < member->value->data.sequence.items.top && !yaml_file_is_too_large(reading); item++)
            read_node_conf(reading, member, yaml_file_node(reading, *item), file);
    }
}

void namespace_yaml_read(struct loader *loader, const char *path, const struct buf *text, struct namespace_file *file)
{
    struct key_target defaults = loader_target(loader, &namespace_yaml_keys, &file->defaults, NULL);
    keys_set_defaults(&defaults);
    file->defaults.nodes = "";
    yaml_file_read(loader, path, text, read_document, file);
}
