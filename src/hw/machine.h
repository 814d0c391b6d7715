/* The hardware of this machine. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct machine {
    char name[256]; /* the short host name */
    uint32_t sockets, cores_per_socket, threads_per_core;
    uint64_t mem_mb;
    struct numbers gpus; /* N of each /dev/nvidiaN, ascending */
};

void machine_done(struct machine *machine);

/* Counts only the CPUs that this process is allowed. `devices` is the folder of device files. */
bool machine_detect(struct machine *machine, const char *devices, struct error *err);
/* A typical server with eight GPUs, for emulation. */
void machine_imagine(struct machine *machine);
