#include "lib/conf/gres/wiring.h"

#include "lib/base/ranges.h"
#include "lib/conf/gres/numbering.h"
#include "lib/model/topology_build.h"

struct draft {
    struct loader *loader;
    const struct node *node;
    const Hardware *hardware;
    struct wiring wiring;
    struct found_cores found;
    struct numbers rows[NODE_MAX_GPUS]; /* each GPU's Links=, if it is sound */
    uint32_t columns[NODE_MAX_GPUS];    /* where each GPU stands in those lists */
};

static const char *hint_cores(struct arena *arena, const char *words, const uint64_t *cores)
{
    SCOPED(buf, text);
    buf_printf(&text, "%s Cores=", words);
    format_bits(&text, cores, CPU_WORDS);
    return arena_strdup(arena, text.data);
}

/* What the hardware shows for the GPUs of one line. */
static const char *hint_found(const struct draft *draft, uint32_t index)
{
    const struct gpu *gpus = draft->node->gpus;
    uint64_t on_line = 0;
    for (uint32_t i = 0; i < draft->node->gpu_count; i++)
        if (gpus[i].found && gpus[i].origins == gpus[index].origins)
            on_line |= BIT(i);

    SCOPED(buf, text);
    for (uint64_t left = on_line; left;) {
        const uint64_t *cores = draft->found.near[gpus[lowest_bit(left)].found_at];
        uint64_t alike = 0;
        EACH_BIT (i, left)
            if (memcmp(draft->found.near[gpus[i].found_at], cores, sizeof(draft->found.near[0])) == 0)
                alike |= BIT(i);

        bool must_split = alike != on_line;
        if (left != on_line)
            buf_puts(&text, ", Cores=");
        else
            buf_puts(&text, must_split ? "split the line, and write Cores=" : "write Cores=");
        format_bits(&text, cores, CPU_WORDS);
        if (must_split) {
            buf_puts(&text, " for GPU ");
            format_bits(&text, &alike, 1);
        }
        left &= ~alike;
    }
    return arena_strdup(draft->loader->arena, buf_text(&text));
}

/* Some cores of one socket and some of another are thread numbers that happen to be in range. */
static bool is_scattered(const struct node *node, const struct numbers *cores)
{
    uint32_t size = node->cores_per_socket;
    uint32_t first = cores->items[0];
    uint32_t last = cores->items[cores->count - 1];
    size_t sockets = 0;
    for (size_t i = 0; i < cores->count; i++)
        if (i == 0 || cores->items[i] / size != cores->items[i - 1] / size)
            sockets++;
    return node_has_sockets(node) && sockets > 1 && cores->count < sockets * size && last - first >= cores->count;
}

static void read_cores(struct draft *draft, uint32_t index, const struct origin *origin, const uint64_t *found)
{
    const struct node *node = draft->node;
    uint32_t count = node->sockets * node->cores_per_socket;
    SCOPED(numbers, cores);
    bool is_list = ranges_parse(origin->text, UINT16_MAX, &cores);
    uint32_t highest = is_list ? cores.items[cores.count - 1] : UINT32_MAX;
    if (highest < count && !is_scattered(node, &cores)) {
        VEC_EACH (core, &cores)
            bits_add(draft->wiring.near_cores[index], *core);
        return;
    }

    uint64_t meant[CPU_WORDS];
    bool reads_as_threads = is_list && numbering_read(node, &cores, meant);
    const char *hint = "number cores, not threads, from 0 and socket by socket";
    if (bits_count(found, CPU_WORDS))
        hint = hint_found(draft, index);
    else if (reads_as_threads)
        hint = hint_cores(draft->loader->arena, "if these are the operating system's thread numbers, write", meant);

    const char *fault = highest < count ? "scattered over the sockets, like thread numbers, among" : "not a list of";
    problem_warning(draft->loader->problems, origin, hint, "this is %s the cores 0-%u of %s, so it is ignored", fault,
                    count - 1, node->name);
    bool fits_threads = node->threads_per_core > 1 && highest < count * node->threads_per_core;
    problem_name(draft->loader->problems, reads_as_threads || fits_threads ? "cores-are-threads" : "cores-wrong", node,
                 NULL);
}

