/* options: what a step asks for, with what it leaves unsaid taken from its job. */
#pragma once

#include "lib/base/error.h"
#include "lib/steps/layout.h"

/* Fails if the step's lists of nodes are malformed, or name a node that is not the job's. */
bool layout_read_options(struct step_layout *layout, const JobSpec *job_spec, struct error *err);
