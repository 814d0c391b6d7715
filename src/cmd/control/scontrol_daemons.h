/* scontrol_daemons: the commands about machines and their daemons: `shutdown`, `getaddrs`, and `show` of `daemons`,
 * `slurmd` and `aliases`. The controller stands for slurmctld, and a node's agent for slurmd. */
#pragma once

#include "cmd/control/scontrol_context.h"

/* Stops this machine's daemons, and no job. */
int scontrol_shutdown(struct scontrol *scontrol, const char *const *words, size_t count);
int scontrol_get_addresses(struct scontrol *scontrol, const char *const *words, size_t count);

/* These append to `out`, and return the exit status. The name may be NULL. */
int scontrol_show_daemons(struct scontrol *scontrol, struct buf *out);
int scontrol_show_agent(struct scontrol *scontrol, const ClusterInfo *cluster, const char *name, struct buf *out);
int scontrol_show_aliases(struct scontrol *scontrol, const ClusterInfo *cluster, const char *host, struct buf *out);
