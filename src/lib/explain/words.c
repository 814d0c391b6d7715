#include "lib/explain/words.h"

#include "lib/base/dates.h"
#include "lib/model/gpu_parts.h"

void format_moment(struct buf *out, int64_t time, int64_t now)
{
    format_date_iso(out, time);
    if (time <= now)
        return;
    buf_puts(out, " (in ");
    format_seconds(out, time - now, SPAN_SHORT);
    buf_puts(out, ")");
}

const char *list_separator(size_t index, size_t count)
{
    if (!index)
        return "";
    return index + 1 == count ? " and " : ", ";
}

void format_job_ids(struct buf *out, const struct numbers *ids)
{
    enum { MAX_NAMED = 3 };
    size_t named = ids->count > MAX_NAMED + 1 ? MAX_NAMED : ids->count;
    if (ids->count)
        buf_puts(out, ids->count > 1 ? "jobs " : "job ");
    for (size_t i = 0; i < named; i++)
        buf_printf(out, "%s%u", list_separator(i, ids->count), ids->items[i]);
    if (named < ids->count)
        buf_printf(out, " and %zu more", ids->count - named);
}

void format_totals(struct buf *out, struct totals totals)
{
    double gpus = totals_gpus(totals);
    buf_printf(out, "%u CPU%s%s", totals.cpus, totals.cpus == 1 ? "" : "s", gpus > 0 ? ", " : " and ");
    format_megabytes(out, totals.mem_mb);
    if (gpus > 0) {
        buf_puts(out, " and ");
        format_gpu_count(out, gpus);
        buf_puts(out, gpus < 1 ? " of a GPU" : gpus > 1 ? " GPUs" : " GPU");
    }
    if (totals.nodes > 1)
        buf_printf(out, " on %u nodes", totals.nodes);
}
