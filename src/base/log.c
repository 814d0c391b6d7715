#include "base/log.h"

#include <unistd.h>

#include "base/dates.h"
#include "base/files.h"

void log_line(const char *format, ...)
{
    SCOPED(buf, text);
    SCOPED(buf, line);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);

    format_date_iso(&line, clock_wall_ms() / 1000);
    buf_puts(&line, " ");
    buf_puts_printable(&line, buf_text(&text));
    buf_puts(&line, "\n");
    fd_write_all(STDERR_FILENO, line.data, line.size);
}

void log_refusal(const char *format, ...)
{
    enum { MOST_EACH_SECOND = 20 };
    static int64_t second;
    static size_t count;
    SCOPED(buf, text);
    int64_t now = clock_steady_ms() / 1000;
    if (now != second && count > MOST_EACH_SECOND)
        log_line("%zu more refusals were not logged", count - MOST_EACH_SECOND);
    count = now == second ? count + 1 : 1;
    second = now;
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (count <= MOST_EACH_SECOND)
        log_line("%s", buf_text(&text));
}
