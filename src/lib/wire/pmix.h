/* What a supervisor and berth-pmix agree on. */
#pragma once

#include <errno.h>
#include <unistd.h>

#include "lib/base/arena.h"
#include "lib/base/files.h"
#include "lib/model/job.pb-c.h"

#define PMIX_SERVER_NAME "berth"
#define PMIX_PROGRAM "berth-pmix"

/* The port that tasks were told of, and the connection to the supervisor. */
enum { PMIX_LISTENER_FD = 3, PMIX_SUPERVISOR_FD = 4 };

/* A build without OpenPMIx has no such program. */
static inline bool pmix_is_built(const char *programs_dir)
{
    SCOPED(arena, arena);
    return access(path_join(&arena, programs_dir, PMIX_PROGRAM), F_OK) == 0 || errno != ENOENT;
}

static inline const char *pmix_name_of(struct arena *arena, const Step *step)
{
    return arena_printf(arena, "berth.%u.%u.%u", step->job_id, step->attempt, step->id);
}

/* OpenPMIx has one server for each name, and two components of a heterogeneous job may be on one node. */
static inline const char *pmix_host_of(struct arena *arena, const StepAlloc *part)
{
    return part->repeats ? arena_printf(arena, "%s+%u", part->node, part->repeats) : part->node;
}

/* For each rank, the index of its node in the step. */
static inline const uint32_t *pmix_list_nodes_of_ranks(struct arena *arena, const Step *step)
{
    uint32_t *nodes = ARENA_NEW(arena, uint32_t, step->tasks);
    for (uint32_t node = 0; node < step->n_node_allocs; node++) {
        const StepAlloc *part = step->node_allocs[node];
        for (size_t i = 0; i < part->n_ranks; i++)
            if (part->ranks[i] < step->tasks)
                nodes[part->ranks[i]] = node;
    }
    return nodes;
}
