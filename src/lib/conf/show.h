/* show: the config as `scontrol show` lists it, key by key, in Slurm's order and spelling. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/model/cluster.pb-c.h"

struct setting_list {
    Setting **items;
    size_t count, capacity;
};

/* Append every key with its value. The settings are in the arena. */
void conf_show_site(struct arena *arena, const struct cluster *cluster, struct setting_list *settings);
void conf_show_partition(struct arena *arena, const struct cluster *cluster, const struct partition *partition,
                         struct setting_list *settings);

/* Every key of every file, with how far Berth supports it, for scripts/make-reference. */
void keys_format_table(struct buf *out);
