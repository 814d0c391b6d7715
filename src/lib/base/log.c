#include "lib/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"

static char log_path[PATH_MAX]; /* "" unless it is followed */

void log_follow(const char *path)
{
    struct stat current;
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR2, SIG_IGN);
    if (fstat(STDERR_FILENO, &current) == 0 && S_ISREG(current.st_mode) && strlen(path) < sizeof(log_path))
        memcpy(log_path, path, strlen(path) + 1);
}

static int open_by_path(void)
{
    return open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
}

static int (*opener)(void) = open_by_path;

void log_open_with(int (*open_log)(void))
{
    opener = open_log;
}

void log_reopen(void)
{
    struct stat current, named;
    if (!*log_path || fstat(STDERR_FILENO, &current) != 0)
        return;
    bool exists = lstat(log_path, &named) == 0;
    if (exists && named.st_dev == current.st_dev && named.st_ino == current.st_ino)
        return;
    int fd = opener();
    /* Root has made the new file, and this daemon has given up root. The directory is its own. */
    if (fd < 0 && errno == EACCES && exists && named.st_size == 0 && unlink(log_path) == 0)
        fd = opener();
    if (fd < 0)
        return;
    dup2(fd, STDERR_FILENO);
    close(fd);
}

static void on_signal(UNUSED int number)
{
    int saved = errno;
    log_reopen();
    errno = saved;
}

void log_reopen_on_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
}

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
    log_reopen();
    fd_write_all(STDERR_FILENO, line.data, line.size);
}

void log_refusal(const char *format, ...)
{
    enum { MAX_EACH_SECOND = 20 };
    static int64_t second;
    static size_t count;
    SCOPED(buf, text);
    int64_t now = clock_steady_ms() / 1000;
    if (now != second && count > MAX_EACH_SECOND)
        log_line("%zu more refusals were not logged", count - MAX_EACH_SECOND);
    count = now == second ? count + 1 : 1;
    second = now;
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    if (count <= MAX_EACH_SECOND)
        log_line("%s", buf_text(&text));
}
