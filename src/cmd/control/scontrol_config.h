/* `scontrol show config` and `scontrol write config`. */
#pragma once

#include "lib/client/client.h"

/* Only the line of one key, unless `key` is NULL. */
void config_format(struct buf *out, const ClusterInfo *cluster, const char *key);
/* A line for each controller, as `scontrol ping` has them. */
void config_format_controllers(struct buf *out, const ClusterInfo *cluster);
/* Saves a slurm.conf of the cluster as it is now, under that name, or the config's own if it is NULL, with the time
 * after it. Returns the exit status. */
int config_write(struct client *client, const char *path);
