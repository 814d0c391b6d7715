/* A step in several parts, from srun's ":" or --het-group.
 *
 * The parts start in one commit or not at all, so two such sruns cannot each hold what the other waits for. In a
 * heterogeneous job each part is a step of one component, and all have one id. In any other job they are one step. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_het_step_create(const struct call *call);
bool authorize_het_step_create(const struct call *call);
bool handle_het_step_create(const struct call *call);
