/* cli_filter: the site's hooks in sbatch, srun and salloc: cli_filter.lua, SrunProlog and SrunEpilog.
 *
 * The script runs in berth-hooks, as the caller, so that the commands need not load Lua. Where a site has no hooks,
 * they cost one failed open(). */
#pragma once

#include "lib/options/job_options.h"
#include "lib/wire/message.pb-c.h"

/* With the few other settings that a command needs before it has a job. Never NULL. */
const ClientHooks *site_hooks(void);

/* These run cli_filter.lua, and return false with a complaint in the parser. The first is called before any option is
 * read, and the second before job_options_finish(); it also settles the options of launch_options.h. */
bool filter_set_defaults(struct parser *parser);
bool filter_options(struct parser *parser);
/* `step` may be NULL. */
void filter_tell(uint32_t job_id, const Step *step);

/* SrunProlog or SrunEpilog, or what the options put in their place. True if there is none. */
bool srun_run_hook(const struct parser *parser, const Allocation *allocation, const Step *step, bool is_prolog,
                   struct error *err);
