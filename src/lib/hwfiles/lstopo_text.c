#include "lib/hwfiles/lstopo_text.h"

#include "lib/model/cluster.h"
#include "lib/model/record.h"

enum { DEEPEST = 64 };

/* The threads below one line. */
struct ancestor {
    size_t indent, first;
};

struct pci_device {
    const char *address;
    size_t first, end; /* the threads of the nearest thing above it that has any */
    unsigned line;
    FoundGpu__Vendor vendor;
    bool is_gpu;
};

struct walk {
    struct wiring_reader *reader;
    struct ancestor above[DEEPEST];
    size_t depth;
    uint32_t cores, sockets, numa;
    uint64_t machine_kb, numa_kb;
    bool in_core;
    VEC(struct pci_device) cards;
};

static void walk_done(struct walk *walk)
{
    VEC_FREE(&walk->cards);
}

static bool number_after(const char *text, const char *mark, uint32_t *number)
{
    const char *at = strstr(text, mark);
    uint64_t value;
    at = at ? at + strlen(mark) : "";
    bool found = scan_number(&at, UINT16_MAX, &value);
    if (found)
        *number = (uint32_t)value;
    return found;
}

/* The first size in the text, such as "126GB"; or 0. */
static uint64_t size_in(const char *text)
{
    static const char units[] = "KMGT";
    for (uint64_t size; *text; text += *text != '\0')
        if (scan_number(&text, UINT32_MAX, &size) && *text && strchr(units, *text) && text[1] == 'B')
            return size << 10 * (strchr(units, *text) - units);
    return 0;
}

/* With -l the operating system's numbers are not shown, and the logical ones stand in. */
static bool add_thread(struct walk *walk, const char *text)
{
    Hardware *hardware = walk->reader->hardware;
    uint32_t logical = (uint32_t)hardware->n_threads;
    number_after(text, "L#", &logical);
    if (logical != hardware->n_threads || logical >= NODE_MAX_CPUS)
        return FAIL(walk->reader->err, "PU L#%zu is missing, so lines have been left out", hardware->n_threads);
    FoundThread *thread = record_new(&found_thread__descriptor);
    if (!walk->in_core) /* with no cores shown, each thread is one */
        walk->cores++;
    thread->os = logical;
    number_after(text, "P#", &thread->os);
    thread->core = walk->cores - 1;
    thread->socket = MAX(walk->sockets, 1) - 1;
    thread->numa = walk->numa;
    RECORD_APPEND(hardware, threads, thread);
    return true;
}

/* Devices come after the threads of the thing that they hang from. */
static void add_card(struct walk *walk, const char *text)
{
    size_t count = walk->reader->hardware->n_threads;
    size_t depth = walk->depth;
    const char *address = text + strlen("PCI ");
    while (depth && walk->above[depth - 1].first == count)
        depth--;
    if (text_after(address, "L#") && strstr(address, "busid="))
        address = strstr(address, "busid=") + strlen("busid=");
    bool amd = strstr(text, "1002:") || strstr(text, "(Display)") || strstr(text, "Accelerator)");
    VEC_PUSH(&walk->cards, (struct pci_device){.address = address,
                                               .first = depth ? walk->above[depth - 1].first : 0,
                                               .end = count,
                                               .line = walk->reader->line,
                                               .vendor = amd ? FOUND_GPU__VENDOR__AMD : FOUND_GPU__VENDOR__NVIDIA,
                                               .is_gpu = strstr(text, "(3D)") || text_after(address, "10de:") ||
                                                         strstr(text, "(Display)") || strstr(text, "Accelerator)")});
}

static bool read_object(struct walk *walk, const char *text)
{
    static const char *const interfaces[] = {"\"cuda", "\"nvml", "\"rsmi", "\"renderD"};
    uint32_t times = 1;
    if (strstr(text, " x { ") && number_after(text, "", &times)) /* identical devices are folded */
        text = strstr(text, " x { ") + strlen(" x { ");
    if (text_after(text, "PU "))
        return add_thread(walk, text);
    if (text_after(text, "Package") || text_after(text, "Socket"))
        walk->sockets++;
    if (text_after(text, "NUMANode") && !number_after(text, "P#", &walk->numa))
        number_after(text, "L#", &walk->numa);
    if (text_after(text, "Machine"))
        walk->machine_kb += size_in(text);
    if (text_after(text, "NUMANode"))
        walk->numa_kb += size_in(text);
    if (text_after(text, "Core ")) {
        walk->in_core = true;
        walk->cores++;
    }
    for (uint32_t i = 0; text_after(text, "PCI ") && i < MIN(times, NODE_MAX_GPUS); i++)
        add_card(walk, text);
    for (size_t i = 0; i < COUNT(interfaces) && walk->cards.count; i++) {
        struct pci_device *card = &walk->cards.items[walk->cards.count - 1];
        if (strstr(text, interfaces[i]))
            card->is_gpu = true;
        if (strstr(text, "\"rsmi"))
            card->vendor = FOUND_GPU__VENDOR__AMD;
    }
    return true;
}

