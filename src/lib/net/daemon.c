#include "lib/net/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/pidfile.h"
#include "lib/base/spawn.h"

bool daemon_begin(const char *pid_file, const char *log_file, struct error *err)
{
    umask(022);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    log_follow(log_file);
    log_reopen_on_signals();
    process_raise_file_limit();
    return pidfile_claim(pid_file, err);
}

void daemon_ready(void)
{
    SCOPED_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    fd_write_all(STDOUT_FILENO, "", 1);
    dup2(null, STDOUT_FILENO);
}

int daemon_fail(const struct error *err)
{
    dprintf(STDOUT_FILENO, "berth: error: %s\n", err->text);
    if (*err->hint)
        dprintf(STDOUT_FILENO, "berth: %s\n", err->hint);
    return 1;
}
