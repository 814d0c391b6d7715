/* emulated_loads: the work that processes have put on an emulated GPU.
 *
 * A load is a file in its GPU's directory, which a supervisor writes and the probe reads. It counts only while its
 * process lives, so nobody has to take it away. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

/* What an emulated GPU draws with no load. */
enum { EMULATED_IDLE_MW = 60000 };

struct emulated_load {
    uint32_t pid, job_id, step_id;
    uint32_t percent;
    uint64_t mem_mb;
    bool is_hung;
};

struct emulated_loads {
    struct emulated_load *items;
    size_t count, capacity;
};

void emulated_loads_done(struct emulated_loads *loads);
/* Appends those whose processes live, and removes the files of the others. */
void emulated_loads_read(const char *node_dir, const char *uuid, struct emulated_loads *loads);
/* It replaces any earlier load of that process. */
bool emulated_load_write(const char *node_dir, const char *uuid, const struct emulated_load *load, struct error *err);
