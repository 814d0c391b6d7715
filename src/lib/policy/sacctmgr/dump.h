/* The file of `sacctmgr dump` and `sacctmgr load`. */
#pragma once

#include "lib/model/cluster.pb-c.h"
#include "lib/policy/tree.h"

struct account_changes {
    AccountChange **items;
    size_t count, capacity;
};

void dump_write(struct buf *out, const struct tree *tree, const char *cluster);
/* Appends what would bring the file's records in, in the arena. `cluster` is set to the name that the file gives. */
bool dump_read(struct arena *arena, const char *text, struct account_changes *changes, const char **cluster,
               struct error *err);

/* Adds Key=value to a list of settings in the arena. */
void settings_add(struct arena *arena, Setting ***settings, size_t *count, const char *key, const char *value);
