#include "daemon/controller/server/name_threads.h"

#include <pthread.h>
#include <sys/queue.h>

#include "lib/net/link.h"

/* If questions wait and no look-up has ended for STUCK_MS, up to USUAL_THREADS more threads are started. */
enum { USUAL_THREADS = 64, MAX_THREADS = 1024, STUCK_MS = 1000, STACK_BYTES = 1 << 20 };

struct task {
    STAILQ_ENTRY(task) link;
    struct name_question question;
    struct name_answer answer;
    char text[];
};

STAILQ_HEAD(task_list, task);

struct name_threads {
    uv_async_t wake;
    uv_timer_t *relief; /* active while questions wait for a thread; each answer puts it off */
    const struct name_service *service;
    name_answered *answered;
    void *context;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t has_work;
    struct task_list waiting, done;
    size_t waiting_count, idle_count, thread_count;
    bool is_closing, is_closed;
};

static struct task *take_first(struct task_list *list)
{
    struct task *task = STAILQ_FIRST(list);
    if (task)
        STAILQ_REMOVE_HEAD(list, link);
    return task;
}

static void task_free(struct task *task)
{
    name_answer_done(&task->answer);
    free(task);
}

static void drop_all(struct task_list *list)
{
    for (struct task *task; (task = take_first(list));)
        task_free(task);
}

/* Whoever is last, of the loop and the threads, frees it. */
static void unlock_and_leave(struct name_threads *threads)
{
    bool is_last = threads->is_closed && !threads->thread_count;
    pthread_mutex_unlock(&threads->lock);
    if (!is_last)
        return;
    drop_all(&threads->waiting);
    drop_all(&threads->done);
    free(threads);
}

/* With the lock held. */
static void hand_back(struct name_threads *threads, struct task *task)
{
    STAILQ_INSERT_TAIL(&threads->done, task, link);
    if (!threads->is_closing)
        uv_async_send(&threads->wake);
}

static void *work(void *context)
{
    struct name_threads *threads = context;
    pthread_mutex_lock(&threads->lock);
    while (!threads->is_closing) {
        struct task *task = take_first(&threads->waiting);
        if (!task) {
            pthread_cond_wait(&threads->has_work, &threads->lock);
            continue;
        }
        threads->waiting_count--;
        threads->idle_count--;
        pthread_mutex_unlock(&threads->lock);
        name_service_ask(threads->service, NULL, &task->question, &task->answer);
        pthread_mutex_lock(&threads->lock);
        threads->idle_count++;
        hand_back(threads, task);
    }
    threads->thread_count--;
    unlock_and_leave(threads);
    return NULL;
}

static void start_thread(struct name_threads *threads)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    if (pthread_create(&thread, &attributes, work, threads) == 0) {
        threads->thread_count++;
        threads->idle_count++;
    }
    pthread_attr_destroy(&attributes);
}

/* With the lock held. */
static bool lacks_threads(const struct name_threads *threads)
{
    return threads->waiting_count > threads->idle_count;
}

static void on_stuck(uv_timer_t *relief)
{
    struct name_threads *threads = relief->data;
    pthread_mutex_lock(&threads->lock);
    for (size_t i = 0; i < USUAL_THREADS && lacks_threads(threads) && threads->thread_count < MAX_THREADS; i++)
        start_thread(threads);
    if (!lacks_threads(threads))
        uv_timer_stop(relief);
    pthread_mutex_unlock(&threads->lock);
}

void name_threads_ask(struct name_threads *threads, const struct name_question *question)
{
    size_t text_size = strlen(question->text) + 1;
    struct task *task = xcalloc(1, sizeof(*task) + text_size);
    task->question = *question;
    task->question.text = memcpy(task->text, question->text, text_size);
    task->answer.outcome = LOOKUP_FAILED;

    pthread_mutex_lock(&threads->lock);
    if (threads->waiting_count >= threads->idle_count && threads->thread_count < USUAL_THREADS)
        start_thread(threads);
    if (threads->thread_count) {
        STAILQ_INSERT_TAIL(&threads->waiting, task, link);
        threads->waiting_count++;
        pthread_cond_signal(&threads->has_work);
    } else {
        hand_back(threads, task);
    }
    if (lacks_threads(threads) && !uv_is_active((uv_handle_t *)threads->relief))
        uv_timer_start(threads->relief, on_stuck, STUCK_MS, STUCK_MS);
    pthread_mutex_unlock(&threads->lock);
}

void name_threads_drop_waiting(struct name_threads *threads)
{
    pthread_mutex_lock(&threads->lock);
    drop_all(&threads->waiting);
    threads->waiting_count = 0;
    pthread_mutex_unlock(&threads->lock);
}

static void on_wake(uv_async_t *wake)
{
    struct name_threads *threads = wake->data;
    struct task_list done = STAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&threads->lock);
    STAILQ_CONCAT(&done, &threads->done);
    pthread_mutex_unlock(&threads->lock);
    if (uv_is_active((uv_handle_t *)threads->relief))
        uv_timer_again(threads->relief);
    for (struct task *task; (task = take_first(&done));) {
        threads->answered(threads->context, &task->question, &task->answer);
        task_free(task);
    }
}

struct name_threads *name_threads_new(uv_loop_t *loop, const struct name_service *service, name_answered *answered,
                                      void *context)
{
    struct name_threads *threads = xcalloc(1, sizeof(*threads));
    *threads = (struct name_threads){
        .relief = timer_new(loop, threads),
        .service = service,
        .answered = answered,
        .context = context,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
    };
    STAILQ_INIT(&threads->waiting);
    STAILQ_INIT(&threads->done);
    uv_async_init(loop, &threads->wake, on_wake);
    threads->wake.data = threads;
    return threads;
}

static void on_closed(uv_handle_t *wake)
{
    struct name_threads *threads = wake->data;
    pthread_mutex_lock(&threads->lock);
    threads->is_closed = true;
    unlock_and_leave(threads);
}

void name_threads_free(struct name_threads *threads)
{
    timer_free(threads->relief);
    pthread_mutex_lock(&threads->lock);
    threads->is_closing = true;
    pthread_cond_broadcast(&threads->has_work);
    pthread_mutex_unlock(&threads->lock);
    uv_close((uv_handle_t *)&threads->wake, on_closed);
}
