#include "daemon/supervisor/core/user_search.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"

enum { USUAL_MS = 20, PATIENCE_S = 60, WARM_UP_S = 2, STACK_BYTES = 1 << 20 };

struct user_search {
    struct recent_users *recent;
    struct users_stamp asked;
    pthread_t thread;
    bool has_thread;
    int event; /* readable once the thread has finished; or -1 */
    int64_t deadline_ms;
    bool has_name, is_given_up;
    atomic_bool is_answered;

    /* The thread's own, until it has finished. */
    struct arena arena;
    struct user user;
    bool ok;
    struct error err;
};

static void *look_up(void *context)
{
    struct user_search *search = context;
    search->ok = user_look_up(&search->arena, &search->user, search->has_name, &search->err);
    if (search->ok)
        recent_users_add(search->recent, &search->asked, &search->user);
    search->is_answered = true;
    eventfd_write(search->event, 1);
    return NULL;
}

/* Returns an errno. */
static int start_thread(struct user_search *search)
{
    search->event = eventfd(0, EFD_CLOEXEC);
    if (search->event < 0)
        return errno;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int trouble = pthread_create(&search->thread, &attributes, look_up, search);
    pthread_attr_destroy(&attributes);
    search->has_thread = !trouble;
    return trouble;
}

static void join_soon(struct user_search *search)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t ns = until.tv_nsec + (int64_t)USUAL_MS * 1000000;
    until = (struct timespec){until.tv_sec + ns / 1000000000, ns % 1000000000};
    search->has_thread = pthread_clockjoin_np(search->thread, NULL, CLOCK_MONOTONIC, &until) != 0;
}

struct user_search *user_search_begin(struct recent_users *recent, uid_t uid, gid_t gid, bool has_name)
{
    struct user_search *search = xcalloc(1, sizeof(*search));
    search->event = -1;
    search->deadline_ms = clock_steady_ms() + (int64_t)PATIENCE_S * 1000;
    search->has_name = has_name;
    search->user = (struct user){.uid = uid, .gid = gid};
    search->recent = recent;
    search->asked = users_stamp_now();
    search->ok = !user_needs_look_up() || recent_users_find(recent, &search->asked, &search->arena, &search->user);
    if (search->ok)
        return search;
    int trouble = start_thread(search);
    if (trouble)
        error_set(&search->err, "cannot start a thread: %s", strerror(trouble));
    else
        join_soon(search);
    return search;
}

static void join(struct user_search *search)
{
    if (search->has_thread)
        pthread_join(search->thread, NULL);
    search->has_thread = false;
    fd_close(&search->event);
}

void user_search_free(struct user_search *search)
{
    if (!search)
        return;
    join(search);
    arena_done(&search->arena);
    free(search);
}

void user_search_warm_up(void)
{
    alarm(WARM_UP_S);
    user_search_free(user_search_begin(NULL, 0, 0, false));
    alarm(0);
}

/* It only wakes the loop. */
static void on_event(UNUSED void *context, UNUSED short events)
{
}

void user_search_watch(struct user_search *search, struct poller *poller)
{
    if (!search->has_thread || search->is_given_up)
        return;
    poller_add(poller, search->event, POLLIN, on_event, search);
    poller_wake_at(poller, search->deadline_ms);
}

bool user_search_is_over(struct user_search *search)
{
    if (search->is_given_up)
        return true;
    if (search->has_thread && !search->is_answered) {
        search->is_given_up = clock_steady_ms() >= search->deadline_ms;
        return search->is_given_up;
    }
    join(search);
    return true;
}

bool user_search_result(const struct user_search *search, struct user *user, struct error *err)
{
    if (search->is_given_up) {
        user->may_be_unknown = true; /* other users' names may come at once */
        return FAIL(err, "cannot look up user %u: no answer in %d s", user->uid, PATIENCE_S);
    }
    *user = search->user;
    if (!search->ok)
        *err = search->err;
    return search->ok;
}
