/* yaml_file: what the readers of namespace.yaml and topology.yaml share: parsing within limits, and complaints that
 * name the line. */
#pragma once

#include <yaml.h>

#include "lib/conf/loader.h"

struct yaml_file {
    struct loader *loader;
    const char *path;
    yaml_document_t document;
    size_t values, text_size; /* so far */
};

/* One key of a mapping. The text of its origin is empty. */
struct yaml_member {
    struct origin origin;
    const yaml_node_t *value;
};

struct yaml_members {
    struct yaml_member *items;
    size_t count, capacity;
};

void yaml_members_done(struct yaml_members *members);

/* Calls `read` with the document's root, unless the text is empty or cannot be parsed. `path` must outlive the cluster.
 */
void yaml_file_read(struct loader *loader, const char *path, const struct buf *text,
                    void (*read)(struct yaml_file *reading, const yaml_node_t *root, void *context), void *context);

/* Aliases have made it so. Nothing more is then read. */
bool yaml_file_is_too_large(const struct yaml_file *reading);
const yaml_node_t *yaml_file_node(struct yaml_file *reading, int index);
struct where yaml_file_place(const struct yaml_file *reading, const yaml_node_t *node);
bool yaml_is_null(const yaml_node_t *node);
/* Whether the value is of that type. One that is left empty is of none, and is no mistake. */
bool yaml_file_expect(struct yaml_file *reading, const struct yaml_member *member, const yaml_node_t *node,
                      yaml_node_type_t type);
/* A list is joined with commas. */
const char *yaml_file_text(struct yaml_file *reading, const struct yaml_member *member, const yaml_node_t *node);
void yaml_file_members(struct yaml_file *reading, const struct yaml_member *of, const yaml_node_t *node,
                       struct yaml_members *members);
void yaml_file_refuse_key(const struct yaml_file *reading, const struct yaml_member *member, const char *hint);
