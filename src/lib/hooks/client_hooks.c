#include "lib/hooks/client_hooks.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/model/record.h"
#include "lib/statedir/paths.h"

void client_hooks_pack(struct buf *out, const ClientHooks *hooks)
{
    bool has_programs = *hooks->cli_filter || *hooks->srun_prolog || *hooks->srun_epilog;
    bool has_bcast_rules = *hooks->bcast_dir || *hooks->bcast_exclude || hooks->send_libs;
    bool has_governors = hooks->cpu_governors || hooks->cpu_governor;
    if (has_programs || has_governors || has_bcast_rules || hooks->test_exec || hooks->exclusive_allocation)
        record_pack(out, hooks);
}

void client_hooks_publish(const char *state, const ClientHooks *hooks)
{
    SCOPED(arena, arena);
    SCOPED(buf, packed);
    const char *path = state_client_hooks_file(&arena, state);
    client_hooks_pack(&packed, hooks);
    if (!packed.size)
        unlink(path);
    else if (!file_replace_bytes(path, packed.data, packed.size, 0644))
        log_line("cannot write %s: %s", path, strerror(errno));
}
