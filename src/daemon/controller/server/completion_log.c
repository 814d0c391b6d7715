/* Appending to JobCompLoc. A helper process does it, since the file may be on a file system that hangs. */
#include "daemon/controller/server/host.h"
#include "lib/base/log.h"

enum { WRITE_TIMEOUT_S = 10, MAX_WAITING_BYTES = 16 << 20 };

static void send_waiting(struct completion_log *log);

static void on_written(void *log, UNUSED const Message *request, const Message *answer)
{
    if (answer->body_case == MESSAGE__BODY_FAILURE)
        log_refusal("%s", answer->failure->text);
    ((struct completion_log *)log)->is_writing = false;
    send_waiting(log);
}

static void send_waiting(struct completion_log *log)
{
    if (log->is_writing || !log->waiting.size)
        return;
    Errand errand = ERRAND__INIT;
    errand.title = "writing to JobCompLoc";
    errand.path = log->path.data;
    errand.appends = log->waiting.data;
    errand.timeout_s = WRITE_TIMEOUT_S;
    log->is_writing = true;
    helpers_run_errand(&log->writer, &errand, on_written, log);
    buf_done(&log->waiting);
}

void completion_log_add(void *server, const char *path, struct buf *lines)
{
    struct completion_log *log = &((struct server *)server)->completion_log;
    buf_resize(&log->path, 0);
    buf_puts(&log->path, path);
    if (log->waiting.size < MAX_WAITING_BYTES)
        buf_add(&log->waiting, lines->data, lines->size);
    else
        log_refusal("%s takes nothing, so lines are left out of it; sacct has those jobs", path);
    buf_done(lines);
    send_waiting(log);
}

void completion_log_done(struct completion_log *log)
{
    while (log->is_writing)
        uv_run(log->writer.loop, UV_RUN_ONCE);
    helpers_done(&log->writer);
    buf_done(&log->path);
    buf_done(&log->waiting);
}
