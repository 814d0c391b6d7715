#include "lib/gpu/emulated_loads.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/procfs.h"
#include "lib/base/sysfs.h"

/* A file is named after its process, and has these numbers with a space after each. */
enum { START_TICKS, JOB, STEP, PERCENT, MEMORY, HUNG, FIELDS };

static const char *loads_dir(struct arena *arena, const char *node_dir, const char *uuid)
{
    return arena_printf(arena, "%s/%s/loads", node_dir, uuid);
}

void emulated_loads_done(struct emulated_loads *loads)
{
    VEC_FREE(loads);
}

static bool parse_fields(const char *at, uint64_t *fields)
{
    for (size_t i = 0; i < FIELDS; i++, scan_byte(&at, ' '))
        if (!scan_number(&at, UINT64_MAX, &fields[i]))
            return false;
    return true;
}

void emulated_loads_read(const char *node_dir, const char *uuid, struct emulated_loads *loads)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const char *dir = loads_dir(&arena, node_dir, uuid);
    dir_list(&arena, dir, &names);
    VEC_EACH (name, &names) {
        uint64_t fields[FIELDS];
        uint32_t pid;
        if (!parse_u32(*name, &pid) || !parse_fields(sysfs_text(&arena, dir, *name), fields))
            continue;
        if (!process_is_running((pid_t)pid, fields[START_TICKS])) {
            unlink(path_join(&arena, dir, *name));
            continue;
        }
        VEC_PUSH(loads, (struct emulated_load){
                            .pid = pid,
                            .job_id = (uint32_t)fields[JOB],
                            .step_id = (uint32_t)fields[STEP],
                            .percent = (uint32_t)fields[PERCENT],
                            .mem_mb = fields[MEMORY],
                            .is_hung = fields[HUNG] != 0,
                        });
    }
}

bool emulated_load_write(const char *node_dir, const char *uuid, const struct emulated_load *load, struct error *err)
{
    SCOPED(arena, arena);
    const char *dir = loads_dir(&arena, node_dir, uuid);
    const char *text =
        arena_printf(&arena, "%" PRIu64 " %u %u %u %" PRIu64 " %d\n", process_start_ticks((pid_t)load->pid),
                     load->job_id, load->step_id, load->percent, load->mem_mb, load->is_hung);
    if (!dir_make(dir, 0755) || !file_replace(arena_printf(&arena, "%s/%u", dir, load->pid), text, 0600))
        return FAIL(err, "cannot write in %s: %s", dir, strerror(errno));
    return true;
}
