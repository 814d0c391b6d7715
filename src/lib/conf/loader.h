/* loader: one reading of a config, or one amendment of it.
 *
 * The parts of lib/conf pass this down. It says where the results go and where the mistakes go. */
#pragma once

#include "lib/conf/problems.h"
#include "lib/conf/source.h"
#include "lib/conf/syntax/keys.h"

struct loader {
    struct cluster *cluster;
    struct arena *arena; /* the cluster's */
    struct problems *problems;
    const struct conf_source *source; /* NULL in an amendment */
    struct map hardware_files;        /* hardware.c's, by path */
    size_t names_expanded;
};

struct loader loader_begin(struct cluster *cluster, const struct conf_source *source, struct problems *problems);

/* For setting keys of the table on a record. `origins` may be NULL. */
struct key_target loader_target(const struct loader *loader, const struct key_table *table, void *record,
                                const struct origin **origins);

/* The latest entry for a key of slurm.conf that stands on its own, or NULL. */
const struct origin *loader_site_key(const struct loader *loader, const char *key);

/* The number after a word such as "bf_resolution=" in SchedulerParameters. False if there is none up to `max`. */
bool loader_scheduler_parameter(const struct loader *loader, const char *word, uint64_t max, uint64_t *number);

/* As hostlist_expand(), into the loader's arena, but with a limit on all the lists together. */
bool loader_expand(struct loader *loader, const char *list, struct words *names, struct error *err);
