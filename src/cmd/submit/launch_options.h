/* launch_options: what a command makes of --cpu-freq, --mem-bind and --x11, once every source has been read.
 *
 * sbatch and salloc do not act on the first two. They put them in their own environment, for the job's srun. */
#pragma once

#include "lib/options/job_options.h"
#include "lib/wire/hooks.pb-c.h"

/* False with a complaint in the parser. */
bool launch_options_settle(struct parser *parser, const ClientHooks *site);
