#include "lib/hwfiles/hwloc_xml.h"

#include "lib/hwfiles/hwloc_tree.h"
#include "lib/model/cluster.h"
#include "lib/model/record.h"

/* MB/s in one direction for one link. */
enum { NVLINK_SPEED = 25000, FIRST_NVLINK_SPEED = 20000, XGMI_SPEED = 50000 };

struct xml_machine {
    struct hwloc_tree tree;
    Hardware *hardware;
    VEC(const struct object *) cards, nics; /* PCI devices */
    VEC(const struct object *) numa_nodes;
};

static void xml_machine_done(struct xml_machine *machine)
{
    hwloc_tree_done(&machine->tree);
    VEC_FREE(&machine->cards);
    VEC_FREE(&machine->nics);
    VEC_FREE(&machine->numa_nodes);
}

static const struct object *ancestor(const struct object *object, const char *types)
{
    while (object && !list_has(types, object->type))
        object = object->parent;
    return object;
}

static void add_threads(struct xml_machine *machine)
{
    const struct object *last_core = NULL, *last_socket = NULL;
    uint32_t cores = 0, sockets = 0;
    VEC_EACH (entry, &machine->tree.objects) {
        if (!streq((*entry)->type, "PU") || machine->hardware->n_threads > NODE_MAX_CPUS)
            continue;
        const struct object *core = ancestor(*entry, "Core");
        const struct object *socket = ancestor(*entry, "Package,Socket");
        FoundThread *thread = record_new(&found_thread__descriptor);
        if (!cores || socket != last_socket)
            sockets++;
        if (!core || core != last_core)
            cores++;
        thread->os = (*entry)->os_index;
        thread->core = cores - 1;
        thread->socket = sockets - 1;
        RECORD_APPEND(machine->hardware, threads, thread);
        last_core = core;
        last_socket = socket;
    }
}

/* Backwards, so that of the nodes that share some CPUs the first counts; the others are special memory. */
static void add_numa_nodes(struct xml_machine *machine)
{
    for (size_t i = MIN(machine->numa_nodes.count, NODE_MAX_CPUS); i--;) {
        SCOPED(numbers, cpus);
        hwloc_cpuset_read(machine->numa_nodes.items[i]->cpuset, &cpus);
        for (size_t j = 0; cpus.count && j < machine->hardware->n_threads; j++) {
            FoundThread *thread = machine->hardware->threads[j];
            if (bsearch(&thread->os, cpus.items, cpus.count, sizeof(uint32_t), compare_u32))
                thread->numa = machine->numa_nodes.items[i]->os_index;
        }
    }
}

static bool is_gpu_interface(const struct object *object)
{
    const char *const prefixes[] = {"nvml", "cuda", "rsmi", "ze"};
    uint32_t number;
    for (size_t i = 0; i < COUNT(prefixes) && streq(object->type, "OSDev"); i++)
        if (parse_u32(text_or(text_after(object->name, prefixes[i]), ""), &number))
            return true;
    return false;
}

/* By PCI class and vendor, for a file made without the vendor's library. A server's own display chip is not one. */
static bool is_gpu_card(const struct object *object)
{
    const char *const kinds[] = {"0300 [10de", "0302 [10de", "0380 [1002", "1200 [1002"};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_after(object->pci_type, kinds[i]))
            return true;
    return false;
}

static int card_index(const struct xml_machine *machine, const struct object *object)
{
    VEC_EACH (card, &machine->cards)
        if (*card == object || *card == object->parent)
            return (int)(card - machine->cards.items);
    return -1;
}

static int by_bus_id(const void *a, const void *b)
{
    const struct object *x = *(const struct object *const *)a;
    const struct object *y = *(const struct object *const *)b;
    int order = strcasecmp(x->bus_id, y->bus_id);
    return order ? order : text_compare_natural(x->name, y->name);
}

static void sort_objects(struct xml_machine *machine)
{
    VEC_EACH (entry, &machine->tree.objects) {
        const struct object *object = *entry;
        const struct object *device = ancestor(object, "PCIDev");
        if ((is_gpu_card(object) || is_gpu_interface(object)) && machine->cards.count <= NODE_MAX_GPUS &&
            card_index(machine, device ? device : object) < 0)
            VEC_PUSH(&machine->cards, device ? device : object);
        else if (text_after(object->pci_type, "02") || text_after(object->pci_type, "0c06"))
            VEC_PUSH(&machine->nics, object);
        else if (streq(object->type, "NUMANode"))
            VEC_PUSH(&machine->numa_nodes, object);
    }
    VEC_SORT(&machine->cards, by_bus_id);
}

static const struct object *home_of(const struct object *device)
{
    while (device->parent && !*device->cpuset)
        device = device->parent;
    return device;
}

static Path path_between(const struct object *a, const struct object *b)
{
    enum { BRIDGES_IN_A_SWITCH = 2 };
    unsigned up = 1;
    for (const struct object *over_a = a->parent; over_a && !*over_a->cpuset; over_a = over_a->parent, up++) {
        unsigned down = 1;
        for (const struct object *over_b = b->parent; over_b && !*over_b->cpuset; over_b = over_b->parent, down++) {
            if (over_a != over_b)
                continue;
            if (text_after(over_a->bridge_type, "0-")) /* a host bridge */
                return PATH__BRIDGE;
            return MAX(up, down) <= BRIDGES_IN_A_SWITCH ? PATH__SWITCH : PATH__SWITCHES;
        }
    }
    return home_of(a) == home_of(b) ? PATH__NUMA_NODE : PATH__SYSTEM;
}

