#include "lib/conf/namespaces/namespace_yaml.h"

#include <yaml.h>

/* The parser's time grows with the square of a text's nesting, and an alias can name a large part many times. */
enum { LARGEST_FILE = 256 << 10, MAX_BRACKETS_OPEN = 64, MAX_VALUES = 100000, MAX_TEXT = 4 << 20 };

struct reading {
    struct loader *loader;
    const char *path;
    yaml_document_t document;
    size_t values, text_size; /* so far */
};

/* One key of a mapping. The text of its origin is empty. */
struct member {
    struct origin origin;
    const yaml_node_t *value;
};

struct members {
    struct member *items;
    size_t count, capacity;
};

static void members_done(struct members *members)
{
    VEC_FREE(members);
}

static bool is_too_much(const struct reading *reading)
{
    return reading->values > MAX_VALUES || reading->text_size > MAX_TEXT;
}

static const yaml_node_t *node_at(struct reading *reading, int index)
{
    reading->values++;
    return yaml_document_get_node(&reading->document, index);
}

static struct where place_of(const struct reading *reading, const yaml_node_t *node)
{
    return (struct where){reading->path, (unsigned)node->start_mark.line + 1};
}

static bool is_null(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!node->data.scalar.length || list_has_ignoring_case("~,null", (const char *)node->data.scalar.value));
}

/* Whether the value is of that type. One that is left empty is of none, and is no mistake. */
static bool expect(struct reading *reading, const struct member *member, const yaml_node_t *node, yaml_node_type_t type)
{
    static const char *const names[] = {
        [YAML_SCALAR_NODE] = "a plain value", [YAML_SEQUENCE_NODE] = "a list", [YAML_MAPPING_NODE] = "keys and values"};
    if (node->type != type && !is_null(node))
        problem_error(reading->loader->problems, &(struct origin){member->origin.key, .at = place_of(reading, node)},
                      "check the indentation", "expected %s", names[type]);
    return node->type == type && !is_null(node) && !is_too_much(reading);
}

/* A list is joined with commas. */
static const char *text_of(struct reading *reading, const struct member *member, const yaml_node_t *node)
{
    SCOPED(buf, text);
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    size_t count = is_list ? (size_t)(node->data.sequence.items.top - node->data.sequence.items.start) : 1;
    for (size_t i = 0; i < count && !is_too_much(reading); i++) {
        const yaml_node_t *item = is_list ? node_at(reading, node->data.sequence.items.start[i]) : node;
        if (!expect(reading, member, item, YAML_SCALAR_NODE))
            continue;
        buf_separate(&text, ",");
        buf_puts(&text, (const char *)item->data.scalar.value);
        reading->text_size += item->data.scalar.length;
    }
    return arena_strdup(reading->loader->arena, buf_text(&text));
}

static void list_members(struct reading *reading, const struct member *of, const yaml_node_t *node,
                         struct members *members)
{
    if (!expect(reading, of, node, YAML_MAPPING_NODE))
        return;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(reading, pair->key);
        struct origin origin = {.key = text_of(reading, of, key), .text = "", .at = place_of(reading, key)};
        VEC_PUSH(members, (struct member){origin, node_at(reading, pair->value)});
    }
}

static void set_key(struct reading *reading, const struct key_target *target, const struct member *member)
{
    struct origin entry = member->origin;
    entry.text = text_of(reading, member, member->value);
    if (!is_null(member->value) && !is_too_much(reading))
        keys_set(target, &entry);
}

static void refuse_key(const struct reading *reading, const struct member *member, const char *hint)
{
    problem_error(reading->loader->problems, &member->origin, hint, "there is no such key here");
}

static void read_dir_conf(struct reading *reading, const struct member *list, const yaml_node_t *node,
                          struct dir_options *dir)
{
    SCOPED(members, members);
    struct key_target target = loader_target(reading->loader, &dir_conf_keys, dir, &dir->origins);
    keys_set_defaults(&target);
    list_members(reading, list, node, &members);
    VEC_EACH (member, &members)
        set_key(reading, &target, member);
    if (!origin_find(dir->origins, "path"))
        problem_error(reading->loader->problems, &(struct origin){"dir_confs", .at = place_of(reading, node)},
                      "add one, such as path: /tmp", "the entry has no path");
}

