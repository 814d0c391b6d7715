/* berth-controller STATE SLURM_CONF [--emulate], which `berth up` starts. One that has lost the lead runs itself again
 * with --deposed, followed by the descriptor of its broker if it has one. */
#include <limits.h>
#include <stdio.h>

#include "daemon/controller/server/server.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/daemon.h"
#include "lib/statedir/paths.h"

static bool read_arguments(int argc, char **argv, struct server_options *options)
{
    if (argc < 3)
        return false;
    *options = (struct server_options){.state = argv[1], .conf = argv[2], .broker = -1};
    if (argc == 3)
        return true;
    options->emulate = streq(argv[3], "--emulate");
    options->was_deposed = streq(argv[3], "--deposed");
    if (argc == 4)
        return options->emulate || options->was_deposed;
    uint32_t broker;
    if (argc != 5 || !options->was_deposed || !parse_u32(argv[4], &broker) || broker > INT_MAX)
        return false;
    options->broker = (int)broker;
    return true;
}

int main(int argc, char **argv)
{
    SCOPED(arena, arena);
    struct server_options options;
    if (!read_arguments(argc, argv, &options)) {
        fputs("usage: berth-controller STATE SLURM_CONF [--emulate]\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    options.origin = machine_origin(&arena, options.state);
    setenv("UV_THREADPOOL_SIZE", "1", true); /* for commits */

    struct error err;
    struct server *server = NULL;
    if (daemon_begin(state_controller_pid_file(&arena, options.state), state_controller_log(&arena, options.state),
                     &err))
        server = server_start(&options, &err);
    if (!server) {
        log_line("stopping: %s", err.text);
        return daemon_fail(&err);
    }
    daemon_ready();
    log_line("controller %s started with %s", BERTH_VERSION, options.conf);
    return server_run(server) ? 0 : 1;
}
