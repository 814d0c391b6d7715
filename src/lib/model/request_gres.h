/* request_gres: the part of request_build() that reads GPUs and other generic resources.
 *
 * Slurm has many ways to count GPUs: for the job, a node, a socket or a task. Where a job gives several, they are
 * checked against each other and reduced to one. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/request_types.h"

bool request_add_gres(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec,
                      struct request *request, struct error *err);
