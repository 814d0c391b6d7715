#include "lib/format/gpus/gpu_table.h"

#include <inttypes.h>

#include "lib/base/ranges.h"
#include "lib/base/units.h"
#include "lib/format/columns.h"
#include "lib/model/record.h"

struct gpu_row {
    const GpuInfo *gpu;
    const GpuReading *reading;
    int64_t now;
};

#define WRITER(name) static void name(struct buf *out, UNUSED const struct field *field, const void *context)
#define ROW ((const struct gpu_row *)context)

void gpu_tallies_count(struct gpu_tallies *tallies, const GpuList *list)
{
    for (size_t i = 0; i < list->n_gpus; i++) {
        size_t at = 0;
        while (at < tallies->count && !streq(tallies->items[at].type, list->gpus[i]->type))
            at++;
        if (at == tallies->count)
            VEC_PUSH(tallies, (struct gpu_tally){list->gpus[i]->type});
        tallies->items[at].all++;
        tallies->items[at].free += list->gpus[i]->state == GPU_INFO__STATE__free;
    }
}

void gpu_tallies_done(struct gpu_tallies *tallies)
{
    VEC_FREE(tallies);
}

const char *gpu_state_name(const GpuInfo *gpu)
{
    return record_enum_name(&gpu_info__state__descriptor, (int)gpu->state);
}

int64_t gpu_idle_s(const GpuInfo *gpu, int64_t now)
{
    if (!gpu->n_holders || !gpu->reading || !gpu->reading->timed_case)
        return -1;
    return gpu->reading->idle_since ? MAX(0, now - gpu->reading->idle_since) : 0;
}

WRITER(write_text)
{
    buf_puts_printable(out, *(char *const *)((const char *)ROW->gpu + field->offset));
}

WRITER(write_index)
{
    buf_number(out, ROW->gpu->index);
}

WRITER(write_memory)
{
    if (ROW->reading->sized_case)
        buf_printf(out, "%.1f%s", (double)ROW->reading->used_mb / 1024, ROW->gpu->mem_mb ? "/" : "G");
    if (ROW->gpu->mem_mb)
        buf_printf(out, "%.0fG", (double)ROW->gpu->mem_mb / 1024);
}

WRITER(write_use)
{
    if (ROW->reading->timed_case)
        buf_printf(out, "%u%%", ROW->reading->percent);
}

WRITER(write_clock)
{
    if (ROW->reading->core_mhz)
        buf_number(out, ROW->reading->core_mhz);
}

void format_gpu_links(struct buf *out, const GpuInfo *gpu)
{
    for (uint32_t below = UINT32_MAX, most;; below = most) {
        SCOPED(numbers, peers);
        most = 0;
        for (size_t i = 0; i < gpu->n_links; i++)
            if (gpu->links[i] < below)
                most = MAX(most, gpu->links[i]);
        if (!most)
            return;
        for (uint32_t i = 0; i < gpu->n_links; i++)
            if (gpu->links[i] == most)
                VEC_PUSH(&peers, i);
        buf_puts(out, below == UINT32_MAX ? "" : ",");
        ranges_format(out, peers.items, peers.count);
        buf_printf(out, "(x%u)", most);
    }
}

WRITER(write_links)
{
    format_gpu_links(out, ROW->gpu);
}

WRITER(write_state)
{
    buf_puts(out, gpu_state_name(ROW->gpu));
}

static const char *holder_text(const GpuHolder *holder, const struct field *field)
{
    return *(char *const *)((const char *)holder + field->offset);
}

WRITER(write_holders)
{
    for (size_t i = 0; i < ROW->gpu->n_holders; i++) {
        size_t first = 0;
        while (!streq(holder_text(ROW->gpu->holders[first], field), holder_text(ROW->gpu->holders[i], field)))
            first++;
        buf_puts(out, i && first == i ? "," : "");
        buf_puts_printable(out, first == i ? holder_text(ROW->gpu->holders[i], field) : "");
    }
}

/* Until its last job ends. */
WRITER(write_time_left)
{
    int64_t end = 0;
    for (size_t i = 0; i < ROW->gpu->n_holders; i++)
        end = MAX(end, ROW->gpu->holders[i]->end_time ? ROW->gpu->holders[i]->end_time : NEVER);
    if (end == NEVER)
        buf_puts(out, "UNLIMITED");
    else if (end)
        format_seconds(out, MAX(0, end - ROW->now), SPAN_SHORT);
}

