/* slurm.conf and gres.conf, read into a cluster. */
#pragma once

#include "lib/base/error.h"
#include "lib/conf/problems.h"
#include "lib/model/cluster.pb-c.h"
#include "lib/model/hardware.pb-c.h"
#include "lib/model/network.pb-c.h"

/* For the doctor, which reads files that it has changed in memory, and wants the cluster even if it has errors. A node
 * that is in error then has no topology. */
struct conf_examiner {
    void *context;
    /* As textfile_read(). */
    bool (*read_text)(void *context, const char *path, struct buf *out);
    const Hardware *(*find_hardware)(void *context, const struct cluster *cluster, const struct node *node);
};

struct conf_source {
    const char *path; /* of slurm.conf; gres.conf and hardware/ are looked for beside it */
    bool emulated;
    /* Returns a heap record. If this is NULL, hardware/ is not read. */
    Hardware *(*read_wiring)(const char *path, unsigned *line, struct error *err);
    const struct conf_examiner *examiner; /* or NULL */
    const Network *network;               /* with the nodes that have joined; or NULL */
    const struct cluster *earlier;        /* whose files are to count as they were then; or NULL */
    const struct words *added;            /* lines to read after slurm.conf; or NULL */
};

/* Stands for their file in messages. */
#define ADDED_LINES "--set"

/* StateStore, which has to be read before the rest can be loaded. NULL if the config has errors. */
const char *conf_find_store(struct arena *arena, const char *path, bool emulated);

/* The file in hardware/ that stands in for the node, or NULL. */
const char *conf_hardware_path(struct arena *arena, const struct cluster *cluster, const struct node *node);

/* NULL if `problems` has gained an error. */
struct cluster *conf_load(const struct conf_source *source, struct problems *problems);

/* Works out a node's GPUs and topology afresh, for what has been detected on it. */
void conf_apply_hardware(struct cluster *cluster, struct node *node, const Hardware *hardware,
                         struct problems *problems);

/* Apply what `scontrol update` asked for: all of it, or none if `problems` gains an error. A rule that Berth
 * does not keep is an error only in a change that `is_new`. */
bool conf_amend_partition(struct cluster *cluster, struct partition *partition, const Amendment *change, bool is_new,
                          struct problems *problems);
bool conf_amend_node(struct cluster *cluster, struct node *node, const Amendment *change, struct problems *problems);
void conf_drop_amendments(struct cluster *cluster);

struct setting_list {
    Setting **items;
    size_t count, capacity;
};

/* Append every key with its value, as scontrol shows them. */
void conf_show_site(struct arena *arena, const struct cluster *cluster, struct setting_list *settings);
void conf_show_partition(struct arena *arena, const struct cluster *cluster, const struct partition *partition,
                         struct setting_list *settings);

/* Slurm drains a node that has less memory than its line says, and a new kernel may keep more for itself. */
static inline uint64_t memory_to_offer_mb(uint64_t found_mb)
{
    return found_mb - found_mb / 100;
}
