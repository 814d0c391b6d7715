/* hwloc's XML says which thread each number stands for. nvidia-smi's list is believed only if one of the usual ways of
 * numbering turns it into whole sockets or an even part of one. */
#include "lib/conf/numbering.h"

#include <inttypes.h>

#include "lib/base/ranges.h"
#include "lib/conf/conf.h"
#include "lib/conf/hardware.h"

enum { MAX_NUMA_PER_SOCKET = 8, MAX_THREADS_PER_CORE = 8 };

enum order {
    SOCKET_BY_SOCKET, /* every core's first thread, then every core's second */
    INTERLEAVED,      /* the same, but the sockets take turns */
    CORE_BY_CORE,     /* as on POWER and in many virtual machines */
    ORDERS,
};

struct scheme {
    enum order order;
    uint32_t sockets, size, threads; /* `size` is the cores in a socket; the config may hide some threads */
};

/* What a list means under one scheme. */
struct reading {
    uint64_t cores[CPU_WORDS];
    uint32_t parts; /* of a socket, of which it is one; 1 for whole sockets; 0 if it makes no sense */
    bool lacks_threads;
};

static uint32_t os_number(struct scheme scheme, uint32_t core, uint32_t thread)
{
    if (scheme.order == CORE_BY_CORE)
        return core * scheme.threads + thread;
    uint32_t place = scheme.order == INTERLEAVED ? core % scheme.size * scheme.sockets + core / scheme.size : core;
    return thread * scheme.sockets * scheme.size + place;
}

static struct scheme scheme_for(const struct node *node, enum order order, uint32_t largest)
{
    uint32_t cores = node->sockets * node->cores_per_socket;
    uint32_t sockets = node_has_sockets(node) ? node->sockets : 1;
    struct scheme scheme = {
        .order = order,
        .sockets = sockets,
        .size = cores / sockets,
        .threads = node->threads_per_core,
    };
    while (largest >= cores * scheme.threads && scheme.threads < MAX_THREADS_PER_CORE)
        scheme.threads *= 2;
    return scheme;
}

static uint32_t parts_of(struct scheme scheme, const uint64_t *cores)
{
    uint32_t count = bits_count(cores, CPU_WORDS);
    uint32_t first = UINT32_MAX;
    uint32_t end = 0;
    bool whole = count;
    for (uint32_t core = 0; core < scheme.sockets * scheme.size; core++) {
        whole &= bits_has(cores, core) == bits_has(cores, core / scheme.size * scheme.size);
        if (bits_has(cores, core))
            first = MIN(first, core);
        if (bits_has(cores, core))
            end = core + 1;
    }
    if (whole || count < 2 || end - first != count || first / scheme.size != (end - 1) / scheme.size)
        return whole;
    /* Parts of a socket may differ by a core. */
    for (uint32_t parts = 2; parts <= MAX_NUMA_PER_SOCKET; parts++) {
        uint32_t size = scheme.size / parts;
        uint32_t offset = first % scheme.size;
        if (size && count >= size && count <= divide_up(scheme.size, parts) && offset % size <= scheme.size % parts)
            return parts;
    }
    return 0;
}

static struct reading read_list(struct scheme scheme, const uint32_t *cpus, size_t count)
{
    struct reading reading = {0};
    size_t explained = 0;
    for (uint32_t core = 0; count && core < scheme.sockets * scheme.size; core++) {
        for (uint32_t thread = 0; thread < scheme.threads; thread++) {
            uint32_t os = os_number(scheme, core, thread);
            bool listed = bsearch(&os, cpus, count, sizeof(os), compare_u32);
            if (!thread && !listed)
                break;
            bits_add(reading.cores, core);
            explained += listed;
            reading.lacks_threads |= !listed;
        }
    }
    reading.parts = explained == count ? parts_of(scheme, reading.cores) : 0;
    /* Less than a socket is believed only of the plainest list, since any short list looks like one otherwise. */
    if ((reading.parts > 1 && (reading.lacks_threads || scheme.order != SOCKET_BY_SOCKET)) ||
        (reading.lacks_threads && scheme.order == CORE_BY_CORE))
        reading.parts = 0;
    return reading;
}

