#include "daemon/controller/server/worker.h"

#include <assert.h>

#include "lib/base/util.h"

struct worker {
    uv_async_t wake_loop;
    uv_sem_t has_work, has_worked;
    uv_thread_t thread;
    bool has_thread, is_busy;

    worker_step *work; /* NULL ends the thread */
    worker_step *finish;
    void *context;
};

static void run_thread(void *context)
{
    struct worker *worker = context;
    for (uv_sem_wait(&worker->has_work); worker->work; uv_sem_wait(&worker->has_work)) {
        worker->work(worker->context);
        uv_sem_post(&worker->has_worked);
        uv_async_send(&worker->wake_loop);
    }
}

/* The wake may be that of work which was abandoned. */
static void on_wake(uv_async_t *handle)
{
    struct worker *worker = handle->data;
    if (uv_sem_trywait(&worker->has_worked) != 0)
        return;
    worker->is_busy = false;
    worker->finish(worker->context);
}

struct worker *worker_new(uv_loop_t *loop)
{
    struct worker *worker = xcalloc(1, sizeof(*worker));
    if (uv_async_init(loop, &worker->wake_loop, on_wake) != 0 || uv_sem_init(&worker->has_work, 0) != 0 ||
        uv_sem_init(&worker->has_worked, 0) != 0)
        abort();
    worker->wake_loop.data = worker;
    return worker;
}

void worker_start(struct worker *worker, worker_step *work, worker_step *finish, void *context)
{
    assert(!worker->is_busy && work);
    worker->is_busy = true;
    worker->work = work;
    worker->finish = finish;
    worker->context = context;
    if (!worker->has_thread && uv_thread_create(&worker->thread, run_thread, worker) != 0)
        abort();
    worker->has_thread = true;
    uv_sem_post(&worker->has_work);
}

void worker_abandon(struct worker *worker)
{
    if (worker->is_busy)
        uv_sem_wait(&worker->has_worked);
    worker->is_busy = false;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    worker_abandon(worker);
    if (worker->has_thread) {
        worker->work = NULL;
        uv_sem_post(&worker->has_work);
        uv_thread_join(&worker->thread);
    }
    uv_sem_destroy(&worker->has_work);
    uv_sem_destroy(&worker->has_worked);
    uv_close((uv_handle_t *)&worker->wake_loop, on_closed);
}
