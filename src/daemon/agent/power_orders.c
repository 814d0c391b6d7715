#include "daemon/agent/power_orders.h"

#include <errno.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/statedir/paths.h"

enum { LARGEST_NOTE = 256 };

void power_order_obey(struct helpers *helpers, const char *node_dir, const SiteProgram *program)
{
    SCOPED(arena, arena);
    SCOPED(buf, last);
    const char *path = state_power_order_file(&arena, node_dir);
    if (file_read(path, LARGEST_NOTE, &last) && streq(buf_text(&last), program->once))
        return;
    /* A node whose disk has failed is just the one that needs its reboot. */
    if (!file_replace(path, program->once, 0644))
        log_line("cannot write %s: %s", path, strerror(errno));
    log_line("running %s", program->title);
    helpers_run_site_program(helpers, program, helper_log_failure, NULL);
}
