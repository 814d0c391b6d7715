#include "daemon/probe/starter_config.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/files.h"
#include "lib/gpu/machine.h"

#define HEADING                                                                                                        \
    "# Made from this machine's hardware each time the cluster starts. To change it, copy the folder and use\n"        \
    "# `berth up --conf FOLDER`.\n"

#define IMAGINED_TYPE "a100_80gb"
enum { IMAGINED_GPUS = 8, IMAGINED_LINKS = 12 };

static void format_slurm_conf(struct buf *out, const struct machine *machine, const char *gres)
{
    buf_puts(out, HEADING "ClusterName=berth\nSelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n"
                          "GresTypes=gpu\nDefCpuPerGPU=auto\nMaxArraySize=100001\nReturnToService=2\n");
    buf_printf(out, "NodeName=%s Sockets=%u CoresPerSocket=%u ThreadsPerCore=%u RealMemory=%" PRIu64 " Gres=%s\n",
               machine->name, machine->sockets, machine->cores_per_socket, machine->threads_per_core, machine->mem_mb,
               gres);
    buf_puts(out, "PartitionName=main Nodes=ALL Default=YES MaxTime=UNLIMITED\n");
}

/* Half are on each socket, with a switch between them all. */
static void format_imagined_gpus(struct buf *out, const struct machine *machine)
{
    for (uint32_t gpu = 0; gpu < IMAGINED_GPUS; gpu++) {
        uint32_t first = gpu * machine->sockets / IMAGINED_GPUS * machine->cores_per_socket;
        buf_printf(out, "Name=gpu Type=" IMAGINED_TYPE " File=/dev/nvidia%u Cores=%u-%u", gpu, first,
                   first + machine->cores_per_socket - 1);
        for (uint32_t other = 0; other < IMAGINED_GPUS; other++)
            buf_printf(out, "%s%d", other ? "," : " Links=", other == gpu ? -1 : IMAGINED_LINKS);
        buf_puts(out, "\n");
    }
}

static bool write_file(const char *dir, const char *name, const char *text)
{
    SCOPED(arena, arena);
    const char *path = path_join(&arena, dir, name);
    bool ok = file_replace(path, text, 0644);
    if (!ok)
        fprintf(stderr, "berth: error: cannot write %s: %s\n", path, strerror(errno));
    return ok;
}

int probe_write_config(const char *dir, bool emulate)
{
    SCOPED(arena, arena);
    SCOPED(buf, slurm_conf);
    SCOPED(buf, gres_conf);
    struct machine machine = {
        .name = "gpu1",
        .sockets = 2,
        .cores_per_socket = 32,
        .threads_per_core = 2,
        .mem_mb = 1 << 20,
    };
    struct error err;
    if (!emulate && !machine_detect(&machine, &arena, &err)) {
        fprintf(stderr, "berth: error: %s\n", err.text);
        return 1;
    }
    format_slurm_conf(&slurm_conf, &machine,
                      emulate ? arena_printf(&arena, "gpu:" IMAGINED_TYPE ":%d", IMAGINED_GPUS) : "gpu:auto");
    buf_puts(&gres_conf, HEADING);
    if (emulate)
        format_imagined_gpus(&gres_conf, &machine);
    if (!write_file(dir, "slurm.conf", slurm_conf.data) || !write_file(dir, "gres.conf", gres_conf.data))
        return 1;
    if (!write_file(dir, "cgroup.conf",
                    HEADING
                    "ConstrainDevices=yes\nConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n"))
        return 1;
    return 0;
}
