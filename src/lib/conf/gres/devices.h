/* The GPUs that a node might offer: those that gres.conf lists and those that its hardware shows. */
#pragma once

#include "lib/conf/gres/gres_lines.h"

struct device {
    const struct gres_line *line;
    const char *file;
    const char *type; /* once the node's Gres= has claimed it */
    size_t order;
    uint32_t number;       /* of its device file, or else its place in the list */
    uint32_t shown;        /* the number that jobs are told */
    const FoundGpu *found; /* NULL unless the hardware shows it */
    uint32_t found_at;
    bool unlisted;   /* only the hardware names it */
    bool left_out;   /* it is for the screen, so only a type that names it can claim it */
    bool unconsumed; /* the entry of Gres= that has claimed it says no_consume */
    bool missing;    /* the hardware should show it, and does not */
};

struct devices {
    struct device *items;
    size_t count, capacity;
};

void devices_done(struct devices *devices);

/* In order of file. `total` is the count in Gres=. Returns how many the config alone comes to. */
size_t devices_list(struct loader *loader, const struct node *node, uint64_t total, const Hardware *hardware,
                    struct devices *devices);
/* The GPUs that Gres=gpu:auto stands for: all but those that are left out, unless gres.conf names them. */
uint64_t devices_offered(const struct node *node, const Hardware *hardware);
/* Adds one of which nothing is known. */
struct device *devices_add_blank(struct devices *devices);

/* Warns of what differs between a node's Gres= and its hardware, with the line to write. */
void devices_report(struct loader *loader, const struct node *node, const struct devices *devices,
                    const Hardware *hardware);