/* A site may give a GPU part of what is near it, or round that up to a socket as Slurm demands. */
static void settle_cores(struct draft *draft, uint32_t index)
{
    static const uint64_t none[CPU_WORDS];
    const struct gpu *gpu = &draft->node->gpus[index];
    const struct origin *origin = origin_find(gpu->origins, "Cores");
    const uint64_t *found = gpu->found ? draft->found.near[gpu->found_at] : none;
    uint64_t *near = draft->wiring.near_cores[index];
    if (origin && *origin->text)
        read_cores(draft, index, origin, found);
    uint32_t written = bits_count(near, CPU_WORDS);
    uint32_t seen = bits_count(found, CPU_WORDS);
    bool clash = bits_in_common(near, found, CPU_WORDS) < MIN(written, seen);
    if (clash) {
        problem_warning(draft->loader->problems, origin, hint_found(draft, index),
                        "the hardware of %s puts GPU %u near other cores, and those are used", draft->node->name,
                        index);
        problem_name(draft->loader->problems, "cores-wrong", draft->node, NULL);
    }
    if (clash || !written)
        memcpy(near, found, sizeof(none));
}

/* NULL, or what is wrong. The -1 says where the GPU itself stands in PCI order, which need not be that of the files. */
static const char *read_row(struct draft *draft, uint32_t index, const char *text)
{
    struct numbers *row = &draft->rows[index];
    size_t selves = 0;
    do {
        uint64_t links;
        bool self = scan_byte(&text, '-');
        if (!scan_number(&text, self ? 1 : UINT16_MAX, &links))
            return "an entry is empty or not a number";
        if (self) {
            selves++;
            draft->columns[index] = (uint32_t)row->count;
        }
        VEC_PUSH(row, self ? 0 : (uint32_t)MIN(links, MAX_LINKS));
    } while (scan_byte(&text, ',') && *text);
    if (*text)
        return "an entry is not a number";
    if (row->count < draft->node->gpu_count)
        return "it has fewer entries than the node has GPUs";
    for (uint32_t other = 0; other < draft->node->gpu_count; other++)
        if (other != index && draft->node->gpus[other].origins == draft->node->gpus[index].origins)
            return "the line describes several GPUs";
    for (uint32_t other = 0; other < index; other++)
        if (draft->rows[other].count && draft->columns[other] == draft->columns[index])
            return "another GPU has its -1 in the same place";
    return selves > 1 ? "it has more than one -1" : NULL;
}

static void read_rows(struct draft *draft)
{
    for (uint32_t index = 0; index < draft->node->gpu_count; index++) {
        const struct origin *origin = origin_find(draft->node->gpus[index].origins, "Links");
        draft->columns[index] = index;
        const char *fault = origin && *origin->text ? read_row(draft, index, origin->text) : NULL;
        if (!fault)
            continue;
        problem_warning(draft->loader->problems, origin,
                        "give each GPU a line, with its count of links to every GPU in PCI order and -1 for itself",
                        "%s, so it is ignored", fault);
        problem_name(draft->loader->problems, "links-wrong", draft->node, NULL);
        draft->rows[index].count = 0;
        draft->columns[index] = index;
    }
}

/* -1 if the GPU's line does not say. */
static int written_links(const struct draft *draft, uint32_t from, uint32_t to)
{
    return draft->columns[to] < draft->rows[from].count ? (int)draft->rows[from].items[draft->columns[to]] : -1;
}

/* Where two lines disagree, the smaller count is believed. Either may be -1. */
static uint32_t agreed_links(int there, int back)
{
    if (there >= 0 && back >= 0)
        return (uint32_t)MIN(there, back);
    return (uint32_t)MAX(0, MAX(there, back));
}