bool numbering_read(const struct node *node, const struct numbers *cpus, uint64_t *cores)
{
    for (enum order order = 0; cpus->count && order < ORDERS; order++) {
        struct reading reading = read_list(scheme_for(node, order, 0), cpus->items, cpus->count);
        memcpy(cores, reading.cores, sizeof(reading.cores));
        if (reading.parts)
            return true;
    }
    /* As Slurm itself numbers threads, perhaps with one of each core. */
    struct scheme scheme = scheme_for(node, CORE_BY_CORE, 0);
    memset(cores, 0, CPU_WORDS * sizeof(*cores));
    VEC_EACH (cpu, cpus) {
        if (*cpu / scheme.threads >= scheme.sockets * scheme.size)
            return false;
        bits_add(cores, *cpu / scheme.threads);
    }
    return scheme.threads > 1 && parts_of(scheme, cores);
}

struct task {
    const struct node *node;
    const Hardware *hardware;
    struct wiring *wiring;
    struct found_cores *cores;
    struct problems *problems;
    uint64_t doubted, patched; /* GPUs whose list is not believed, or believed though it lacks threads */
};

static void number_threads(const struct task *task, struct scheme scheme)
{
    uint32_t threads = task->node->threads_per_core;
    for (uint32_t core = 0; core < scheme.sockets * scheme.size; core++)
        for (uint32_t thread = 0; thread < threads; thread++)
            task->wiring->os_cpu[core * threads + thread] = (uint16_t)os_number(scheme, core, thread);
    task->wiring->numbered = true;
}

static void number_numa_nodes(const struct task *task, uint32_t count)
{
    uint32_t cores = task->node->sockets * task->node->cores_per_socket;
    for (uint32_t core = 0; core < cores; core++)
        task->wiring->numa[core] = (uint16_t)(core * count / cores);
    task->wiring->has_numa = true;
}

/* Inside a job, a list holds only the job's CPUs, and some are blank. Then only whole sockets are believed. */
static struct reading read_gpu(const struct task *task, struct scheme scheme, const FoundGpu *gpu)
{
    struct reading reading = read_list(scheme, gpu->near_cpus, gpu->n_near_cpus);
    if (reading.parts <= 1)
        return reading;
    uint32_t middle = gpu->near_cpus[0] + bits_count(reading.cores, CPU_WORDS) / 2;
    bool believed = !gpu->home_case || gpu->numa == middle * reading.parts / scheme.size;
    for (size_t i = 0; i < task->hardware->n_gpus; i++)
        believed &= task->hardware->gpus[i]->n_near_cpus > 0;
    if (!believed)
        reading.parts = 0;
    return reading;
}

static void apply_lists(struct task *task)
{
    const Hardware *hardware = task->hardware;
    uint32_t largest = 0;
    uint32_t most_sense = 0;
    uint32_t parts = 1;
    for (size_t i = 0; i < hardware->n_gpus; i++)
        for (size_t j = 0; j < hardware->gpus[i]->n_near_cpus; j++)
            largest = MAX(largest, hardware->gpus[i]->near_cpus[j]);
    struct scheme best = scheme_for(task->node, SOCKET_BY_SOCKET, largest);
    for (enum order order = 0; order < ORDERS; order++) {
        struct scheme scheme = scheme_for(task->node, order, largest);
        uint32_t sense = 0;
        for (size_t i = 0; i < hardware->n_gpus; i++) {
            struct reading reading = read_gpu(task, scheme, hardware->gpus[i]);
            if (reading.parts)
                sense += NODE_MAX_GPUS + !reading.lacks_threads;
        }
        if (sense > most_sense)
            best = scheme;
        most_sense = MAX(most_sense, sense);
    }
    for (size_t i = 0; i < hardware->n_gpus; i++) {
        struct reading reading = read_gpu(task, best, hardware->gpus[i]);
        if (reading.parts)
            memcpy(task->cores->near[i], reading.cores, sizeof(reading.cores));
        if (!reading.parts && hardware->gpus[i]->n_near_cpus)
            task->doubted |= BIT(i);
        if (reading.parts && reading.lacks_threads)
            task->patched |= BIT(i);
        parts = MAX(parts, reading.parts);
    }
    if (most_sense)
        number_threads(task, best);
    if (parts > 1)
        number_numa_nodes(task, best.sockets * parts);
}

/* rocm-smi gives only NUMA nodes. They divide the cores evenly if the last one that it names ends the last socket. */
static void apply_numa_nodes(struct task *task)
{
    const struct node *node = task->node;
    uint32_t cores = node->sockets * node->cores_per_socket;
    uint32_t sockets = node_has_sockets(node) ? node->sockets : 1;
    uint64_t count = sockets;
    for (size_t i = 0; i < task->hardware->n_gpus; i++)
        count = MAX(count, (uint64_t)task->hardware->gpus[i]->numa + 1);
    bool even = count % sockets == 0 && cores % count == 0 && count / sockets <= MAX_NUMA_PER_SOCKET;
    if (even)
        number_numa_nodes(task, (uint32_t)count);
    for (size_t i = 0; i < task->hardware->n_gpus; i++) {
        const FoundGpu *gpu = task->hardware->gpus[i];
        if (gpu->home_case && !even)
            task->doubted |= BIT(i);
        for (uint32_t core = 0; gpu->home_case && even && core < cores; core++)
            if (task->wiring->numa[core] == gpu->numa)
                bits_add(task->cores->near[i], core);
    }
}

