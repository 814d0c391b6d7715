/* The lines of gres.conf, sorted by the node that they are about. */
#pragma once

#include "lib/conf/loader.h"
#include "lib/model/gres.h"

struct gres_line {
    const char *nodes, *name, *type, *file, *multiple_files, *count, *cores, *links, *flags, *detect;
    const struct origin *origins;
    /* Worked out from the text. */
    const char *const *files;
    size_t file_count;
    bool joint_files; /* they are all one device's */
    uint64_t amount;
};

struct node_lines {
    const struct gres_line **items;
    size_t count, capacity;
};

/* `by_node` has an entry for each node. */
void gres_lines_read(struct loader *loader, const struct lines *lines, struct node_lines *by_node);

/* Each takes the entries of the node's Gres= that are its own. */
void gpus_assign(struct loader *loader, struct node *node, struct gres_list *wanted, const Hardware *hardware);
void slices_assign(struct loader *loader, struct node *node, const struct gres *wanted);
