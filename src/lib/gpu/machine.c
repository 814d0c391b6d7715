#include "lib/gpu/machine.h"

#include <errno.h>
#include <hwloc.h>
#include <unistd.h>

#include "lib/base/host.h"
#include "lib/base/text.h"

static uint32_t count_of(hwloc_topology_t topology, hwloc_obj_type_t type)
{
    int count = hwloc_get_nbobjs_by_type(topology, type);
    return count > 0 ? (uint32_t)count : 1;
}

/* slurm.conf can describe only a regular machine. One that is not, as with two kinds of core, becomes a flat one. */
static void count_cpus(hwloc_topology_t topology, struct machine *machine)
{
    uint32_t sockets = count_of(topology, HWLOC_OBJ_PACKAGE);
    uint32_t cores = count_of(topology, HWLOC_OBJ_CORE);
    uint32_t threads = count_of(topology, HWLOC_OBJ_PU);
    if (threads % cores || hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE) <= 0)
        cores = threads;
    if (cores % sockets)
        sockets = 1;
    machine->sockets = sockets;
    machine->cores_per_socket = cores / sockets;
    machine->threads_per_core = threads / cores;
}

static uint32_t place_in(hwloc_topology_t topology, hwloc_obj_type_t type, hwloc_obj_t thread, uint32_t otherwise)
{
    hwloc_obj_t ancestor = hwloc_get_ancestor_obj_by_type(topology, type, thread);
    return ancestor ? ancestor->logical_index : otherwise;
}

static void list_threads(hwloc_topology_t topology, struct arena *arena, struct machine *machine)
{
    machine->threads = ARENA_NEW(arena, FoundThread *, count_of(topology, HWLOC_OBJ_PU));
    machine->thread_count = 0;
    for (hwloc_obj_t pu = NULL; (pu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, pu));) {
        FoundThread *thread = machine->threads[machine->thread_count++] = ARENA_NEW(arena, FoundThread, 1);
        found_thread__init(thread);
        thread->os = pu->os_index;
        thread->core = place_in(topology, HWLOC_OBJ_CORE, pu, pu->logical_index);
        thread->socket = place_in(topology, HWLOC_OBJ_PACKAGE, pu, 0);
        thread->numa = (uint32_t)MAX(hwloc_bitmap_first(pu->nodeset), 0);
    }
}

bool machine_detect(struct machine *machine, struct arena *arena, struct error *err)
{
    hwloc_topology_t topology;
    setenv("HWLOC_PLUGINS_PATH", "", false); /* its plugins load graphics libraries, and are slow to start */
    if (hwloc_topology_init(&topology) != 0)
        return FAIL(err, "cannot read this machine's hardware: %s", strerror(errno));
    bool ok =
        hwloc_topology_load(topology) == 0 || FAIL(err, "cannot read this machine's hardware: %s", strerror(errno));
    if (ok) {
        count_cpus(topology, machine);
        list_threads(topology, arena, machine);
    }
    hwloc_topology_destroy(topology);

    const char *host = text_or(machine_host_name(arena), "localhost");
    snprintf(machine->name, sizeof(machine->name), "%.*s", (int)strcspn(host, "."), host);
    machine->mem_mb = machine_memory_mb();
    return ok;
}