/* With other counts of cores than the config's, the sockets can still be matched. */
static void mark_near(struct task *task, size_t index, bool same_cores)
{
    const FoundGpu *gpu = task->hardware->gpus[index];
    const struct node *node = task->node;
    for (size_t i = 0; gpu->n_near_cpus && i < task->hardware->n_threads; i++) {
        const FoundThread *thread = task->hardware->threads[i];
        uint32_t size = same_cores ? 1 : node->cores_per_socket;
        uint32_t first = same_cores ? thread->core : thread->socket * size;
        if (!bsearch(&thread->os, gpu->near_cpus, gpu->n_near_cpus, sizeof(uint32_t), compare_u32))
            continue;
        for (uint32_t core = first; core < MIN(first + size, node->sockets * node->cores_per_socket); core++)
            bits_add(task->cores->near[index], core);
    }
}

static void copy_threads(struct task *task)
{
    const Hardware *hardware = task->hardware;
    uint32_t threads = task->node->threads_per_core;
    uint32_t cores = task->node->sockets * task->node->cores_per_socket;
    size_t placed = 0;
    for (size_t i = 0, thread = 0; i < hardware->n_threads && hardware->threads[i]->core < cores; i++) {
        const FoundThread *found = hardware->threads[i];
        thread = i && hardware->threads[i - 1]->core == found->core ? thread + 1 : 0;
        task->wiring->numa[found->core] = (uint16_t)found->numa;
        if (thread < threads)
            task->wiring->os_cpu[(size_t)found->core * threads + thread] = (uint16_t)found->os;
        placed += thread < threads;
    }
    task->wiring->has_numa = true;
    task->wiring->numbered = placed == (size_t)cores * threads;
}

/* A real machine's CPUs must be named however the config describes them: its threads are taken in order, socket by
 * socket if the sockets agree, and go round again if there are too few. */
static void map_threads(struct task *task, bool same_sockets)
{
    const struct node *node = task->node;
    const Hardware *hardware = task->hardware;
    uint32_t sockets = same_sockets ? node->sockets : 1;
    uint32_t count = node->sockets * node->cores_per_socket * node->threads_per_core;
    size_t wanted = count / sockets;
    size_t there = hardware->n_threads / sockets;
    for (uint32_t thread = 0; thread < count; thread++) {
        const FoundThread *found = hardware->threads[thread / wanted * there + thread % wanted % there];
        uint32_t core = thread / node->threads_per_core;
        task->wiring->os_cpu[thread] = (uint16_t)found->os;
        task->wiring->numa[core] = (uint16_t)found->numa;
        for (size_t i = 0; i < hardware->n_gpus; i++)
            if (hardware->gpus[i]->n_near_cpus &&
                bsearch(&found->os, hardware->gpus[i]->near_cpus, hardware->gpus[i]->n_near_cpus, sizeof(uint32_t),
                        compare_u32))
                bits_add(task->cores->near[i], core);
    }
    task->wiring->numbered = task->wiring->has_numa = true;
}

static void warn_of_layout(const struct task *task, const char *outcome)
{
    const struct node *node = task->node;
    const Hardware *hardware = task->hardware;
    const FoundThread *last = hardware->threads[hardware->n_threads - 1];
    uint32_t cores = last->core + 1;
    uint32_t sockets = last->socket + 1;
    SCOPED(buf, hint);
    buf_printf(&hint, "write Sockets=%u CoresPerSocket=%u ThreadsPerCore=%zu", sockets, cores / sockets,
               hardware->n_threads / cores);
    problem_warning(task->problems,
                    hardware->detected ? origin_find(node->origins, "NodeName")
                                       : &(struct origin){.at = {hardware->source, 0}},
                    hint.data, "the machine has %u cores in %u sockets, but %s is given %u in %u, so %s", cores,
                    sockets, node->name, node->sockets * node->cores_per_socket, node->sockets, outcome);
    bool regular = hardware->n_threads % cores == 0 && cores % sockets == 0 && !node->sockets_per_board;
    problem_name(task->problems, "cpu-count-mismatch", node, regular ? hint.data + strlen("write ") : NULL);
}

