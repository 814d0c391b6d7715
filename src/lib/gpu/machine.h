/* The CPUs and memory of this machine. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"
#include "lib/model/hardware.pb-c.h"

struct machine {
    char name[256]; /* the short host name */
    uint32_t sockets, cores_per_socket, threads_per_core;
    uint64_t mem_mb;
    FoundThread **threads;
    size_t thread_count;
};

/* Counts only the CPUs that this process is allowed. */
bool machine_detect(struct machine *machine, struct arena *arena, struct error *err);
