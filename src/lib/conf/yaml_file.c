#include "lib/conf/yaml_file.h"

/* The parser's time grows with the square of a text's nesting, and an alias can name a large part many times. */
enum { LARGEST_FILE = 256 << 10, MAX_BRACKETS_OPEN = 64, MAX_VALUES = 100000, MAX_TEXT = 4 << 20 };

void yaml_members_done(struct yaml_members *members)
{
    VEC_FREE(members);
}

bool yaml_file_is_too_large(const struct yaml_file *reading)
{
    return reading->values > MAX_VALUES || reading->text_size > MAX_TEXT;
}

const yaml_node_t *yaml_file_node(struct yaml_file *reading, int index)
{
    reading->values++;
    return yaml_document_get_node(&reading->document, index);
}

struct where yaml_file_place(const struct yaml_file *reading, const yaml_node_t *node)
{
    return (struct where){reading->path, (unsigned)node->start_mark.line + 1};
}

bool yaml_is_null(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!node->data.scalar.length || list_has_ignoring_case("~,null", (const char *)node->data.scalar.value));
}

bool yaml_file_expect(struct yaml_file *reading, const struct yaml_member *member, const yaml_node_t *node,
                      yaml_node_type_t type)
{
    static const char *const names[] = {
        [YAML_SCALAR_NODE] = "a plain value", [YAML_SEQUENCE_NODE] = "a list", [YAML_MAPPING_NODE] = "keys and values"};
    if (node->type != type && !yaml_is_null(node))
        problem_error(reading->loader->problems,
                      &(struct origin){member->origin.key, .at = yaml_file_place(reading, node)},
                      "check the indentation", "expected %s", names[type]);
    return node->type == type && !yaml_is_null(node) && !yaml_file_is_too_large(reading);
}

const char *yaml_file_text(struct yaml_file *reading, const struct yaml_member *member, const yaml_node_t *node)
{
    SCOPED(buf, text);
    bool is_list = node->type == YAML_SEQUENCE_NODE;
    size_t count = is_list ? (size_t)(node->data.sequence.items.top - node->data.sequence.items.start) : 1;
    for (size_t i = 0; i < count && !yaml_file_is_too_large(reading); i++) {
        const yaml_node_t *item = is_list ? yaml_file_node(reading, node->data.sequence.items.start[i]) : node;
        if (!yaml_file_expect(reading, member, item, YAML_SCALAR_NODE))
            continue;
        buf_separate(&text, ",");
        buf_puts(&text, (const char *)item->data.scalar.value);
        reading->text_size += item->data.scalar.length;
    }
    return arena_strdup(reading->loader->arena, buf_text(&text));
}

void yaml_file_members(struct yaml_file *reading, const struct yaml_member *of, const yaml_node_t *node,
                       struct yaml_members *members)
{
    if (!yaml_file_expect(reading, of, node, YAML_MAPPING_NODE))
        return;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_file_node(reading, pair->key);
        struct origin origin = {
            .key = yaml_file_text(reading, of, key), .text = "", .at = yaml_file_place(reading, key)};
        VEC_PUSH(members, (struct yaml_member){origin, yaml_file_node(reading, pair->value)});
    }
}

void yaml_file_refuse_key(const struct yaml_file *reading, const struct yaml_member *member, const char *hint)
{
    problem_error(reading->loader->problems, &member->origin, hint, "there is no such key here");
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

void yaml_file_read(struct loader *loader, const char *path, const struct buf *text,
                    void (*read)(struct yaml_file *reading, const yaml_node_t *root, void *context), void *context)
{
    struct yaml_file reading = {.loader = loader, .path = path};
    struct origin whole = {.at.file = path};
    yaml_parser_t parser;
    if (text->size > LARGEST_FILE || is_nested_too_deep(buf_text(text)) || !yaml_parser_initialize(&parser)) {
        problem_error(loader->problems, &whole, "", "the file can have 256 KiB, and 64 brackets open at once");
        return;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)buf_text(text), text->size);
    if (yaml_parser_load(&parser, &reading.document)) {
        const yaml_node_t *root = yaml_document_get_root_node(&reading.document);
        if (root)
            read(&reading, root, context);
        yaml_document_delete(&reading.document);
    } else {
        whole.at.line = (unsigned)parser.problem_mark.line + 1;
        problem_error(loader->problems, &whole, "", "this is not YAML: %s", text_or(parser.problem, "no memory"));
    }
    yaml_parser_delete(&parser);
    if (yaml_file_is_too_large(&reading))
        problem_error(loader->problems, &whole, "", "with its aliases, the file has too many values");
}
