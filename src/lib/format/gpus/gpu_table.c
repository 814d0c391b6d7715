#include "lib/format/gpus/gpu_table.h"

#include <inttypes.h>

#include "lib/base/map.h"
#include "lib/base/ranges.h"
#include "lib/base/units.h"
#include "lib/format/columns.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/gpus/part_table.h"
#include "lib/model/gpu_parts.h"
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

/* Each text once: "7,8,9,+47". */
WRITER(write_holders)
{
    SCOPED(map, seen);
    SCOPED(words, texts);
    for (size_t i = 0; i < ROW->gpu->n_holders; i++) {
        const char *text = holder_text(ROW->gpu->holders[i], field);
        if (!map_get_text(&seen, text))
            VEC_PUSH(&texts, text);
        map_put_text(&seen, text, ROW->gpu->holders[i]);
    }
    /* Only the jobs of a divided GPU have rows of their own. */
    size_t named = texts.count > FEW_HOLDERS && gpu_is_divided(ROW->gpu) ? FEW_HOLDERS - 1 : texts.count;
    for (size_t i = 0; i < named; i++) {
        buf_puts(out, i ? "," : "");
        buf_puts_printable(out, texts.items[i]);
    }
    if (named < texts.count)
        buf_printf(out, ",+%zu", texts.count - named);
}

/* "45/80G", or a fraction if the size is not known. */
WRITER(write_booked)
{
    struct gpu_booking booking = gpu_booking(ROW->gpu);
    if (!gpu_is_divided(ROW->gpu))
        return;
    if (booking.mb && ROW->gpu->mem_mb)
        buf_printf(out, "%.1f/%.0fG", (double)booking.mb / 1024, (double)ROW->gpu->mem_mb / 1024);
    else
        format_gpu_count(out, booking.fraction);
}

WRITER(write_limit)
{
    buf_puts(out, gpu_enforcement_name(ROW->gpu));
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

enum { IDENTITY = 1, OF_PARTS = 2, OF_LIMITS = 4 };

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
    {"", 0, "BOOKED", write_booked, 0, "-", .flags = OF_PARTS},
    {"", 0, "LIMIT", write_limit, 0, "-", .flags = OF_LIMITS},
    {"", 0, "NOTE", write_note},
};

static struct gpu_row row_of(const GpuInfo *gpu, int64_t now)
{
    static const GpuReading unread = GPU_READING__INIT;
    return (struct gpu_row){.gpu = gpu, .reading = gpu->reading ? gpu->reading : &unread, .now = now};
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
    buf_puts(out,
             list->emulated ? "\nThese GPUs are emulated: `berth emulate load` in a job gives them work.\n" : "\n");
}

/* The flags of the columns that have something to show. A limit that all have and none uses is said once, below. */
static unsigned choose_columns(const GpuList *list, bool in_full)
{
    unsigned flags = in_full ? IDENTITY : 0;
    for (size_t i = 0; i < list->n_gpus; i++) {
        const GpuInfo *gpu = list->gpus[i];
        if (gpu_is_divided(gpu))
            flags |= OF_PARTS;
        if (gpu->limited_case && (in_full || gpu_is_divided(gpu) || gpu->limit != list->gpus[0]->limit))
            flags |= OF_LIMITS;
    }
    return flags;
}

void format_gpu_table(struct buf *out, const GpuList *list, int64_t now, bool in_full)
{
    SCOPED(columns, columns);
    if (!list->n_gpus) {
        buf_puts(out, "This cluster has no GPUs.\n");
        return;
    }
    columns.prefix = "";
    unsigned shown = choose_columns(list, in_full);
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        if (!(field->flags & ~shown))
            VEC_PUSH(&columns.list, (struct column){.field = field,
                                                    .width = strlen(field->title),
                                                    .right = false,
                                                    .fits_widest = true,
                                                    .suffix = "  "});
    for (size_t i = 0; i < list->n_gpus; i++)
        columns_fit(&columns, (struct gpu_row[]){row_of(list->gpus[i], now)});
    columns_write_trimmed(out, &columns, NULL);
    for (size_t i = 0; i < list->n_gpus; i++)
        columns_write_trimmed(out, &columns, (struct gpu_row[]){row_of(list->gpus[i], now)});
    format_part_table(out, list, in_full);
    write_summary(out, list);
    if (list->gpus[0]->limited_case && !(shown & OF_LIMITS))
        buf_printf(out, "Limit on a job's part of any of these: %s\n", gpu_enforcement_name(list->gpus[0]));
}
