/* neighbours: the running jobs that keep a job off nodes that have enough free, by the rules of who may share a node.
 */
#pragma once

#include "lib/explain/study.h"

/* Adds a blocker for each rule that would still be in the way once the jobs that have been named had gone. */
void study_neighbours(struct study *study);
