#include "lib/net/helpers.h"

#include <errno.h>
#include <signal.h>
#include <sys/queue.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/base/vec.h"
#include "lib/hooks/process.h"
#include "lib/privsep/broker.h"

/* A site program's helper keeps the deadline itself, and says more about it. */
enum { BACKSTOP_S = 5 };

struct helpers {
    uv_loop_t *loop;
    const char *state;
    size_t most;
    bool reused;
    bool has_broker;
    int broker;
    VEC(struct helper *) all;
    TAILQ_HEAD(, helper_call) calls; /* oldest first */
    size_t call_count;
    uv_idle_t next_turn; /* active once a helper has been started in this turn of the loop */
};

struct helper {
    struct helpers *helpers;
    pid_t pid;
    bool is_brokers; /* child, and not the daemon's */
    struct link *link;
    struct helper_call *call; /* or NULL */
};

struct helper_call {
    uv_timer_t timer;
    TAILQ_ENTRY(helper_call) link;
    struct helpers *helpers;
    struct helper *helper; /* or NULL */
    Message *request;
    char *title;
    struct helper_terms terms;
    int trouble; /* the errno with which no helper would start */
};

/* The helper still holds its end of the link, so the id is still its own. */
static void kill_helper(const struct helper *helper)
{
    if (helper->is_brokers)
        broker_kill_hooks(helper->helpers->broker, helper->pid);
    else
        kill(-helper->pid, SIGKILL);
}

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
    TAILQ_REMOVE(&call->helpers->calls, call, link);
    call->helpers->call_count--;
    if (call->helper)
        call->helper->call = NULL;
    uv_close((uv_handle_t *)&call->timer, on_call_closed);
}

static void hand_out(struct helpers *helpers);

static bool can_be_reused(const struct helper *helper)
{
    return helper->helpers->reused && helper->is_brokers == helper->helpers->has_broker;
}

static void finish(struct helper_call *call, const Message *answer, bool helper_is_sound)
{
    struct helpers *helpers = call->helpers;
    forget(call);
    if (call->helper && !(helper_is_sound && can_be_reused(call->helper)))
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

static void on_deadline(uv_timer_t *timer)
{
    struct helper_call *call = timer->data;
    struct error err;
    if (call->helper) {
        kill_helper(call->helper);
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
    static const struct link_handlers handlers = {.message = on_message, .lost = on_lost};
    pid_t pid;
    int fd = helpers->has_broker ? broker_start_hooks(helpers->broker, &pid) : hooks_start(helpers->state, &pid);
    if (fd < 0)
        return NULL;
    struct helper *helper = xcalloc(1, sizeof(*helper));
    *helper = (struct helper){
        .helpers = helpers,
        .pid = pid,
        .is_brokers = helpers->has_broker,
        .link = link_new(helpers->loop, fd, &handlers, helper),
    };
    VEC_PUSH(&helpers->all, helper);
    return helper;
}

static struct helper *find_idle(const struct helpers *helpers)
{
    VEC_EACH (helper, &helpers->all)
        if (!(*helper)->call)
            return *helper;
    return NULL;
}

/* A call for which no helper will start is failed by its timer, so that helpers_ask() calls no handler. */
static void assign(struct helper_call *call, struct helper *helper)
{
    if (!helper) {
        call->trouble = errno;
        uv_timer_start(&call->timer, on_deadline, 0, 0);
        return;
    }
    call->helper = helper;
    helper->call = call;
    if (call->terms.timeout_s != UNLIMITED)
        uv_timer_start(&call->timer, on_deadline, (uint64_t)call->terms.timeout_s * 1000, 0);
    link_send(helper->link, call->request);
}

static void on_next_turn(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    hand_out(idle->data);
}

/* Starting a helper holds the loop until its exec, so each turn starts only one. */
static void hand_out(struct helpers *helpers)
{
    for (struct helper_call *call = TAILQ_FIRST(&helpers->calls); call; call = TAILQ_NEXT(call, link)) {
        if (call->helper || call->trouble)
            continue;
        struct helper *helper = find_idle(helpers);
        if (!helper && (helpers->all.count >= helpers->most || uv_is_active((uv_handle_t *)&helpers->next_turn)))
            return;
        if (!helper)
            uv_idle_start(&helpers->next_turn, on_next_turn);
        assign(call, helper ? helper : start_helper(helpers));
    }
}

void helpers_use_broker(struct helpers *helpers, int line)
{
    helpers->has_broker = true;
    helpers->broker = line;
    for (size_t i = helpers->all.count; i--;) {
        struct helper *helper = helpers->all.items[i];
        struct helper_call *call = helper->call;
        if (call && call->request->body_case == MESSAGE__BODY_SITE_PROGRAM)
            continue;
        if (call) {
            kill_helper(helper);
            uv_timer_stop(&call->timer);
            call->helper = NULL;
        }
        retire(helper);
    }
    hand_out(helpers);
}

struct helper_call *helpers_ask(struct helpers *helpers, const Message *request, const struct helper_terms *terms)
{
    struct helper_call *call = xcalloc(1, sizeof(*call));
    *call = (struct helper_call){
        .helpers = helpers, .request = record_clone(request), .title = xstrdup(terms->title), .terms = *terms};
    uv_timer_init(helpers->loop, &call->timer);
    call->timer.data = call;
    TAILQ_INSERT_TAIL(&helpers->calls, call, link);
    helpers->call_count++;
    hand_out(helpers);
    return call;
}

void helpers_run_site_program(struct helpers *helpers, const SiteProgram *site_program, helper_answer *answer,
                              void *context)
{
    struct helper_terms terms = {
        .title = site_program->title, .timeout_s = UNLIMITED, .answer = answer, .context = context};
    if (site_program->timeout_s < UNLIMITED - BACKSTOP_S)
        terms.timeout_s = site_program->timeout_s + BACKSTOP_S;
    helpers_ask(helpers, MESSAGE(SITE_PROGRAM, site_program, (SiteProgram *)site_program), &terms);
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

struct helpers *helpers_new(uv_loop_t *loop, const char *state, size_t most, enum helper_life life)
{
    struct helpers *helpers = xcalloc(1, sizeof(*helpers));
    *helpers = (struct helpers){.loop = loop, .state = state, .most = most, .reused = life == HELPER_REUSED};
    TAILQ_INIT(&helpers->calls);
    uv_idle_init(loop, &helpers->next_turn);
    helpers->next_turn.data = helpers;
    return helpers;
}

size_t helpers_count_calls(const struct helpers *helpers)
{
    return helpers->call_count;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

/* A program that is under way is left to finish: its helper keeps the deadline. */
void helpers_free(struct helpers *helpers)
{
    if (!helpers)
        return;
    for (struct helper_call *call; (call = TAILQ_FIRST(&helpers->calls));) {
        if (call->helper && helpers->reused)
            kill_helper(call->helper);
        forget(call);
    }
    for (size_t i = helpers->all.count; i--;)
        retire(helpers->all.items[i]);
    VEC_FREE(&helpers->all);
    uv_close((uv_handle_t *)&helpers->next_turn, on_closed);
}