static bool read_line(struct walk *walk, const char *line)
{
    SCOPED(words, objects);
    size_t indent = strspn(line, " \t");
    if (!line[indent])
        return true;
    if (strrchr(line, '(') && !strchr(strrchr(line, '('), ')'))
        return FAIL(walk->reader->err, "lstopo's output is cut off in this line");
    while (walk->depth && walk->above[walk->depth - 1].indent >= indent)
        walk->depth--;
    text_split(&walk->reader->arena, line, "+", &objects);
    if (walk->depth < DEEPEST)
        walk->above[walk->depth++] = (struct ancestor){indent, walk->reader->hardware->n_threads};
    VEC_EACH (object, &objects)
        if (!read_object(walk, *object + strspn(*object, " \t")))
            return false;
    return true;
}

/* Older releases show a vendor's id in place of the address, and then the file's order stands. */
static int by_address(const void *a, const void *b)
{
    const struct pci_device *x = a, *y = b;
    size_t size = strcspn(x->address, " ");
    int order = memchr(x->address, '.', size) ? strncmp(x->address, y->address, size) : 0;
    return order ? order : COMPARE(x->line, y->line);
}

static bool add_gpus(struct walk *walk)
{
    Hardware *hardware = walk->reader->hardware;
    size_t count = 0;
    hardware->gpus_unknown = !walk->cards.count;
    VEC_EACH (card, &walk->cards)
        if (card->is_gpu)
            walk->cards.items[count++] = *card;
    walk->cards.count = count;
    /* With no library to name it, a card that can also draw looks like a server's own display chip. */
    if (!count && strstr(walk->reader->text, "(VGA)"))
        hardware->gpus_unknown = true;
    VEC_SORT(&walk->cards, by_address);
    if (!wiring_add_gpus(walk->reader, count, FOUND_GPU__VENDOR__NVIDIA))
        return false;
    for (size_t i = 0; i < count; i++) {
        FoundGpu *gpu = hardware->gpus[i];
        gpu->vendor = walk->cards.items[i].vendor;
        gpu->line = walk->cards.items[i].line;
        for (size_t thread = walk->cards.items[i].first; thread < walk->cards.items[i].end; thread++)
            RECORD_APPEND(gpu, near_cpus, hardware->threads[thread]->os);
        sort(gpu->near_cpus, gpu->n_near_cpus, sizeof(uint32_t), compare_u32);
    }
    return true;
}

/* Every socket has as many threads as the first. */
static bool is_whole(const struct walk *walk)
{
    const Hardware *hardware = walk->reader->hardware;
    size_t in_first = 0;
    for (size_t i = 0; i < hardware->n_threads; i++)
        in_first += hardware->threads[i]->socket == 0;
    return hardware->n_threads && hardware->n_threads == in_first * MAX(walk->sockets, 1) &&
           hardware->threads[hardware->n_threads - 1]->core + 1 == walk->cores;
}

bool lstopo_text_read(struct wiring_reader *reader)
{
    SCOPED(walk, walk);
    walk.reader = reader;
    VEC_EACH (line, &reader->lines) {
        reader->line = (unsigned)(line - reader->lines.items) + 1;
        if (!read_line(&walk, *line))
            return false;
    }
    if (!is_whole(&walk))
        return FAIL(reader->err, "lstopo's output is cut off: its last socket or core lacks threads");
    if (walk.numa_kb && walk.numa_kb < walk.machine_kb / 10 * 9) /* each size is rounded */
        return FAIL(reader->err, "lstopo's output is cut off: its NUMA nodes lack some of the machine's memory");
    return add_gpus(&walk);
}
