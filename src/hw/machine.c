#include "hw/machine.h"

#include <errno.h>
#include <hwloc.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

void machine_done(struct machine *machine)
{
    numbers_done(&machine->gpus);
}

static uint32_t count_of(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    int count = hwloc_get_nbobjs_by_type(topology, type);
    return count > 0 ? (uint32_t)count : 1;
}

/* slurm.conf can describe only a regular machine. One that is not, as with two kinds of core, becomes a flat one. */
static void count_cpus(hwloc_topology_t topology, struct machine *machine)
{
    uint32_t sockets = count_of(topology, HWLOC_OBJ_PACKAGE), cores = count_of(topology, HWLOC_OBJ_CORE),
             threads = count_of(topology, HWLOC_OBJ_PU);
    if (threads % cores || hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE) <= 0)
        cores = threads;
    if (cores % sockets)
        sockets = 1;
    machine->sockets = sockets;
    machine->cores_per_socket = cores / sockets;
    machine->threads_per_core = threads / cores;
}

static void find_gpus(const char *devices, struct numbers *gpus)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    uint32_t number;
    folder_list(&arena, devices, &names);
    VEC_EACH (name, &names)
        if (parse_u32(text_or(text_after(*name, "nvidia"), ""), &number))
            VEC_PUSH(gpus, number);
    VEC_SORT(gpus, compare_u32);
}

bool machine_detect(struct machine *machine, const char *devices, struct error *err)
{
    hwloc_topology_t topology;
    setenv("HWLOC_PLUGINS_PATH", "", false); /* its plugins load graphics libraries, and are slow to start */
    if (hwloc_topology_init(&topology) != 0)
        return FAIL(err, "cannot read this machine's hardware: %s", strerror(errno));
    bool ok =
        hwloc_topology_load(topology) == 0 || FAIL(err, "cannot read this machine's hardware: %s", strerror(errno));
    if (ok)
        count_cpus(topology, machine);
    hwloc_topology_destroy(topology);

    char host[sizeof(machine->name)] = "";
    gethostname(host, sizeof(host) - 1);
    host[strcspn(host, ".")] = '\0';
    snprintf(machine->name, sizeof(machine->name), "%s", text_or(host, "localhost"));
    machine->mem_mb = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) >> 20;
    find_gpus(devices, &machine->gpus);
    return ok;
}

void machine_imagine(struct machine *machine)
{
    enum { GPUS = 8 };
    *machine = (struct machine){
        .name = "gpu1", .sockets = 2, .cores_per_socket = 32, .threads_per_core = 2, .mem_mb = 1 << 20};
    for (uint32_t i = 0; i < GPUS; i++)
        VEC_PUSH(&machine->gpus, i);
}
