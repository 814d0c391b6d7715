/* gres_lines: the lines of gres.conf, parsed, and sorted by the node that they are about. */
#pragma once

#include "lib/conf/loader.h"
#include "lib/model/gres.h"

struct gres_line {
    /* As written. */
    const char *nodes, *name, *type, *file, *multiple_files, *count, *cores, *links, *detect, *dmem_region;
    uint32_t flags; /* of enum gres_line_flag */
    const struct origin *origins;

    /* Derived. */
    const char *const *files; /* NULL if there are none */
    size_t file_count;
    bool joint_files; /* they are all one device's */
    uint64_t amount;
};

extern const struct key_table gres_keys;

struct node_lines {
    const struct gres_line **items;
    size_t count, capacity;
};

/* `by_node` has an entry for each node. */
void gres_lines_read(struct loader *loader, const struct lines *lines, struct node_lines *by_node);
