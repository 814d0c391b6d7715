/* show: the config as `scontrol show` lists it, key by key, in Slurm's order and spelling. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/model/cluster.pb-c.h"

struct setting_list {
    Setting **items;
    size_t count, capacity;
};

/* Borrows the key, and copies the value. */
Setting *setting_list_add(struct arena *arena, struct setting_list *settings, const char *key, const char *value);
/* The line JobDefaults. */
void conf_show_gpu_defaults(struct arena *arena, const struct job_defaults *defaults, struct setting_list *settings);
void conf_show_partition(struct arena *arena, const struct cluster *cluster, const struct partition *partition,
                         struct setting_list *settings);
/* The keys that `scontrol show` has no place for, or not always, as they were written. */
void conf_list_unshown_of_node(struct arena *arena, const struct node *node, struct setting_list *settings);
void conf_list_unshown_of_partition(struct arena *arena, const struct partition *partition,
                                    struct setting_list *settings);

/* Every key of every file, with how far Berth supports it, for scripts/make-reference. */
void keys_format_table(struct buf *out);
