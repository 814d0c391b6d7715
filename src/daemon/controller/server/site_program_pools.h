/* The processes that run the site's programs beside the controller. Each kind has a pool and a queue to itself, so
 * that slow mail or epilogs delay no job's start. docs/hooks.md has the limits. */
#pragma once

#include "daemon/controller/core/io.h"
#include "lib/net/helpers.h"

struct site_program_pools;

/* It borrows `state`. `answer` is given the end of each program that is run. */
struct site_program_pools *site_program_pools_new(uv_loop_t *loop, const char *state, helper_answer *answer,
                                                  void *context);
void site_program_pools_free(struct site_program_pools *pools);
/* As helpers_use_broker(). */
void site_program_pools_use_broker(struct site_program_pools *pools, int line);

/* One for which its queue has no room is logged, and not run. */
void site_program_pools_run(struct site_program_pools *pools, enum site_program_kind kind, const SiteProgram *program);