WRITER(write_note)
{
    SCOPED(buf, note);
    int64_t idle_s = gpu_idle_s(ROW->gpu, ROW->now);
    buf_puts(&note, ROW->gpu->state == GPU_INFO__STATE__busy && ROW->reading->n_strays ? "" : ROW->gpu->reason);
    for (size_t i = 0; i < ROW->reading->n_strays; i++) {
        const Stray *stray = ROW->reading->strays[i];
        buf_separate(&note, "; ");
        buf_printf(&note, "stray process %u", stray->pid);
        if (*stray->name)
            buf_printf(&note, " (%s, uid %u)", stray->name, stray->uid);
    }
    if (idle_s > 0) {
        buf_separate(&note, "; ");
        buf_puts(&note, "idle for ");
        format_seconds(&note, idle_s, SPAN_SHORT);
    }
    buf_puts_printable(out, buf_text(&note));
}

#define TEXT(member) write_text, offsetof(GpuInfo, member), "-"
#define HOLDERS(member) write_holders, offsetof(GpuHolder, member), "-"

enum { IDENTITY = 1 };

static const struct field fields[] = {
    {"", 0, "NODE", TEXT(node)},
    {"", 0, "GPU", write_index},
    {"", 0, "TYPE", TEXT(type)},
    {"", 0, "MEMORY", write_memory, 0, "-"},
    {"", 0, "USE", write_use, 0, "-"},
    {"", 0, "MHZ", write_clock, 0, "-"},
    {"", 0, "LINKS", write_links, 0, "-"},
    {"", 0, "STATE", write_state},
    {"", 0, "JOB", HOLDERS(job)},
    {"", 0, "USER", HOLDERS(user)},
    {"", 0, "TIME_LEFT", write_time_left, 0, "-"},
    {"", 0, "FILE", TEXT(file), .flags = IDENTITY},
    {"", 0, "PCI", TEXT(pci), .flags = IDENTITY},
    {"", 0, "UUID", TEXT(uuid), .flags = IDENTITY},
    {"", 0, "NOTE", write_note},
};

static struct gpu_row row_of(const GpuInfo *gpu, int64_t now)
{
    static const GpuReading unread = GPU_READING__INIT;
    return (struct gpu_row){.gpu = gpu, .reading = gpu->reading ? gpu->reading : &unread, .now = now};
}

static void write_line(struct buf *out, const struct columns *columns, const struct gpu_row *row)
{
    columns_write(out, columns, row);
    while (out->size && strchr(" \n", out->data[out->size - 1]))
        buf_resize(out, out->size - 1);
    buf_puts(out, "\n");
}

static void write_summary(struct buf *out, const GpuList *list)
{
    SCOPED(gpu_tallies, tallies);
    gpu_tallies_count(&tallies, list);
    buf_puts(out, "\nFree:");
    VEC_EACH (tally, &tallies) {
        buf_printf(out, "%s %u of %u ", tally == tallies.items ? "" : ",", tally->free, tally->all);
        buf_puts_printable(out, text_or(tally->type, tallies.count > 1 ? "untyped" : "GPUs"));
    }
    buf_puts(out, list->emulated ? "\nThese GPUs are emulated: no work runs on them, so their use is not measured.\n"
                                 : "\n");
}

void format_gpu_table(struct buf *out, const GpuList *list, int64_t now, bool identities)
{
    SCOPED(columns, columns);
    if (!list->n_gpus) {
        buf_puts(out, "This cluster has no GPUs.\n");
        return;
    }
    columns.prefix = "";
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        if (identities || !(field->flags & IDENTITY))
            VEC_PUSH(&columns.list, (struct column){.field = field,
                                                    .width = strlen(field->title),
                                                    .right = false,
                                                    .fits_widest = true,
                                                    .suffix = "  "});
    for (size_t i = 0; i < list->n_gpus; i++)
        columns_fit(&columns, (struct gpu_row[]){row_of(list->gpus[i], now)});
    write_line(out, &columns, NULL);
    for (size_t i = 0; i < list->n_gpus; i++)
        write_line(out, &columns, (struct gpu_row[]){row_of(list->gpus[i], now)});
    write_summary(out, list);
}
