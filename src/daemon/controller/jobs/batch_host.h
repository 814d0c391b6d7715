/* batch_host: sbatch --batch, which says what kind of node the script should run on.
 *
 * A script always runs on its job's first node, so the one that is chosen is put first. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
#include "lib/model/job.pb-c.h"

/* Refuses features that the spec's constraint does not name. */
bool batch_host_check(const JobSpec *spec, struct error *err);
/* For a job that has just been given its nodes. If none has the features, the order stays. */
void batch_host_choose(const struct cluster *cluster, const JobSpec *spec, Job *record);
