/* A thread that does one piece of work at a time for the loop. It is started when it is first needed.
 *
 * Each kind of work has its own, so that none waits for a thread that another kind has taken. */
#pragma once

#include <uv.h>

struct worker;

typedef void worker_step(void *context);

struct worker *worker_new(uv_loop_t *loop);
/* It first does as worker_abandon() does. The loop must be run once more to free it. */
void worker_free(struct worker *worker);

/* Runs `work` on the thread, and then `finish` on the loop. Until that begins, the worker is busy and takes no more. */
void worker_start(struct worker *worker, worker_step *work, worker_step *finish, void *context);
/* Blocks until any `work` has returned. Its `finish` is not run. */
void worker_abandon(struct worker *worker);
