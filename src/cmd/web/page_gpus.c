#include "cmd/web/page_gpus.h"

#include <math.h>

#include "cmd/web/snapshot.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/gpus/gpu_table.h"
#include "lib/format/html.h"
#include "lib/format/nodes/node_fields.h"

/* With more nodes than this, each is small, and leads to a page of its own. */
enum { MAX_IN_FULL = 4 };

struct drawing {
    struct buf *out;
    GpuInfo *const *gpus;
    size_t count;
    bool is_full;
    double width, height, gap, sky; /* of one GPU; between two; and the room for links */
};

static double middle_of(const struct drawing *drawing, size_t index)
{
    return 1 + (double)index * (drawing->width + drawing->gap) + drawing->width / 2;
}

static uint32_t links_between(const struct drawing *drawing, size_t a, size_t b)
{
    return b < drawing->gpus[a]->n_links ? drawing->gpus[a]->links[b] : 0;
}

/* As through a switch. */
static bool are_linked_alike(const struct drawing *drawing)
{
    for (size_t a = 0; a < drawing->count; a++)
        for (size_t b = 0; b < a; b++)
            if (links_between(drawing, a, b) != links_between(drawing, 0, 1))
                return false;
    return drawing->count > 2 && links_between(drawing, 0, 1);
}

static void add_bus(const struct drawing *drawing)
{
    buf_printf(drawing->out, "<path stroke-width=\"%d\" d=\"M%g %gH%g", drawing->is_full ? 3 : 1, middle_of(drawing, 0),
               drawing->sky / 2, middle_of(drawing, drawing->count - 1));
    for (size_t i = 0; i < drawing->count; i++)
        buf_printf(drawing->out, "M%g %gV%g", middle_of(drawing, i), drawing->sky / 2, drawing->sky);
    buf_printf(drawing->out, "\"><title>%u links between any two</title></path>", links_between(drawing, 0, 1));
}

static void add_arc(const struct drawing *drawing, size_t a, size_t b)
{
    uint32_t links = links_between(drawing, a, b);
    double from = middle_of(drawing, a);
    double to = middle_of(drawing, b);
    double rise = 1.9 * drawing->sky * sqrt((double)(b - a) / (double)(drawing->count - 1));
    buf_printf(drawing->out, "<path stroke-width=\"%.1f\" d=\"M%g %gQ%g %.1f %g %g\">",
               sqrt(links) * (drawing->is_full ? 1.6 : 0.6), from, drawing->sky, (from + to) / 2, drawing->sky - rise,
               to, drawing->sky);
    if (drawing->is_full)
        buf_printf(drawing->out, "<title>%zu to %zu: %u link%s</title>", a, b, links, links == 1 ? "" : "s");
    buf_puts(drawing->out, "</path>");
}

static void add_links(const struct drawing *drawing)
{
    if (are_linked_alike(drawing)) {
        add_bus(drawing);
        return;
    }
    for (size_t a = 0; a < drawing->count; a++)
        for (size_t b = a + 1; b < drawing->count; b++)
            if (links_between(drawing, a, b))
                add_arc(drawing, a, b);
}

static bool has_links(const struct drawing *drawing)
{
    for (size_t a = 0; a < drawing->count; a++)
        for (size_t b = 0; b < a; b++)
            if (links_between(drawing, a, b))
                return true;
    return false;
}

static void add_title(struct buf *out, const GpuInfo *gpu, bool in_full)
{
    SCOPED(buf, text);
    buf_printf(&text, "%s:%u %s%s%s", gpu->node, gpu->index, gpu_state_name(gpu), *gpu->reason ? ": " : "",
               gpu->reason);
    if (gpu_is_divided(gpu)) {
        buf_puts(&text, "; ");
        format_gpu_booked(&text, gpu);
    }
    for (size_t i = 0; i < gpu_few_holders(gpu); i++)
        buf_printf(&text, "; job %s of %s, %.80s", gpu->holders[i]->job, gpu->holders[i]->user, gpu->holders[i]->name);
    if (gpu_few_holders(gpu) < gpu->n_holders)
        buf_printf(&text, "; %zu more", gpu->n_holders - gpu_few_holders(gpu));
    if (!gpu_is_divided(gpu) && gpu->limited_case && in_full)
        buf_printf(&text, "; limit: %s", gpu_enforcement_name(gpu));
    html_element(out, "title", text.data);
}

