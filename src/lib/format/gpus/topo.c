#include "lib/format/gpus/topo.h"

#include <stdio.h>

#include "lib/base/bits.h"
#include "lib/base/text.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/gpus/gpu_table.h"

enum { BOX_WIDTH = 76 };

static void write_boxed(struct buf *out, char edge, char filler, const char *text)
{
    size_t start = out->size;
    size_t width = 0;
    buf_printf(out, "%c%c", edge, filler);
    buf_puts_printable(out, text);
    for (size_t i = start; i < out->size; i++)
        width += (out->data[i] & 0xC0) != 0x80;
    buf_fill(out, filler, BOX_WIDTH - MIN(width, BOX_WIDTH - 1));
    buf_printf(out, "%c\n", edge);
}

static void write_parts(struct buf *out, const GpuInfo *gpu)
{
    SCOPED(buf, line);
    size_t named = gpu_few_holders(gpu);
    buf_puts(&line, "  ");
    format_gpu_booked(&line, gpu);
    write_boxed(out, '|', ' ', line.data);
    for (size_t i = 0; i < named; i++) {
        buf_resize(&line, 0);
        buf_printf(&line, "    job %s (%.16s): ", gpu->holders[i]->job, gpu->holders[i]->user);
        format_holder_part(&line, gpu, i);
        write_boxed(out, '|', ' ', line.data);
    }
    if (named == gpu->n_holders)
        return;
    buf_resize(&line, 0);
    buf_printf(&line, "    %zu more: ", gpu->n_holders - named);
    format_booking(&line, gpu_booking_of(gpu, named, gpu->n_holders - named));
    write_boxed(out, '|', ' ', line.data);
}

static void write_gpu(struct buf *out, const GpuInfo *gpu)
{
    SCOPED(buf, line);
    SCOPED(buf, links);
    format_gpu_links(&links, gpu);
    buf_printf(&line, "GPU %-2u %-8s %s%-9s %s%-11s ", gpu->index, gpu->type, *gpu->near_cores ? "cores " : "      ",
               gpu->near_cores, links.size ? "== " : "   ", buf_text(&links));
    size_t named = gpu_is_divided(gpu) ? 0 : gpu->n_holders;
    for (size_t i = 0; i < named; i++)
        buf_printf(&line, "%s%s (%s)", i ? ", " : "job ", gpu->holders[i]->job, gpu->holders[i]->user);
    if (!named || *gpu->reason)
        buf_printf(&line, "%s%s", named ? ", " : "", gpu_state_name(gpu));
    write_boxed(out, '|', ' ', line.data);
    if (gpu_is_divided(gpu))
        write_parts(out, gpu);
}

/* A GPU that is near several sockets, or not known to be near any, stands apart. */
static uint32_t socket_of(const GpuInfo *gpu, uint32_t sockets)
{
    if (sockets == 1)
        return 0;
    if (count_bits(gpu->sockets) == 1)
        return MIN(lowest_bit(gpu->sockets), sockets);
    return sockets;
}

static void write_sockets(struct buf *out, const NodeInfo *node, GpuInfo *const *gpus, size_t count)
{
    uint32_t sockets = node->cores_per_socket > 1 ? node->sockets : 1;
    uint32_t size = node->sockets * node->cores_per_socket / sockets;
    for (uint32_t socket = 0; socket <= sockets; socket++) {
        SCOPED(buf, title);
        SCOPED(buf, lines);
        for (size_t i = 0; i < count; i++)
            if (socket_of(gpus[i], sockets) == socket)
                write_gpu(&lines, gpus[i]);
        if (socket == sockets && !lines.size)
            break;
        if (socket < sockets)
            buf_printf(&title, " socket %u: cores %u-%u ", socket, socket * size, socket * size + size - 1);
        write_boxed(out, '+', '-', text_or(buf_text(&title), " near no one socket "));
        if (!lines.size)
            write_boxed(out, '|', ' ', "no GPU");
        buf_puts(out, buf_text(&lines));
    }
    write_boxed(out, '+', '-', "");
}

/* With nvidia-smi's names for the paths. */
static void write_matrix(struct buf *out, GpuInfo *const *gpus, size_t count)
{
    static const char *const paths[] = {"?", "SYS", "NODE", "NODE", "PHB", "PXB", "PIX", "hops", "hop"};
    SCOPED(buf, table);
    bool known = false;
    buf_puts(&table, "\n   ");
    for (size_t b = 0; b < count; b++)
        buf_printf(&table, "%5zu", b);
    for (size_t a = 0; a < count; a++) {
        buf_printf(&table, "\n%3zu", a);
        for (size_t b = 0; b < MIN(count, MIN(gpus[a]->n_links, gpus[a]->n_paths)); b++) {
            char links[16];
            snprintf(links, sizeof(links), "x%u", gpus[a]->links[b]);
            const char *cell = gpus[a]->links[b] ? links : paths[(size_t)gpus[a]->paths[b] % COUNT(paths)];
            buf_printf(&table, "%5s", a == b ? "." : cell);
            if (a != b && (gpus[a]->links[b] || gpus[a]->paths[b]))
                known = true;
        }
    }
    if (known)
        buf_printf(out, "%s\nxN: N direct links. PIX, PXB, PHB, NODE, SYS: ever longer ways over PCIe.\n", table.data);
    else if (count > 1)
        buf_puts(out, "No link between these GPUs is known.\n");
}

void format_topo(struct buf *out, const NodeInfo *node, const GpuList *list)
{
    size_t first = 0, count = 0;
    while (first < list->n_gpus && !streq(list->gpus[first]->node, node->status->name))
        first++;
    while (first + count < list->n_gpus && streq(list->gpus[first + count]->node, node->status->name))
        count++;
    buf_printf(out, "%s: %u of %u CPUs in use, %zu %sGPU%s\n", node->status->name, node->alloc_cpus, node->cpus, count,
               list->emulated ? "emulated " : "", count == 1 ? "" : "s");
    write_sockets(out, node, count ? list->gpus + first : NULL, count);
    write_matrix(out, count ? list->gpus + first : NULL, count);
}
