/* queue_json: jobs and steps for `squeue --json` and `scontrol --json show`. The caller frees each result. */
#pragma once

#include "lib/base/map.h"
#include "lib/format/jobs/job_rows.h"
#include "lib/format/json.h"
#include "lib/model/cluster.pb-c.h"

/* Nodes by name, for the sockets and cores of a job's allocation. */
void map_nodes_by_name(const ClusterInfo *cluster, struct map *nodes);
json_t *queued_job_json(const struct job_row *row, const struct map *nodes);
json_t *queued_step_json(const struct job_row *row);
