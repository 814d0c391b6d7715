/* conf: reads slurm.conf and the files beside it into a cluster.
 *
 * Reading goes on past a mistake, so that one run reports them all. Nothing that changes who runs what is dropped in
 * silence: a key that Berth does not act on gets a warning, and one that isolates users is refused. */
#pragma once

#include "lib/conf/problems.h"
#include "lib/conf/source.h"

/* NULL if `problems` has gained an error. The caller frees the result with cluster_free(). */
struct cluster *conf_load(const struct conf_source *source, struct problems *problems);

/* StateStore, which has to be read before the rest can be loaded. NULL if the config has errors. */
const char *conf_find_store(struct arena *arena, const char *path, bool emulated);
