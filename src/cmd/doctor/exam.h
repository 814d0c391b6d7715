/* exam: the config that the doctor is looking at: its texts, the cluster that they load as, and the findings so far.
 *
 * Every rule reads this and adds findings to it. The files themselves are never written: fixes go into the texts, which
 * are then loaded again. */
#pragma once

#include "cmd/doctor/machines.h"
#include "lib/conf/conf.h"
#include "lib/model/topology.h"

struct exam {
    struct arena arena;
    const char *path, *dir; /* of slurm.conf */
    bool confined;          /* an Include outside the directory is looked for inside it */
    const Network *network; /* with the nodes that have joined the running cluster; or NULL */
    struct machines machines;
    struct texts texts;
    /* Of the latest round. */
    struct cluster *cluster;
    struct problems problems;
    struct findings findings;
};

void exam_done(struct exam *exam);
/* Reads the texts as they now are. */
void exam_load(struct exam *exam);
/* Whether the node is sound enough to be judged, and is one that was asked about. */
bool exam_covers(const struct exam *exam, const struct node *node);

/* NULL if nothing is known of the node's hardware. */
const Hardware *exam_hardware(struct exam *exam, const struct node *node);
