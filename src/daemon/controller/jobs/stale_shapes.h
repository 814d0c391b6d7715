/* The shapes that specs have given up because their cohort went stale, but under which jobs may still wait.
 *
 * A round lasts from when a cohort goes stale until every job has been queued afresh (config/reshape.h). No pass runs
 * meanwhile. */
#pragma once

#include "daemon/controller/tables/specs.h"

struct stale_shapes *stale_shapes_new(void);
void stale_shapes_free(struct stale_shapes *stale);

/* If the spec's cohort is stale, leaves it with no shapes, and keeps those until the round ends. */
void spec_shed_stale_shapes(struct controller *controller, struct spec *spec);
/* Whether it has done so in this round. */
bool spec_has_shed_shapes(const struct controller *controller, const struct spec *spec);

/* Call once no job waits under any of them. Puts one back; false, ending the round, if there was none. */
bool stale_shapes_put_one(struct controller *controller);
