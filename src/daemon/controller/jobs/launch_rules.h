/* The site's rules for starting a job's processes (lib/model/launch_rules.h): what they let a job or a step ask for,
 * and what a node is told of them. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
#include "lib/wire/node.pb-c.h"

/* For a job's spec or a step's. The commands make these checks too, but may be of any release, or not Berth's. */
bool launch_rules_admit(const struct cluster *cluster, const JobSpec *spec, struct error *err);
/* Whether the node has work to do before a job can start, as if it had a Prolog. */
bool launch_rules_need_preparing(const struct cluster *cluster, const struct node *node);
/* The launch must have its allocation. It borrows from the cluster. */
void launch_rules_fill(const struct cluster *cluster, const struct node *node, Launch *launch);
/* The step is on the heap, and `spec` is its own. */
void launch_rules_fill_step(const struct cluster *cluster, const Job *job, const JobSpec *spec, Step *step);
