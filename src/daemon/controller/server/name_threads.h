/* The threads on which the name service is asked, so that the loop never waits for it.
 *
 * Each question gets a thread to itself, up to a limit, so one that is slow delays no other. A thread is started when
 * none is idle, and is kept. The limit rises while every thread hangs. */
#pragma once

#include <uv.h>

#include "daemon/controller/core/name_service.h"

struct name_threads;

/* Called from the loop, and never from name_threads_ask(). */
typedef void name_answered(void *context, const struct name_question *question, const struct name_answer *answer);

struct name_threads *name_threads_new(uv_loop_t *loop, const struct name_service *service, name_answered *answered,
                                      void *context);
/* Nothing is answered afterwards. It does not wait for a thread that hangs. */
void name_threads_free(struct name_threads *threads);

/* It copies the question. */
void name_threads_ask(struct name_threads *threads, const struct name_question *question);
/* Drops the questions that no thread has taken up. */
void name_threads_drop_waiting(struct name_threads *threads);
