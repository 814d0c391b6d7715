#include "daemon/controller/server/page_check.h"

#include "daemon/controller/server/worker.h"
#include "lib/base/log.h"

struct page_check {
    struct worker *worker;
    struct store *store;
    void (*on_damage)(void *context);
    void *context;
    atomic_bool is_unwanted;
    /* The thread writes these. */
    bool has_passed;
    struct error err;
};

static void check_on_thread(void *context)
{
    struct page_check *check = context;
    check->has_passed = store_check_pages(check->store, &check->is_unwanted, &check->err);
}

static void after_check(void *context)
{
    struct page_check *check = context;
    if (check->has_passed) {
        log_line("the database's pages have been checked, and are sound");
    } else if (check->err.code != ERR_STORE_DAMAGED) {
        log_line("the database's pages have not been checked: %s", check->err.text);
    } else {
        log_line("stopping: the database %s is damaged; `berth up` says what to do", store_name(check->store));
        check->on_damage(check->context);
    }
}

struct page_check *page_check_start(uv_loop_t *loop, struct store *store, void (*on_damage)(void *context),
                                    void *context)
{
    if (!store_is_unchecked(store))
        return NULL;
    struct page_check *check = xcalloc(1, sizeof(*check));
    *check =
        (struct page_check){.worker = worker_new(loop), .store = store, .on_damage = on_damage, .context = context};
    worker_start(check->worker, check_on_thread, after_check, check);
    return check;
}

void page_check_free(struct page_check *check)
{
    if (!check)
        return;
    check->is_unwanted = true;
    worker_free(check->worker);
    free(check);
}
