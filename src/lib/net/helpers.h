/* berth-hooks processes that work for a daemon, so that nothing of the site's runs in its loop. The daemon must ignore
 * SIGCHLD. */
#pragma once

#include "lib/net/link.h"

struct helpers;
struct helper_call;

enum helper_life { HELPER_FOR_ONE_CALL, HELPER_REUSED };

/* At most `most` processes work at once, and other calls wait their turn, oldest first. It borrows `state`. */
struct helpers *helpers_new(uv_loop_t *loop, const char *state, size_t most, enum helper_life life);
/* No call is answered afterwards. The loop must be run again. Does nothing for NULL. */
void helpers_free(struct helpers *helpers);
/* Those that are under way or waiting. */
size_t helpers_count_calls(const struct helpers *helpers);

/* For a daemon that is about to give up root: from now on that broker starts and kills the helpers. The daemon could no
 * longer kill those that it started itself, so they are ended now, and their calls made again. One that is running a
 * site program keeps its own deadline, and is left to finish. */
void helpers_use_broker(struct helpers *helpers, int line);

/* The answer is a Failure if the helper died, or was killed at the deadline. Never called from helpers_ask(). */
typedef void helper_answer(void *context, const Message *request, const Message *answer);

/* For a call whose answer nothing waits for. */
helper_answer helper_log_failure;

struct helper_terms {
    const char *title;
    uint32_t timeout_s; /* from when a helper takes it up; or UNLIMITED */
    helper_answer *answer;
    void *context;
};

/* The result is valid until the answer. */
struct helper_call *helpers_ask(struct helpers *helpers, const Message *request, const struct helper_terms *terms);
void helpers_run_site_program(struct helpers *helpers, const SiteProgram *site_program, helper_answer *answer,
                              void *context);
/* It will not be answered. Does nothing for NULL. */
void helper_call_abandon(struct helper_call *call);