static const char *hint_links(const struct draft *draft, const FoundGpu *gpu, uint32_t self)
{
    SCOPED(buf, text);
    for (size_t i = 0; i < gpu->n_links; i++) {
        buf_puts(&text, i ? "," : "write Links=");
        buf_printf(&text, "%d", i == self ? -1 : (int)gpu->links[i]);
    }
    return arena_strdup(draft->loader->arena, buf_text(&text));
}

static void settle_links(struct draft *draft, uint32_t a, uint32_t b)
{
    const struct gpu *gpus = draft->node->gpus;
    const struct origin *origin = origin_find(gpus[a].origins, "Links");
    const FoundGpu *found =
        draft->hardware && gpus[a].found && gpus[b].found ? draft->hardware->gpus[gpus[a].found_at] : NULL;
    int there = written_links(draft, a, b);
    int back = written_links(draft, b, a);
    uint32_t links = agreed_links(there, back);
    if (found && draft->hardware->links_known) {
        links = MIN(found->links[gpus[b].found_at], MAX_LINKS);
        if (there >= 0 && (uint32_t)there != links) {
            problem_warning(draft->loader->problems, origin, hint_links(draft, found, gpus[a].found_at),
                            "the hardware of %s has other links, and those are used", draft->node->name);
            problem_name(draft->loader->problems, "links-wrong", draft->node, NULL);
        }
    } else if (back >= 0 && there > back) {
        problem_warning(draft->loader->problems, origin, "make the two lines agree",
                        "this gives %d link(s) to GPU %u, whose line gives %d back; the smaller counts", there, b,
                        back);
        problem_name(draft->loader->problems, "links-wrong", draft->node, NULL);
    }
    draft->wiring.links[a][b] = (uint8_t)links;
    draft->wiring.paths[a][b] = found ? (uint8_t)found->paths[gpus[b].found_at] : PATH__UNKNOWN;
}

static void check_kept_cores(const struct draft *draft)
{
    const struct node *node = draft->node;
    uint64_t kept = 0;
    for (uint32_t i = 0; i < node->topology->zone_count; i++)
        if (node->topology->zones[i].kept_for)
            kept += bits_count(node->topology->zones[i].cpus, CPU_WORDS);
    if (kept / node->cpus_per_core < (uint64_t)node->cores_kept_per_gpu * node->gpu_count)
        problem_warning(draft->loader->problems, origin_find(node->origins, "RestrictedCoresPerGPU"), "",
                        "only %u cores of %s can be kept: %s", (uint32_t)kept / node->cpus_per_core, node->name,
                        draft->loader->cluster->settings.cpu_unit == UNIT_SOCKET ? "whole sockets are handed out"
                                                                                 : "no more are near its GPUs");
}

void wiring_assign(struct loader *loader, struct node *node, const Hardware *hardware)
{
    struct draft *draft = xcalloc(1, sizeof(*draft));
    draft->loader = loader;
    draft->node = node;
    draft->hardware = hardware;
    if (hardware)
        numbering_apply(node, hardware, &draft->wiring, &draft->found, loader->problems);
    read_rows(draft);
    for (uint32_t a = 0; a < node->gpu_count; a++) {
        settle_cores(draft, a);
        if (hardware && node->gpus[a].found)
            draft->wiring.nic_paths[a] = (uint8_t)hardware->gpus[node->gpus[a].found_at]->nic_path;
        for (uint32_t b = 0; b < node->gpu_count; b++)
            if (a != b)
                settle_links(draft, a, b);
    }
    node->topology = topology_get(loader->cluster, node, &draft->wiring);
    if (node->topology)
        check_kept_cores(draft);
    else
        problem_error(loader->problems, origin_find(node->origins, "NodeName"),
                      "give each GPU one range of Cores=", "the cores of %s fall into more than %d groups", node->name,
                      MAX_ZONES);
    for (uint32_t i = 0; i < node->gpu_count; i++)
        numbers_done(&draft->rows[i]);
    free(draft);
}
