#include "lib/format/gpus/gpus_json.h"

#include "lib/base/text.h"
#include "lib/format/gpus/bookings.h"
#include "lib/format/gpus/gpu_table.h"
#include "lib/format/json.h"

static json_t *describe_holder(const GpuInfo *gpu, size_t index, int64_t now)
{
    const GpuHolder *holder = gpu->holders[index];
    const JobReading *reading = holder->reading ? holder->reading : &(JobReading)JOB_READING__INIT;
    bool is_known = gpu_booking_is_known(gpu);
    struct gpu_booking booking = gpu_booking_of(gpu, index, 1);
    json_t *object = json_pack("{sIsosososo}", "job", (json_int_t)holder->job_id, "name", json_text(holder->name),
                               "user", json_text(holder->user), "time_left_s",
                               json_count_if(holder->end_time, (uint64_t)MAX(0, holder->end_time - now)), "slices",
                               json_count_if(holder->slices, holder->slices));
    json_object_set_new(object, "fraction", is_known ? json_real(booking.fraction) : json_null());
    json_object_set_new(object, "memory_mb", json_count_if(is_known && booking.mb, booking.mb));
    json_object_set_new(object, "memory_used_mb", json_count_if(reading->sized_case, reading->used_mb));
    json_object_set_new(object, "utilization_percent", json_count_if(reading->timed_case, reading->percent));
    return object;
}

static void add_holders(json_t *object, const GpuInfo *gpu, int64_t now)
{
    json_t *ids = json_array();
    json_t *holders = json_array();
    bool is_known = gpu_booking_is_known(gpu);
    struct gpu_booking booking = gpu_booking(gpu);
    for (size_t i = 0; i < gpu->n_holders; i++) {
        json_array_append_new(ids, json_integer(gpu->holders[i]->job_id));
        json_array_append_new(holders, describe_holder(gpu, i, now));
    }
    json_object_set_new(object, "jobs", ids);
    json_object_set_new(object, "holders", holders);
    json_object_set_new(object, "booked_fraction", is_known ? json_real(booking.fraction) : json_null());
    json_object_set_new(object, "booked_mb", json_count_if(is_known && (booking.mb || gpu->mem_mb), booking.mb));
    json_object_set_new(object, "enforcement", json_text_or_null(gpu_enforcement_name(gpu)));
}

static void add_reading(json_t *object, const GpuInfo *gpu, int64_t now)
{
    const GpuReading *reading = gpu->reading ? gpu->reading : &(GpuReading)GPU_READING__INIT;
    int64_t idle_s = gpu_idle_s(gpu, now);
    json_t *strays = json_array();
    for (size_t i = 0; i < reading->n_strays; i++) {
        const Stray *stray = reading->strays[i];
        json_array_append_new(strays, json_pack("{sIsoso}", "pid", (json_int_t)stray->pid, "name",
                                                json_text_or_null(stray->name), "uid",
                                                json_count_if(*stray->name, stray->uid)));
    }
    json_object_set_new(object, "clock_mhz", json_count_if(reading->core_mhz, reading->core_mhz));
    json_object_set_new(object, "memory_clock_mhz", json_count_if(reading->memory_mhz, reading->memory_mhz));
    json_object_set_new(object, "utilization_percent", json_count_if(reading->timed_case, reading->percent));
    json_object_set_new(object, "memory_used_mb", json_count_if(reading->sized_case, reading->used_mb));
    json_object_set_new(object, "power_w", json_count_if(reading->power_mw, (reading->power_mw + 500) / 1000));
    json_object_set_new(object, "power_limit_w",
                        json_count_if(reading->power_limit_mw, reading->power_limit_mw / 1000));
    json_object_set_new(object, "idle_s", json_count_if(idle_s >= 0, (uint64_t)idle_s));
    json_object_set_new(object, "strays", strays);
}

static json_t *describe(const GpuInfo *gpu, bool emulated, int64_t now)
{
    json_t *object = json_object();
    json_t *links = json_array();
    for (size_t i = 0; i < gpu->n_links; i++)
        json_array_append_new(links, json_integer(gpu->links[i]));
    json_object_set_new(object, "node", json_text(gpu->node));
    json_object_set_new(object, "index", json_integer(gpu->index));
    json_object_set_new(object, "uuid", json_text_or_null(gpu->uuid));
    json_object_set_new(object, "type", json_text_or_null(gpu->type));
    json_object_set_new(object, "model", json_text_or_null(gpu->model));
    json_object_set_new(object, "file", json_text_or_null(gpu->file));
    json_object_set_new(object, "pci", json_text_or_null(gpu->pci));
    json_object_set_new(object, "emulated", json_boolean(emulated));
    json_object_set_new(object, "memory_mb", json_count_if(gpu->mem_mb, gpu->mem_mb));
    json_object_set_new(object, "links", links);
    json_object_set_new(object, "state", json_string(gpu_state_name(gpu)));
    json_object_set_new(object, "reason", json_text_or_null(gpu->reason));
    add_holders(object, gpu, now);
    add_reading(object, gpu, now);
    return object;
}

void format_gpu_json(struct buf *out, const GpuList *list, int64_t now)
{
    SCOPED(arena, arena);
    SCOPED(words, lines);
    SCOPED(gpu_tallies, tallies);
    json_t *gpus = json_array();
    json_t *types = json_array();
    json_t *notes = json_array();
    for (size_t i = 0; i < list->n_gpus; i++)
        json_array_append_new(gpus, describe(list->gpus[i], list->emulated, now));
    gpu_tallies_count(&tallies, list);
    VEC_EACH (tally, &tallies)
        json_array_append_new(types, json_pack("{sosIsI}", "type", json_text_or_null(tally->type), "free",
                                               (json_int_t)tally->free, "total", (json_int_t)tally->all));
    text_split(&arena, list->notes, "\n", &lines);
    VEC_EACH (line, &lines)
        json_array_append_new(notes, json_text(*line));
    format_json(out, json_pack("{sososo}", "gpus", gpus, "types", types, "notes", notes));
}