static const char *describe_job_or_booking(struct arena *arena, const GpuInfo *gpu)
{
    SCOPED(buf, text);
    if (!gpu_is_divided(gpu))
        return gpu->n_holders == 1 ? arena_printf(arena, "job %s", gpu->holders[0]->job) : "";
    format_booking(&text, gpu_booking(gpu));
    return arena_strdup(arena, text.data);
}

static void add_captions(const struct drawing *drawing, size_t index)
{
    enum { LINE = 17 };
    SCOPED(arena, arena);
    const GpuInfo *gpu = drawing->gpus[index];
    const GpuReading *reading = gpu->reading;
    const char *lines[] = {arena_printf(&arena, "%u %.12s", gpu->index, gpu->type),
                           gpu->n_holders > 1 ? arena_printf(&arena, "%zu jobs", gpu->n_holders)
                           : gpu->n_holders   ? arena_printf(&arena, "%.14s", gpu->holders[0]->user)
                                              : gpu_state_name(gpu),
                           describe_job_or_booking(&arena, gpu),
                           reading && reading->timed_case
                               ? arena_printf(&arena, "%u%%, %.1fG", reading->percent, (double)reading->used_mb / 1024)
                               : ""};
    for (size_t i = 0; i < COUNT(lines); i++) {
        buf_printf(drawing->out, "<text x=\"%g\" y=\"%g\" text-anchor=\"middle\">", middle_of(drawing, index),
                   drawing->sky + (double)(i + 1) * LINE);
        html_text(drawing->out, lines[i]);
        buf_puts(drawing->out, "</text>");
    }
}

static const char *class_of(const GpuInfo *gpu)
{
    if (gpu->state == GPU_INFO__STATE__draining)
        return gpu_is_divided(gpu) ? "divided draining" : "held draining";
    if (gpu->n_holders)
        return gpu_is_divided(gpu) ? "divided" : "held";
    return gpu->state == GPU_INFO__STATE__free ? "free" : "out";
}

/* A bar that is as long as what is booked. In a small drawing it is all in the first job's colour. */
static void add_parts(const struct drawing *drawing, size_t index)
{
    enum { BAR = 6 };
    const GpuInfo *gpu = drawing->gpus[index];
    double left = middle_of(drawing, index) - drawing->width / 2, height = drawing->is_full ? BAR : drawing->height;
    size_t each = drawing->is_full ? 1 : gpu->n_holders;
    for (size_t i = 0; i < gpu->n_holders; i += each) {
        double width = gpu_booking_of(gpu, i, each).fraction * drawing->width;
        buf_puts(drawing->out, "<g");
        page_add_colour(drawing->out, gpu->holders[i]->user);
        buf_printf(drawing->out, "><rect class=\"part\" x=\"%.2f\" y=\"%g\" width=\"%.2f\" height=\"%g\"/></g>", left,
                   drawing->sky + drawing->height - height, width, height);
        left += width;
    }
}

static void add_gpu(const struct drawing *drawing, size_t index)
{
    const GpuInfo *gpu = drawing->gpus[index];
    buf_printf(drawing->out, "<g class=\"%s\"", class_of(gpu));
    if (gpu->n_holders && !gpu_is_divided(gpu))
        page_add_colour(drawing->out, gpu->holders[0]->user);
    buf_printf(drawing->out, "><rect x=\"%g\" y=\"%g\" width=\"%g\" height=\"%g\" rx=\"2\"/>",
               middle_of(drawing, index) - drawing->width / 2, drawing->sky, drawing->width, drawing->height);
    add_title(drawing->out, gpu, drawing->is_full);
    if (gpu_is_divided(gpu))
        add_parts(drawing, index);
    if (drawing->is_full)
        add_captions(drawing, index);
    buf_puts(drawing->out, "</g>");
}