static void describe_card(const struct xml_machine *machine, size_t index)
{
    const struct object *card = machine->cards.items[index];
    FoundGpu *gpu = machine->hardware->gpus[index];
    SCOPED(numbers, cpus);
    gpu->line = card->line;
    if (strstr(card->pci_type, "[1002:") || text_after(card->name, "rsmi"))
        gpu->vendor = FOUND_GPU__VENDOR__AMD;
    else if (strstr(card->pci_type, " [8086:") == card->pci_type + 4)
        gpu->vendor = FOUND_GPU__VENDOR__INTEL;
    else
        gpu->vendor = FOUND_GPU__VENDOR__NVIDIA;
    hwloc_cpuset_read(home_of(card)->cpuset, &cpus);
    VEC_EACH (cpu, &cpus)
        RECORD_APPEND(gpu, near_cpus, *cpu);
    for (size_t other = 0; other < machine->cards.count; other++)
        gpu->paths[other] = other == index ? PATH__UNKNOWN : path_between(card, machine->cards.items[other]);
    VEC_EACH (nic, &machine->nics)
        gpu->nic_path = MAX(gpu->nic_path, path_between(card, *nic));
    VEC_EACH (entry, &machine->tree.objects) {
        const struct object *object = *entry;
        if (object != card && object->parent != card)
            continue;
        gpu->mem_mb = MAX(gpu->mem_mb, object->mem_kb / 1024);
        if (*object->model && (!*gpu->model || is_gpu_interface(object)))
            record_set_text(&gpu->model, object->model);
    }
}

/* What each row of a matrix stands for: a GPU's index, or one of these. */
enum { OTHER = -1, NVSWITCH = -2 };

static int *find_rows(const struct xml_machine *machine, struct arena *arena, const struct matrix *matrix)
{
    int *rows = ARENA_NEW(arena, int, matrix->ids.count);
    for (size_t i = 0; i < matrix->ids.count; i++) {
        rows[i] = OTHER;
        VEC_EACH (object, &machine->tree.objects)
            if ((*object)->id == matrix->ids.items[i])
                rows[i] = streq((*object)->subtype, "NVSwitch") ? NVSWITCH : card_index(machine, *object);
    }
    return rows;
}

static uint32_t links_for(const struct matrix *matrix, uint64_t speed)
{
    uint32_t unit;
    if (streq(matrix->name, "XGMIBandwidth"))
        unit = XGMI_SPEED;
    else if (speed % FIRST_NVLINK_SPEED || speed % NVLINK_SPEED == 0)
        unit = NVLINK_SPEED;
    else
        unit = FIRST_NVLINK_SPEED;
    return speed ? (uint32_t)MAX(1, speed / unit) : 0;
}

/* Two GPUs that meet at switches have as many links as the one with fewer. */
static void read_matrix(const struct xml_machine *machine, const struct matrix *matrix, const int *rows)
{
    size_t size = matrix->ids.count;
    uint64_t switched[NODE_MAX_GPUS] = {0};
    for (size_t cell = 0; cell < size * size; cell++)
        if (rows[cell / size] >= 0 && rows[cell % size] == NVSWITCH)
            switched[rows[cell / size]] += matrix->values.items[cell];
    for (size_t cell = 0; cell < size * size; cell++) {
        int a = rows[cell / size];
        int b = rows[cell % size];
        uint32_t value = MIN(matrix->values.items[cell], matrix->values.items[cell % size * size + cell / size]);
        if (a < 0 || b < 0 || a == b)
            continue;
        FoundGpu *gpu = machine->hardware->gpus[a];
        if (!streq(matrix->name, "XGMIHops")) {
            gpu->links[b] =
                gpu->paths[b] >= PATH__MANY_HOPS ? 0 : links_for(matrix, value + MIN(switched[a], switched[b]));
        } else if (value > 1) {
            gpu->links[b] = 0;
            gpu->paths[b] = value == 2 ? PATH__TWO_HOPS : PATH__MANY_HOPS;
        }
    }
}

static bool read_links(struct wiring_reader *reader, const struct xml_machine *machine)
{
    enum { MAX_ROWS = 512 };
    VEC_EACH (matrix, &machine->tree.matrices) {
        if (!list_has("NVLinkBandwidth,XGMIBandwidth,XGMIHops,XeLinkBandwidth", matrix->name))
            continue;
        if (matrix->ids.count > MAX_ROWS || matrix->values.count != matrix->ids.count * matrix->ids.count)
            return FAIL(reader->err, "the matrix %s has %zu values for %zu objects", matrix->name, matrix->values.count,
                        matrix->ids.count);
        read_matrix(machine, matrix, find_rows(machine, &reader->arena, matrix));
        machine->hardware->links_known = true;
    }
    return true;
}

bool hwloc_xml_read(struct wiring_reader *reader)
{
    SCOPED(xml_machine, machine);
    machine.hardware = reader->hardware;
    if (!hwloc_tree_read(reader, &machine.tree))
        return false;
    sort_objects(&machine);
    add_threads(&machine);
    add_numa_nodes(&machine);
    if (!machine.hardware->n_threads)
        return FAIL(reader->err, "the XML describes no CPUs");
    machine.hardware->gpus_unknown = !machine.cards.count && !strstr(reader->text, "\"PCIDev\"");
    if (!wiring_add_gpus(reader, machine.cards.count, FOUND_GPU__VENDOR__NVIDIA))
        return false;
    for (size_t i = 0; i < machine.cards.count; i++)
        describe_card(&machine, i);
    return read_links(reader, &machine);
}
