/* cluster_json: nodes, partitions, licences and reservations for `sinfo --json` and `scontrol --json show`. The caller
 * frees each result. */
#pragma once

#include "lib/format/json.h"
#include "lib/format/nodes/node_fields.h"
#include "lib/model/policy.pb-c.h"

json_t *node_json(const ClusterInfo *cluster, size_t index);
json_t *node_row_json(const struct node_row *row);
json_t *partition_json(const PartitionInfo *partition);
json_t *license_json(const LicenseInfo *license);
json_t *reservation_json(const Reservation *reservation);
