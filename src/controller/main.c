/* berth-controller STATE SLURM_CONF [--emulate], which `berth up` starts. */
#include <stdio.h>

#include "base/files.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "controller/server.h"
#include "net/daemon.h"

int main(int argc, char **argv)
{
    if (argc != 3 && !(argc == 4 && list_has("--emulate,--deposed", argv[3]))) {
        fputs("usage: berth-controller STATE SLURM_CONF [--emulate]\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    struct error err;
    bool was_deposed = argc == 4 && streq(argv[3], "--deposed");
    setenv("UV_THREADPOOL_SIZE", "2", true); /* one for commits and one for history */
    struct server *server = NULL;
    if (daemon_begin(path_join(&arena, argv[1], "controller.pid"), &err))
        server = server_start(&(struct server_options){argv[1], argv[2], argc == 4 && !was_deposed,
                                                       machine_origin(&arena, argv[1]), was_deposed},
                              &err);
    if (!server) {
        log_line("stopping: %s", err.text);
        return daemon_fail(&err);
    }
    daemon_ready();
    log_line("controller %s started with %s", BERTH_VERSION, argv[2]);
    return server_run(server) ? 0 : 1;
}
