#include "daemon/controller/core/notices.h"

#include "lib/base/log.h"

enum { MAX_NOTICE_BYTES = 16384 };

struct notices {
    struct buf lines;
};

struct notices *notices_new(void)
{
    return xcalloc(1, sizeof(struct notices));
}

void notices_free(struct notices *notices)
{
    buf_done(&notices->lines);
    free(notices);
}

void notice_add(struct controller *controller, const char *format, ...)
{
    struct buf *lines = &controller->notices->lines;
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    log_line("%s", buf_text(&text));
    if (lines->size >= MAX_NOTICE_BYTES)
        return;
    buf_puts_printable(lines, buf_text(&text));
    buf_puts(lines, "\n");
    if (lines->size >= MAX_NOTICE_BYTES)
        buf_puts(lines, "controller.log has the rest\n");
}

void notices_take(struct controller *controller, struct buf *out)
{
    buf_puts(out, buf_text(&controller->notices->lines));
    buf_done(&controller->notices->lines);
}
