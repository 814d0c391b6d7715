/* bookings: the parts that jobs have of a shared GPU, in the words that every view of it uses. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

/* So many jobs of one GPU are named where there is no room for all. */
enum { FEW_HOLDERS = 4 };

/* What some jobs have of a GPU together. A job that has it whole counts for all of it. */
struct gpu_booking {
    double fraction;
    uint64_t mb; /* 0 if it is not known */
};

bool gpu_is_divided(const GpuInfo *gpu);
/* Slurm, and a controller of an earlier release, do not say how much of a shared GPU is booked. */
bool gpu_booking_is_known(const GpuInfo *gpu);
/* Of `count` of its holders, from `first`. */
struct gpu_booking gpu_booking_of(const GpuInfo *gpu, size_t first, size_t count);
struct gpu_booking gpu_booking(const GpuInfo *gpu);
/* How many of its holders to name. The rest, of which there is never just one, are summed. */
size_t gpu_few_holders(const GpuInfo *gpu);
/* "driver", "dmem", "watch" or "none"; "" if it is not known. */
const char *gpu_enforcement_name(const GpuInfo *gpu);

/* "512M", "5G" or "19.9G" */
void format_gpu_memory(struct buf *out, uint64_t mb);
/* "20G (0.25)", or "0.25" if the memory is not known. */
void format_booking(struct buf *out, struct gpu_booking booking);
/* What the holder has, and what it uses if that is known: "20G (0.25), using 3.1G, 40% busy". */
void format_holder_part(struct buf *out, const GpuInfo *gpu, size_t index);
/* "3 jobs have 60G (0.75), limit: driver" */
void format_gpu_booked(struct buf *out, const GpuInfo *gpu);
