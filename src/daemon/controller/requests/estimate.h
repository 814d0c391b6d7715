/* --test-only: when and where a job would start. Nothing is kept. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/specs.h"

/* Answers the call for an admitted spec. `model` is the heap record that the job would have, with that id. */
bool estimate_start(const struct call *call, const struct spec *spec, uint32_t id, Job *model);
/* The same for a heterogeneous job, of which `shape` is the whole. The model gets the nodes of all its components. */
bool estimate_het_start(const struct call *call, struct spec *const *specs, struct shape *shape, uint32_t id,
                        Job *model);