static void draw(struct drawing *drawing)
{
    drawing->width = drawing->is_full ? 112 : 8;
    drawing->height = drawing->is_full ? 80 : 8;
    drawing->gap = drawing->is_full ? 10 : 2;
    if (!drawing->is_full)
        drawing->sky = 6;
    else if (has_links(drawing))
        drawing->sky = 56;
    else
        drawing->sky = 1;
    double width = middle_of(drawing, drawing->count) - drawing->width / 2;
    double height = drawing->sky + drawing->height + 1;
    buf_printf(drawing->out, "<svg height=\"%g\" viewBox=\"0 0 %g %g\">", height, width, height);
    add_links(drawing);
    for (size_t i = 0; i < drawing->count; i++)
        add_gpu(drawing, i);
    buf_puts(drawing->out, "</svg>");
}

void page_begin_node_link(struct buf *out, const char *node)
{
    buf_puts(out, "<a href=\"?node=");
    for (; *node; node++)
        buf_printf(out, "%%%02X", (unsigned char)*node);
    buf_puts(out, "\">");
}

static void add_node(struct drawing *drawing, const NodeInfo *node)
{
    struct buf *out = drawing->out;
    SCOPED(buf, text);
    buf_printf(out, "<div class=\"node%s\">", drawing->is_full ? " full" : "");
    page_begin_node_link(out, node->status->name);
    html_element(out, drawing->is_full ? "b" : "span", node->status->name);
    if (drawing->is_full || !drawing->count)
        buf_printf(&text, " %s, %u of %u CPUs", node_state_name(node), node->alloc_cpus, node->usable_cpus);
    if (drawing->is_full)
        buf_printf(&text, " and %.0f of %.0fG taken%s%s", (double)node->alloc_mem_mb / 1024,
                   (double)node->mem_mb / 1024, *node->status->reason ? ": " : "", node->status->reason);
    html_text(out, buf_text(&text));
    if (drawing->count)
        draw(drawing);
    buf_puts(out, "</a></div>\n");
}

void page_add_gpus(struct buf *out, const struct snapshot *snapshot, const char *node)
{
    SCOPED(map, firsts);
    const ClusterInfo *cluster = snapshot->cluster;
    GpuInfo **end = snapshot->gpus->n_gpus ? snapshot->gpus->gpus + snapshot->gpus->n_gpus : NULL;
    for (size_t i = snapshot->gpus->n_gpus; i--;)
        map_put_text(&firsts, snapshot->gpus->gpus[i]->node, &snapshot->gpus->gpus[i]);
    buf_puts(out, "<h2>GPUs</h2><div class=\"nodes\">\n");
    for (size_t i = 0; i < cluster->n_nodes; i++) {
        const char *name = cluster->nodes[i]->status->name;
        struct drawing drawing = {
            .out = out,
            .gpus = map_get_text(&firsts, name),
            .count = 0,
            .is_full = node || cluster->n_nodes <= MAX_IN_FULL,
        };
        while (drawing.gpus && drawing.gpus + drawing.count < end && streq(drawing.gpus[drawing.count]->node, name))
            drawing.count++;
        if (!node || streq(node, name))
            add_node(&drawing, cluster->nodes[i]);
    }
    buf_printf(out, "</div><p class=\"dim\">%s</p>\n",
               cluster->n_nodes ? "A GPU has its holder's colour, or a bar of its parts. It is empty when free, and "
                                  "red when out of service. Lines are links."
                                : "The site does not show them to everyone.");
}

void page_add_colour(struct buf *out, const char *user)
{
    enum { FIRST_HUE = 30, HUES = 300 }; /* red is for trouble */
    uint32_t hash = 0;
    for (; *user; user++)
        hash = (hash + (unsigned char)*user) * 2654435761U;
    buf_printf(out, " style=\"color:hsl(%u,55%%,42%%)\"", FIRST_HUE + (hash >> 16) % HUES);
}
