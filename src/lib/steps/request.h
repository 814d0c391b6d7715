/* request: what the controller asks for when it has a step laid out. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/model/job.h"

struct step_request {
    const JobSpec *spec;
    bool whole_job;      /* the job's own layout */
    bool exact;          /* only the CPUs that its tasks need, not all the job has on its nodes */
    bool overlap;        /* neither waits for other steps nor keeps them waiting */
    uint32_t first_node; /* the step keeps off the nodes of the job before this one */
    const struct cluster *cluster;
    const bool *unfit; /* for each node of the job, whether it has failed or lacks the step's features; may be NULL */
    bool all_gpus;     /* it sees all that the job has, even more than were asked for */
    bool few_nodes;    /* with a count of tasks, it takes no more nodes than they need, to leave the rest to others */
};
