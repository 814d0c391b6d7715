/* berth-probe FOLDER [--emulate], which `berth up` runs when there is no config: writes a slurm.conf and a gres.conf
 * that describe this machine, or with --emulate a typical 8-GPU server. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/files.h"
#include "hw/machine.h"

#define HEADING                                                                                                        \
    "# Made from this machine's hardware each time the cluster starts. To change it, copy the folder and use\n# "      \
    "`berth up --conf FOLDER`.\n"

static void format_slurm_conf(struct buf *out, const struct machine *machine)
{
    uint32_t cpus = machine->sockets * machine->cores_per_socket * machine->threads_per_core;
    buf_puts(out, HEADING "ClusterName=berth\nSelectType=select/"
                          "cons_tres\nSelectTypeParameters=CR_Core_Memory\nGresTypes=gpu\nMaxArraySize=100001\n");
    buf_printf(out, "NodeName=%s Sockets=%u CoresPerSocket=%u ThreadsPerCore=%u RealMemory=%" PRIu64, machine->name,
               machine->sockets, machine->cores_per_socket, machine->threads_per_core, machine->mem_mb);
    if (machine->gpus.count) {
        /* Whole cores, so that one job on each GPU always fits. */
        uint32_t share = cpus / machine->threads_per_core / (uint32_t)machine->gpus.count * machine->threads_per_core;
        buf_printf(out, " Gres=gpu:%zu\nDefCpuPerGPU=%u", machine->gpus.count, share);
    }
    buf_puts(out, "\nPartitionName=main Nodes=ALL Default=YES MaxTime=UNLIMITED\n");
}

/* The emulated server has half its GPUs on each socket, and a switch between them all. */
static void format_wiring(struct buf *out, const struct machine *machine, uint32_t gpu)
{
    uint32_t first = gpu * machine->sockets / (uint32_t)machine->gpus.count * machine->cores_per_socket;
    buf_printf(out, " Cores=%u-%u", first, first + machine->cores_per_socket - 1);
    for (uint32_t other = 0; other < machine->gpus.count; other++)
        buf_printf(out, "%s%d", other ? "," : " Links=", other == gpu ? -1 : 12);
}

static void format_gres_conf(struct buf *out, const struct machine *machine, bool emulated)
{
    buf_puts(out, HEADING);
    VEC_EACH (number, &machine->gpus) {
        buf_printf(out, "Name=gpu File=/dev/nvidia%u", *number);
        if (emulated)
            format_wiring(out, machine, *number);
        buf_puts(out, "\n");
    }
}

static bool write_file(const char *folder, const char *name, const struct buf *text)
{
    SCOPED(arena, arena);
    const char *path = path_join(&arena, folder, name);
    bool ok = file_replace(path, text->data, 0644);
    if (!ok)
        fprintf(stderr, "berth: error: cannot write %s: %s\n", path, strerror(errno));
    return ok;
}

int main(int argc, char **argv)
{
    if (argc != 2 && !(argc == 3 && streq(argv[2], "--emulate"))) {
        fputs("usage: berth-probe FOLDER [--emulate]\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(machine, machine);
    SCOPED(buf, slurm_conf);
    SCOPED(buf, gres_conf);
    struct error err;
    if (argc == 3) {
        machine_imagine(&machine);
    } else if (!machine_detect(&machine, "/dev", &err)) {
        fprintf(stderr, "berth: error: %s\n", err.text);
        return 1;
    }
    format_slurm_conf(&slurm_conf, &machine);
    format_gres_conf(&gres_conf, &machine, argc == 3);
    return !write_file(argv[1], "slurm.conf", &slurm_conf) || !write_file(argv[1], "gres.conf", &gres_conf);
}
