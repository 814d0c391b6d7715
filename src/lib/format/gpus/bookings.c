#include "lib/format/gpus/bookings.h"

#include <inttypes.h>

#include "lib/model/gpu_parts.h"
#include "lib/model/record.h"

bool gpu_is_divided(const GpuInfo *gpu)
{
    return gpu->n_holders && gpu->holders[0]->billionths;
}

bool gpu_booking_is_known(const GpuInfo *gpu)
{
    return gpu->limited_case || gpu->state == GPU_INFO__STATE__free || gpu->state == GPU_INFO__STATE__allocated;
}

struct gpu_booking gpu_booking_of(const GpuInfo *gpu, size_t first, size_t count)
{
    uint64_t billionths = 0, mb = 0;
    for (size_t i = first; i < first + count; i++) {
        const GpuHolder *holder = gpu->holders[i];
        if (!holder->billionths)
            return (struct gpu_booking){1, gpu->bookable_mb ? gpu->bookable_mb : gpu->mem_mb};
        billionths += holder->billionths;
        mb += holder->part_mb ? holder->part_mb : amount_in(holder->billionths, gpu->bookable_mb);
    }
    /* Parts are rounded down to billionths, so three thirds would otherwise fall short of one. */
    enum { STEP = 1000 };
    uint64_t rounded = (billionths + STEP / 2) / STEP * STEP;
    return (struct gpu_booking){(double)rounded / WHOLE_GPU, mb};
}

struct gpu_booking gpu_booking(const GpuInfo *gpu)
{
    return gpu_booking_of(gpu, 0, gpu->n_holders);
}

size_t gpu_few_holders(const GpuInfo *gpu)
{
    return gpu->n_holders <= FEW_HOLDERS ? gpu->n_holders : FEW_HOLDERS - 1;
}

const char *gpu_enforcement_name(const GpuInfo *gpu)
{
    return gpu->limited_case ? record_enum_name(&gpu_limit__descriptor, (int)gpu->limit) : "";
}

void format_gpu_memory(struct buf *out, uint64_t mb)
{
    if (mb < 1024)
        buf_printf(out, "%" PRIu64 "M", mb);
    else
        buf_printf(out, "%.*fG", mb % 1024 != 0, (double)mb / 1024);
}

void format_booking(struct buf *out, struct gpu_booking booking)
{
    if (booking.mb) {
        format_gpu_memory(out, booking.mb);
        buf_puts(out, " (");
    }
    format_gpu_count(out, booking.fraction);
    buf_puts(out, booking.mb ? ")" : "");
}

void format_holder_part(struct buf *out, const GpuInfo *gpu, size_t index)
{
    const JobReading *reading = gpu->holders[index]->reading;
    format_booking(out, gpu_booking_of(gpu, index, 1));
    if (reading && reading->sized_case) {
        buf_puts(out, ", using ");
        format_gpu_memory(out, reading->used_mb);
    }
    if (reading && reading->timed_case)
        buf_printf(out, ", %u%% busy", reading->percent);
}

void format_gpu_booked(struct buf *out, const GpuInfo *gpu)
{
    buf_printf(out, "%zu %s ", gpu->n_holders, gpu->n_holders == 1 ? "job has" : "jobs have");
    format_booking(out, gpu_booking(gpu));
    if (gpu->limited_case)
        buf_printf(out, ", limit: %s", gpu_enforcement_name(gpu));
}
