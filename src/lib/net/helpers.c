#include "lib/net/helpers.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/hooks/process.h"

/* An errand's helper keeps the deadline itself, and says more about it. */
enum { BACKSTOP_S = 5 };

struct helper {
    struct helpers *helpers;
    pid_t pid;
    struct link *link;
    struct helper_call *call; /* or NULL */
};

struct helper_call {
    uv_timer_t timer;
    struct helpers *helpers;
    struct helper *helper; /* or NULL */
    Message *request;
    char *title;
    struct helper_terms terms;
    int trouble; /* the errno with which no helper would start */
};

static void retire(struct helper *helper)
{
    link_close(helper->link);
    VEC_DROP(&helper->helpers->all, helper);
    free(helper);
}

static void on_call_closed(uv_handle_t *handle)
{
    struct helper_call *call = handle->data;
    record_free(call->request);
    free(call->title);
    free(call);
}

static void forget(struct helper_call *call)
{
    struct helper_call **calls = call->helpers->calls.items;
    size_t at = 0;
    while (calls[at] != call)
        at++;
    memmove(calls + at, calls + at + 1, (--call->helpers->calls.count - at) * sizeof(struct helper_call *));
    if (call->helper)
        call->helper->call = NULL;
    uv_close((uv_handle_t *)&call->timer, on_call_closed);
}

static void hand_out(struct helpers *helpers);

static void finish(struct helper_call *call, const Message *answer, bool helper_is_sound)
{
    struct helpers *helpers = call->helpers;
    forget(call);
    if (call->helper && !(helper_is_sound && helpers->reused))
        retire(call->helper);
    if (call->terms.answer)
        call->terms.answer(call->terms.context, call->request, answer);
    hand_out(helpers);
}

static void fail(struct helper_call *call, const struct error *err)
{
    Failure failure = FAILURE__INIT;
    failure.text = (char *)err->text;
    finish(call, MESSAGE(FAILURE, failure, &failure), false);
}

/* The helper still holds its end of the link, so the id is still its own. */
static void on_deadline(uv_timer_t *timer)
{
    struct helper_call *call = timer->data;
    struct error err;
    if (call->helper) {
        kill(-call->helper->pid, SIGKILL);
        error_set(&err, "%s had not finished after %u s, and was stopped", call->title, call->terms.timeout_s);
    } else {
        error_set(&err, "cannot start berth-hooks to run %s: %s", call->title, strerror(call->trouble));
    }
    fail(call, &err);
}

static void on_message(void *owner, Message *message)
{
    struct helper *helper = owner;
    if (helper->call)
        finish(helper->call, message, true);
}

static void on_lost(void *owner)
{
    struct helper *helper = owner;
    struct error err;
    if (!helper->call) {
        retire(helper);
        return;
    }
    error_set(&err, "%s ended the process that ran it", helper->call->title);
    fail(helper->call, &err);
}

/* NULL, with errno set, if none will start. */
static struct helper *start_helper(struct helpers *helpers)
{
    static const struct link_handlers handlers = {on_message, on_lost};
    pid_t pid;
    int fd = hooks_start(helpers->state, &pid);
    if (fd < 0)
        return NULL;
    struct helper *helper = xcalloc(1, sizeof(*helper));
    *helper = (struct helper){helpers, pid, link_new(helpers->loop, fd, &handlers, helper)};
    VEC_PUSH(&helpers->all, helper);
    return helper;
}

static void hand_out(struct helpers *helpers)
{
    VEC_EACH (entry, &helpers->calls) {
        struct helper_call *call = *entry;
        if (call->helper || call->trouble)
            continue;
        VEC_EACH (helper, &helpers->all)
            call->helper = call->helper || (*helper)->call ? call->helper : *helper;
        if (!call->helper && helpers->all.count >= helpers->most)
            return;
        call->helper = call->helper ? call->helper : start_helper(helpers);
        call->trouble = call->helper ? 0 : errno;
        if (call->trouble || call->terms.timeout_s != UNLIMITED)
            uv_timer_start(&call->timer, on_deadline, call->trouble ? 0 : (uint64_t)call->terms.timeout_s * 1000, 0);
        if (!call->helper)
            continue;
        call->helper->call = call;
        link_send(call->helper->link, call->request);
    }
}

struct helper_call *helpers_ask(struct helpers *helpers, const Message *request, const struct helper_terms *terms)
{
    struct helper_call *call = xcalloc(1, sizeof(*call));
    *call = (struct helper_call){
        .helpers = helpers, .request = record_clone(request), .title = xstrdup(terms->title), .terms = *terms};
    uv_timer_init(helpers->loop, &call->timer);
    call->timer.data = call;
    VEC_PUSH(&helpers->calls, call);
    hand_out(helpers);
    return call;
}

void helpers_run_errand(struct helpers *helpers, const Errand *errand, helper_answer *answer, void *context)
{
    uint32_t timeout_s = errand->timeout_s < UNLIMITED - BACKSTOP_S ? errand->timeout_s + BACKSTOP_S : UNLIMITED;
    helpers_ask(helpers, MESSAGE(ERRAND, errand, (Errand *)errand),
                &(struct helper_terms){errand->title, timeout_s, answer, context});
}

void helper_log_failure(UNUSED void *context, UNUSED const Message *request, const Message *answer)
{
    if (answer->body_case == MESSAGE__BODY_FAILURE)
        log_line("%s", answer->failure->text);
}

void helper_call_abandon(struct helper_call *call)
{
    if (call && call->helper)
        call->terms.answer = NULL;
    else if (call)
        forget(call);
}

/* A program that is under way is left to finish: its helper keeps the deadline. */
void helpers_done(struct helpers *helpers)
{
    while (helpers->calls.count) {
        struct helper_call *call = helpers->calls.items[helpers->calls.count - 1];
        if (call->helper && helpers->reused)
            kill(-call->helper->pid, SIGKILL);
        forget(call);
    }
    for (size_t i = helpers->all.count; i--;)
        retire(helpers->all.items[i]);
    VEC_FREE(&helpers->calls);
    VEC_FREE(&helpers->all);
}
