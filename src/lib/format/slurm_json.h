/* --json on Slurm's commands, in the shape that Slurm 25.05 gives with data_parser/v0.0.41. */
#pragma once

#include "lib/base/map.h"
#include "lib/format/jobs.h"
#include "lib/format/json.h"
#include "lib/format/nodes.h"
#include "lib/model/policy.pb-c.h"

/* A document with one list. Each entry is written as it comes, so a long queue takes no more memory than a short one.
 */
struct json_list {
    struct buf *out;
    size_t count;
};

struct json_list json_list_begin(struct buf *out, const char *key);
/* Frees the entry. */
void json_list_add(struct json_list *list, json_t *entry);
void json_list_end(struct json_list *list, const char *cluster);

/* Nodes by name, for the sockets and cores of a job's allocation. */
void nodes_index(const ClusterInfo *cluster, struct map *nodes);

json_t *queued_job_json(const struct job_row *row, const struct map *nodes);
json_t *queued_step_json(const struct job_row *row);
/* With an empty list of steps. */
json_t *recorded_job_json(const struct job_row *row);
json_t *recorded_step_json(const struct job_row *row);

json_t *node_json(const ClusterInfo *cluster, size_t index);
json_t *node_row_json(const struct node_row *row);
json_t *partition_json(const PartitionInfo *partition);
json_t *license_json(const LicenseInfo *license);
json_t *reservation_json(const Reservation *reservation);
