#include "cmd/web/page_parts.h"

#include "cmd/web/page_gpus.h"
#include "cmd/web/queue_digest.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/html.h"

static void add_holder(struct buf *out, const GpuInfo *gpu, size_t index)
{
    SCOPED(buf, part);
    format_holder_part(&part, gpu, index);
    buf_puts(out, "\n<tr><td>");
    html_element(out, "td", gpu->holders[index]->job);
    buf_puts(out, "<td><span");
    page_add_colour(out, gpu->holders[index]->user);
    buf_puts(out, ">&#9632;</span> ");
    html_text(out, gpu->holders[index]->user);
    html_element(out, "td", part.data);
}

static void add_gpu(struct buf *out, const GpuInfo *gpu, size_t named)
{
    SCOPED(buf, booked);
    format_gpu_booked(&booked, gpu);
    buf_puts(out, "\n<tr><td><b>");
    html_text(out, gpu->node);
    buf_printf(out, ":%u</b><td colspan=\"3\">%s", gpu->index, booked.data);
    for (size_t i = 0; i < named; i++)
        add_holder(out, gpu, i);
    if (named == gpu->n_holders)
        return;
    buf_puts(out, "\n<tr><td><td colspan=\"2\">");
    page_begin_node_link(out, gpu->node);
    buf_printf(out, "%zu more</a><td>", gpu->n_holders - named);
    format_booking(out, gpu_booking_of(gpu, named, gpu->n_holders - named));
}

void page_add_parts(struct buf *out, const GpuList *list, const char *node)
{
    size_t rows = 0, left_out = 0;
    for (size_t i = 0; i < list->n_gpus; i++) {
        const GpuInfo *gpu = list->gpus[i];
        if (!gpu_is_divided(gpu) || (node && !streq(node, gpu->node)))
            continue;
        if (!node && rows >= MAX_ROWS) {
            left_out++;
            continue;
        }
        size_t named = node ? gpu->n_holders : gpu_few_holders(gpu);
        if (!rows)
            buf_puts(out, "<h2>Shared GPUs</h2><div class=\"wide\"><table><tr><th>GPU<th>Job<th>User<th>Part");
        add_gpu(out, gpu, named);
        rows += named + 1;
    }
    buf_puts(out, rows ? "</table></div>\n" : "");
    if (left_out)
        buf_printf(out, "<p class=\"dim\">And %zu more, on their nodes' pages.</p>\n", left_out);
}
