#include "daemon/controller/server/completion_log.h"

#include "lib/base/log.h"

enum { WRITE_TIMEOUT_S = 10, MAX_WAITING_BYTES = 16 << 20 };

struct completion_log {
    uv_loop_t *loop;
    struct helpers *writer;
    bool is_writing;
    struct buf path, waiting;
};

static void send_waiting(struct completion_log *log);

static void on_written(void *context, UNUSED const Message *request, const Message *answer)
{
    struct completion_log *log = context;
    if (answer->body_case == MESSAGE__BODY_FAILURE)
        log_refusal("%s", answer->failure->text);
    log->is_writing = false;
    send_waiting(log);
}

static void send_waiting(struct completion_log *log)
{
    if (log->is_writing || !log->waiting.size)
        return;
    SiteProgram site_program = SITE_PROGRAM__INIT;
    site_program.title = "writing to JobCompLoc";
    site_program.path = log->path.data;
    site_program.appends = log->waiting.data;
    site_program.timeout_s = WRITE_TIMEOUT_S;
    log->is_writing = true;
    helpers_run_site_program(log->writer, &site_program, on_written, log);
    buf_done(&log->waiting);
}

void completion_log_add(struct completion_log *log, const char *path, struct buf *lines)
{
    buf_resize(&log->path, 0);
    buf_puts(&log->path, path);
    if (log->waiting.size < MAX_WAITING_BYTES)
        buf_add(&log->waiting, lines->data, lines->size);
    else
        log_refusal("%s takes nothing, so lines are left out of it; sacct has those jobs", path);
    buf_done(lines);
    send_waiting(log);
}

struct completion_log *completion_log_new(uv_loop_t *loop, struct helpers *writer)
{
    struct completion_log *log = xcalloc(1, sizeof(*log));
    *log = (struct completion_log){.loop = loop, .writer = writer};
    return log;
}

void completion_log_free(struct completion_log *log)
{
    if (!log)
        return;
    while (log->is_writing)
        uv_run(log->loop, UV_RUN_ONCE);
    buf_done(&log->path);
    buf_done(&log->waiting);
    free(log);
}