static void read_dir_confs(struct reading *reading, const struct member *list, struct namespace_options *options)
{
    if (!expect(reading, list, list->value, YAML_SEQUENCE_NODE))
        return;
    const yaml_node_item_t *items = list->value->data.sequence.items.start;
    size_t count = (size_t)(list->value->data.sequence.items.top - items);
    if (count > MAX_PRIVATE_DIRS) {
        problem_error(reading->loader->problems, &list->origin, "", "there can be %d entries", MAX_PRIVATE_DIRS);
        return;
    }
    struct dir_options *dirs = ARENA_NEW(reading->loader->arena, struct dir_options, count);
    for (size_t i = 0; i < count; i++)
        read_dir_conf(reading, list, node_at(reading, items[i]), &dirs[i]);
    options->dir_confs = dirs;
    options->dir_conf_count = count;
}

/* A node's own `dirs` stands in for the dir_confs of the defaults, but not for its own. */
static void read_options(struct reading *reading, const struct member *of, struct namespace_options *options)
{
    SCOPED(members, members);
    struct key_target target = loader_target(reading->loader, &namespace_yaml_keys, options, &options->origins);
    list_members(reading, of, of->value, &members);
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

static void read_node_conf(struct reading *reading, const struct member *list, const yaml_node_t *node,
                           struct namespace_file *file)
{
    SCOPED(members, members);
    struct namespace_options options = file->defaults;
    list_members(reading, list, node, &members);
    VEC_EACH (member, &members) {
        if (streq(member->origin.key, "nodes")) {
            options.nodes = text_of(reading, member, member->value);
            struct origin origin = {"nodes", options.nodes, member->origin.at, options.origins};
            options.origins = arena_copy(reading->loader->arena, &origin, sizeof(origin));
        } else if (streq(member->origin.key, "options")) {
            read_options(reading, member, &options);
        } else {
            refuse_key(reading, member, "an entry of node_confs has nodes and options");
        }
    }
    if (*options.nodes)
        VEC_PUSH(&file->for_nodes, options);
    else
        problem_error(reading->loader->problems, &(struct origin){"node_confs", .at = place_of(reading, node)},
                      "add a list of nodes", "the entry names no nodes");
}

static void read_document(struct reading *reading, const yaml_node_t *root, struct namespace_file *file)
{
    SCOPED(members, members);
    list_members(reading, &(struct member){0}, root, &members);
    VEC_EACH (member, &members) {
        if (streq(member->origin.key, "defaults"))
            read_options(reading, member, &file->defaults);
        else if (!list_has("node_confs,disable_bpf_token", member->origin.key))
            refuse_key(reading, member, "the file has defaults, node_confs and disable_bpf_token");
    }
    VEC_EACH (member, &members) {
        if (!streq(member->origin.key, "node_confs") || !expect(reading, member, member->value, YAML_SEQUENCE_NODE))
            continue;
        const yaml_node_item_t *item = member->value->data.sequence.items.start;
        for (; item < member->value->data.sequence.items.top && !is_too_much(reading); item++)
            read_node_conf(reading, member, node_at(reading, *item), file);
    }
}

static bool is_nested_too_deep(const char *text)
{
    for (int open = 0; *text; text++) {
        open = MAX(0, open + (*text == '[' || *text == '{') - (*text == ']' || *text == '}'));
        if (open > MAX_BRACKETS_OPEN)
            return true;
    }
    return false;
}

void namespace_yaml_read(struct loader *loader, const char *path, const struct buf *text, struct namespace_file *file)
{
    struct reading reading = {.loader = loader, .path = path};
    struct origin whole = {.at.file = path};
    struct key_target defaults = loader_target(loader, &namespace_yaml_keys, &file->defaults, NULL);
    keys_set_defaults(&defaults);
    file->defaults.nodes = "";
    yaml_parser_t parser;
    if (text->size > LARGEST_FILE || is_nested_too_deep(buf_text(text)) || !yaml_parser_initialize(&parser)) {
        problem_error(loader->problems, &whole, "", "the file can have 256 KiB, and 64 brackets open at once");
        return;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)buf_text(text), text->size);
    if (yaml_parser_load(&parser, &reading.document)) {
        const yaml_node_t *root = yaml_document_get_root_node(&reading.document);
        if (root)
            read_document(&reading, root, file);
        yaml_document_delete(&reading.document);
    } else {
        whole.at.line = (unsigned)parser.problem_mark.line + 1;
        problem_error(loader->problems, &whole, "", "this is not YAML: %s", text_or(parser.problem, "no memory"));
    }
    yaml_parser_delete(&parser);
    if (is_too_much(&reading))
        problem_error(loader->problems, &whole, "", "with its aliases, the file has too many values");
}
