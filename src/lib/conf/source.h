/* source: where a config is read from, and what stands in for its files and hardware. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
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
    const char *path; /* of slurm.conf; the other files and hardware/ are looked for beside it */
    bool emulated;
    /* Returns a heap record. If this is NULL, hardware/ is not read. */
    Hardware *(*read_wiring)(const char *path, unsigned *line, struct error *err);
    const struct conf_examiner *examiner; /* or NULL */
    const Network *network;               /* with the nodes that have joined; or NULL */
    const struct cluster *earlier;        /* whose files are to count as they were then; or NULL */
    const struct words *added;            /* lines to read after slurm.conf; or NULL */
};

/* Stands in messages for the file of the `added` lines. */
#define ADDED_LINES "--set"
