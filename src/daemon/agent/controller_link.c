#include "daemon/agent/controller_link.h"

#include <errno.h>
#include <unistd.h>

#include "daemon/agent/refusals.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

/* A connection that has lasted for SETTLED_MS is not lost for the same cause as the one before. */
enum { FIRST_PAUSE_MS = 50, LONGEST_PAUSE_MS = 2000, SETTLED_MS = 5000 };

struct controller_link {
    const char *state_dir, *node_dir;
    struct controller_link_handlers handlers;
    struct link *link; /* or NULL */
    bool is_enrolled;
    int64_t connected_at_ms;
    uint64_t pause_ms;
    uv_timer_t retry;
    struct buf unsent;
    uv_prepare_t before_sleep;
};

static void send_unsent(struct controller_link *controller)
{
    if (controller->link && controller->unsent.size)
        link_send_frames(controller->link, &controller->unsent);
    buf_done(&controller->unsent);
}

static void on_before_sleep(uv_prepare_t *prepare)
{
    send_unsent(prepare->data);
}

struct controller_link *controller_link_new(uv_loop_t *loop, const char *state_dir, const char *node_dir,
                                            const struct controller_link_handlers *handlers)
{
    struct controller_link *controller = xcalloc(1, sizeof(*controller));
    *controller = (struct controller_link){.state_dir = state_dir, .node_dir = node_dir, .handlers = *handlers};
    uv_timer_init(loop, &controller->retry);
    controller->retry.data = controller;
    uv_prepare_init(loop, &controller->before_sleep);
    controller->before_sleep.data = controller;
    uv_prepare_start(&controller->before_sleep, on_before_sleep);
    return controller;
}

void controller_link_hang_up(struct controller_link *controller)
{
    send_unsent(controller);
    link_close(controller->link);
    controller->link = NULL;
}

void controller_link_free(struct controller_link *controller)
{
    free(controller);
}

static void on_retry(uv_timer_t *timer)
{
    controller_link_try_now(timer->data);
}

static void on_lost(void *context)
{
    struct controller_link *controller = context;
    if (controller->link && clock_steady_ms() - controller->connected_at_ms > SETTLED_MS)
        controller->pause_ms = 0;
    controller->link = NULL;
    buf_done(&controller->unsent);
    controller->pause_ms = MAX(FIRST_PAUSE_MS, MIN(2 * controller->pause_ms, LONGEST_PAUSE_MS));
    uv_timer_start(&controller->retry, on_retry, controller->pause_ms, 0);
}

static void take_refusal(struct controller_link *controller, const Failure *failure)
{
    enum refusal_response response = refusal_response(failure, controller->is_enrolled);
    if (response == REFUSAL_EXIT || response == REFUSAL_STOP_JOBS_AND_EXIT) {
        log_line("stopping, because the controller says: %s", failure->text);
        controller_link_hang_up(controller);
        controller->handlers.dismissed(controller->handlers.context, response == REFUSAL_STOP_JOBS_AND_EXIT);
        return;
    }
    if (!failure->away)
        log_refusal("the controller says: %s", failure->text);
    if (response == REFUSAL_ENROL_AGAIN) {
        link_close(controller->link);
        on_lost(controller);
    }
}

static void on_message(void *context, Message *message)
{
    struct controller_link *controller = context;
    if (message->body_case == MESSAGE__BODY_WELCOME)
        controller->is_enrolled = true;
    if (message->body_case == MESSAGE__BODY_FAILURE)
        take_refusal(controller, message->failure);
    else
        controller->handlers.message(controller->handlers.context, message);
}

void controller_link_try_now(struct controller_link *controller)
{
    static const struct link_handlers handlers = {.message = on_message, .lost = on_lost};
    if (controller->link)
        return;
    SCOPED(arena, arena);
    int fd = socket_connect(state_controller_socket(&arena, controller->state_dir));
    if (fd >= 0 && socket_peer_is_trusted(fd)) {
        controller->link = link_new(controller->retry.loop, fd, &handlers, controller);
        controller->is_enrolled = false;
        controller->connected_at_ms = clock_steady_ms();
        controller->handlers.connected(controller->handlers.context);
        return;
    }
    fd_close(&fd);
    on_lost(controller);
    if (access(controller->node_dir, F_OK) != 0 && errno == ENOENT)
        controller->handlers.dismissed(controller->handlers.context, false);
}

/* What one turn of the loop has to say goes together, and so shares a commit. */
void controller_link_send(struct controller_link *controller, const Message *message)
{
    if (controller->link)
        frame_put(&controller->unsent, message);
}
