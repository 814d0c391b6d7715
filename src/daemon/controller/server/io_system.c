/* The machine round the controller. */
#include <unistd.h>

#include "daemon/controller/server/host.h"
#include "daemon/controller/server/nss.h"
#include "lib/base/dates.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/textfile.h"
#include "lib/conf/conf.h"
#include "lib/hooks/process.h"
#include "lib/hwfiles/wiring_file.h"
#include "lib/statedir/service_account.h"
#include "lib/wire/socket.h"

enum { LARGEST_SCRIPT = 16 << 20 };

static void on_errand_done(void *context, const Message *request, const Message *answer)
{
    struct server *server = context;
    const char *failure = answer->body_case == MESSAGE__BODY_FAILURE ? answer->failure->text : NULL;
    if (failure)
        log_line("%s", failure);
    if (request->errand->waiting && server->controller)
        controller_errand_done(server->controller, request->errand->waiting, failure);
}

static void io_run_errand(void *context, const Errand *errand)
{
    server_check_lead(context);
    helpers_run_errand(&((struct server *)context)->errands, errand, on_errand_done, context);
}

/* Where the store is shared, that is the relay's to do. */
static void io_publish_hooks(void *context, const ClientHooks *hooks)
{
    const struct server *server = context;
    if (!store_epoch(server->io.store))
        hooks_write(server->options.state, hooks);
}

static int64_t io_steady_us(UNUSED void *context)
{
    return clock_steady_us();
}

static int64_t io_now_ms(UNUSED void *context)
{
    return clock_wall_ms();
}

static struct cluster *io_load_config(void *context, struct problems *problems, const Network *network,
                                      const struct cluster *earlier)
{
    const struct server *server = context;
    log_reopen(); /* as `scontrol reconfigure` does in Slurm */
    return conf_load(
        &(struct conf_source){server->options.conf, server->options.emulate, wiring_file_read, NULL, network, earlier},
        problems);
}

static void io_read_load(UNUSED void *context, NodeInfo *info)
{
    info->load_case = NODE_INFO__LOAD_LOAD_HUNDREDTHS;
    machine_read_load(&info->load_hundredths, &info->free_mem_mb);
}

static bool io_read_text(UNUSED void *context, const char *path, struct buf *text)
{
    return textfile_read(path, LARGEST_SCRIPT, text);
}

void surroundings_fill_io(struct controller_io *io)
{
    io->account = geteuid();
    io->uid = uid_is_service(io->account) ? 0 : io->account;
    io->now_ms = io_now_ms;
    io->steady_us = io_steady_us;
    io->load_config = io_load_config;
    io->read_text = io_read_text;
    io->names = &nss_name_service;
    io->log_completions = completion_log_add;
    io->read_load = io_read_load;
    io->run_errand = io_run_errand;
    io->publish_hooks = io_publish_hooks;
}
