/* records: a cluster that Slurm runs, as far as the output of `scontrol show` and `sinfo -O GresUsed,NodeList` tells.
 */
#pragma once

#include "lib/base/map.h"
#include "lib/base/text.h"

struct slurm_pair {
    const char *key, *value;
};

/* What `scontrol show` says of one job, node or partition, in order. */
struct slurm_record {
    struct slurm_pair *items;
    size_t count, capacity;
};

struct slurm_records {
    struct slurm_record *items;
    size_t count, capacity;
    struct map names;
};

struct slurm_view {
    struct arena arena;
    struct slurm_records jobs, nodes, partitions;
    struct slurm_record config;
    struct slurm_record gres_used; /* by node, from sinfo */
};

void slurm_view_done(struct slurm_view *view);
/* Tells the kind of output from its content. Of two records with one name, the first counts. */
void slurm_view_read(struct slurm_view *view, const char *text);

/* "" if the key is missing or has one of Slurm's words for nothing. `record` may be NULL. */
const char *slurm_text(const struct slurm_record *record, const char *key);
uint64_t slurm_number(const struct slurm_record *record, const char *key);
/* Or 0. */
int64_t slurm_time(const struct slurm_record *record, const char *key);
/* One entry of "cpu=4,mem=8G"; memory comes in megabytes. */
uint64_t slurm_tres(const char *list, const char *name);
bool slurm_list_has_node(const char *hostlist, const char *name);
bool slurm_job_holds(const struct slurm_record *job);
/* "12_3" or "12". */
const char *slurm_job_label(const struct slurm_record *job, struct arena *arena);
const char *slurm_job_user(const struct slurm_record *job, struct arena *arena);
/* Why the node takes no job, such as "DRAIN (fan)"; or "". */
const char *slurm_node_outage(const struct slurm_record *node, struct arena *arena);

/* One entry of "gpu:a100:2(IDX:0-1)". */
struct slurm_gpus {
    const char *type;
    uint32_t count;
    uint64_t indexes;
};

struct slurm_gpu_list {
    struct slurm_gpus *items;
    size_t count, capacity;
};

void slurm_gpu_list_done(struct slurm_gpu_list *list);
void slurm_read_gpus(const char *text, struct arena *arena, struct slurm_gpu_list *list);
/* Of a type, or of all for "". */
uint32_t slurm_count_gpus(const char *text, const char *type);
/* The node's GresUsed, from wherever that is known; or "". */
const char *slurm_gres_used(const struct slurm_view *view, const struct slurm_record *node);