static void warn_of_memory(const struct task *task)
{
    uint64_t found_mb = task->hardware->mem_mb;
    const struct origin *given = origin_find(task->node->origins, "RealMemory");
    if (!found_mb || task->node->mem_mb <= found_mb || !given || !given->at.line)
        return;
    SCOPED(buf, hint);
    buf_printf(&hint, "write RealMemory=%" PRIu64, memory_to_offer_mb(found_mb));
    problem_warning(task->problems, given, hint.data,
                    "%s has only %" PRIu64 " MB, so jobs may be promised memory that is not there", task->node->name,
                    found_mb);
    problem_name(task->problems, "memory-too-large", task->node, hint.data + strlen("write "));
}

static void apply_threads(struct task *task)
{
    const struct node *node = task->node;
    const Hardware *hardware = task->hardware;
    const FoundThread *last = hardware->threads[hardware->n_threads - 1];
    uint32_t cores = last->core + 1;
    uint32_t sockets = last->socket + 1;
    bool same_cores = cores == node->sockets * node->cores_per_socket;
    bool same_sockets = sockets == node->sockets;
    if (same_cores)
        copy_threads(task);
    if (hardware->detected && !task->wiring->numbered) {
        map_threads(task, same_sockets);
        if (node->sockets * node->cores_per_socket * node->threads_per_core > hardware->n_threads)
            warn_of_layout(task, "jobs will share cores");
        return;
    }
    for (size_t i = 0; i < hardware->n_gpus && (same_cores || same_sockets); i++)
        mark_near(task, i, same_cores);
    if (!same_cores)
        warn_of_layout(task, same_sockets ? "a GPU is taken to be near its whole socket"
                                          : "the cores near its GPUs are unknown");
}

static const char *name_gpus(const struct task *task, uint64_t gpus, struct buf *names, struct origin *about)
{
    *about = (struct origin){.at = {task->hardware->source, task->hardware->gpus[lowest_bit(gpus)]->line}};
    buf_resize(names, 0);
    buf_puts(names, gpus & (gpus - 1) ? "GPUs " : "GPU ");
    format_bits(names, &gpus, 1);
    return names->data;
}

static void report(const struct task *task, uint64_t blank)
{
    const struct node *node = task->node;
    struct origin about;
    SCOPED(buf, names);
    size_t before = task->problems->list.count;
    if (blank)
        problem_warning(task->problems, &about, "take the whole output, outside any job; or give Cores= in gres.conf",
                        "the CPU affinity of %s is blank or missing, so the near cores are unknown",
                        name_gpus(task, blank, &names, &about));
    if (task->doubted)
        problem_warning(task->problems, &about,
                        "check the node's Sockets, CoresPerSocket and ThreadsPerCore; or use `lstopo --of xml`, or "
                        "give Cores= in gres.conf",
                        "the CPU affinity of %s matches no socket or NUMA node of %s (%u x %u x %u); it may be cut "
                        "off or taken inside a job, so the near cores are unknown",
                        name_gpus(task, task->doubted, &names, &about), node->name, node->sockets,
                        node->cores_per_socket, node->threads_per_core);
    if (task->patched)
        problem_warning(task->problems, &about, "check the node's ThreadsPerCore, and that the list is not cut off",
                        "the CPU affinity of %s names every core of a socket but not every thread; the socket is used",
                        name_gpus(task, task->patched, &names, &about));
    for (size_t i = before; i < task->problems->list.count; i++)
        task->problems->list.items[i].id = "hardware-doubtful";
}

void numbering_apply(const struct node *node, const Hardware *hardware, struct wiring *wiring,
                     struct found_cores *cores, struct problems *problems)
{
    struct task task = {.node = node, .hardware = hardware, .wiring = wiring, .cores = cores, .problems = problems};
    bool by_numa = !hardware->n_threads && hardware->n_gpus && hardware->gpus[0]->vendor == FOUND_GPU__VENDOR__AMD;
    uint64_t blank = 0;
    for (size_t i = 0; i < hardware->n_gpus; i++)
        if (!(by_numa ? hardware->gpus[i]->home_case != 0 : hardware->gpus[i]->n_near_cpus > 0))
            blank |= BIT(i);
    if (hardware->n_threads)
        apply_threads(&task);
    else if (by_numa)
        apply_numa_nodes(&task);
    else
        apply_lists(&task);
    if (!hardware->detected)
        report(&task, blank);
    warn_of_memory(&task);
}
