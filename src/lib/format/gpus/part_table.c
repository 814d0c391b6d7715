#include "lib/format/gpus/part_table.h"

#include "lib/format/gpus/bookings.h"
#include "lib/format/sheet.h"
#include "lib/model/gpu_parts.h"

static const struct field fields[] = {
    CELL("gpu", "SHARED", 0),    CELL("job", "JOB", 0),   CELL("user", "USER", 0), CELL("part", "PART", 0),
    CELL("booked", "BOOKED", 0), CELL("used", "USED", 0), CELL("use", "USE", 0),
};

static void set_memory(struct sheet *sheet, const char *name, bool is_known, uint64_t mb)
{
    SCOPED(buf, text);
    format_gpu_memory(&text, mb);
    sheet_set_text(sheet, name, is_known ? text.data : "-");
}

/* A sum is known only if each of its terms is. */
static void set_readings(struct sheet *sheet, GpuHolder *const *holders, size_t count)
{
    size_t sized = 0, timed = 0;
    uint64_t used_mb = 0;
    uint32_t percent = 0;
    for (size_t i = 0; i < count; i++) {
        const JobReading *reading = holders[i]->reading ? holders[i]->reading : &(JobReading)JOB_READING__INIT;
        sized += reading->sized_case != 0;
        timed += reading->timed_case != 0;
        used_mb += reading->sized_case ? reading->used_mb : 0;
        percent += reading->timed_case ? MIN(reading->percent, 100) : 0;
    }
    set_memory(sheet, "used", sized == count, used_mb);
    if (timed == count)
        sheet_set(sheet, "use", "%u%%", MIN(percent, 100));
    else
        sheet_set_text(sheet, "use", "-");
}

static void add_row(struct sheet *sheet, const GpuInfo *gpu, size_t first, size_t count)
{
    SCOPED(buf, part);
    struct gpu_booking booking = gpu_booking_of(gpu, first, count);
    format_gpu_count(&part, booking.fraction);
    sheet_add_row(sheet);
    sheet_set(sheet, "gpu", "%s:%u", gpu->node, gpu->index);
    if (count == 1)
        sheet_set_text(sheet, "job", gpu->holders[first]->job);
    else
        sheet_set(sheet, "job", "+%zu", count);
    sheet_set_text(sheet, "user", count == 1 ? gpu->holders[first]->user : "-");
    sheet_set_text(sheet, "part", part.data);
    set_memory(sheet, "booked", booking.mb, booking.mb);
    set_readings(sheet, gpu->holders + first, count);
}

void format_part_table(struct buf *out, const GpuList *list, bool all)
{
    SCOPED(sheet, sheet);
    SCOPED(columns, columns);
    bool has_summed = false;
    for (size_t i = 0; i < list->n_gpus; i++) {
        const GpuInfo *gpu = list->gpus[i];
        size_t named = all ? gpu->n_holders : gpu_few_holders(gpu);
        if (!gpu_is_divided(gpu))
            continue;
        for (size_t holder = 0; holder < named; holder++)
            add_row(&sheet, gpu, holder, 1);
        if (named < gpu->n_holders)
            add_row(&sheet, gpu, named, gpu->n_holders - named);
        has_summed |= named < gpu->n_holders;
    }
    if (!sheet.rows.count)
        return;
    for (const struct field *field = fields; field < fields + COUNT(fields); field++)
        VEC_PUSH(&columns.list,
                 (struct column){.field = field, .width = strlen(field->title), .fits_widest = true, .suffix = "  "});
    VEC_EACH (row, &sheet.rows)
        columns_fit(&columns, row);
    buf_puts(out, "\n");
    columns_write_trimmed(out, &columns, NULL);
    VEC_EACH (row, &sheet.rows)
        columns_write_trimmed(out, &columns, row);
    buf_puts(out, has_summed ? "`berth gpus --long` lists every job.\n" : "");
}
