/* step_parts: what one srun runs, in the parts that ":" and --het-group make. An ordinary step has one.
 *
 * A part is a step in one component of a heterogeneous job, or some of the nodes of a step in any other job. Either way
 * it is seen here as a step of its own, with ranks from 0. The tasks see one step, whose ranks run on from part to
 * part.
 */
#pragma once

#include "cmd/submit/components.h"
#include "lib/wire/message.pb-c.h"

struct step_part {
    struct parser *parser; /* NULL for sattach */
    const struct job_options *options;
    StepLaunch *launch; /* NULL for sattach */
    const Allocation *allocation;
    const Step *step;
    uint32_t first_node, first_rank; /* among those of all the parts */
    uint32_t rank_shift;             /* what its supervisors call its rank 0 */
};

struct step_parts {
    struct step_part *items;
    size_t count;
    uint32_t tasks; /* in all */
    struct arena arena;
};

void step_parts_done(struct step_parts *parts);

/* Makes one for each component, with an empty launch. */
void step_parts_begin(struct step_parts *parts, const struct components *components);
/* Gives each part its share of the controller's answer, and tells its launch how it is joined to the others. */
void step_parts_assign(struct step_parts *parts, StepCreated *const *created, size_t count);
/* Sets "NAME=value" for each entry, in every part. */
void step_parts_add_variables(struct step_parts *parts, const struct words *entries);
