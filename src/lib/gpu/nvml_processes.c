#include "lib/gpu/nvml_processes.h"

#include <limits.h>

#include "lib/base/dates.h"
#include "lib/gpu/nvml_library.h"

enum { MAX_PROCESSES = 4096 };
/* The driver takes a sample every 1/6 to 1 s, by the card. Asked any sooner, it would seem to say that nothing ran. */
enum { SAMPLE_PERIOD_MS = 1000 };

/* A card's last answer about the time that its processes take. */
struct timing {
    nvmlDevice_t handle;
    int64_t asked_ms;
    unsigned long long last_stamp;
    bool is_known;
    VEC(nvmlProcessUtilizationSample_t) samples;
};

static VEC(struct timing) timings;

void nvml_forget_processes(void)
{
    VEC_EACH (timing, &timings)
        VEC_FREE(&timing->samples);
    VEC_FREE(&timings);
}

bool nvml_can_list_processes(const struct card *card)
{
    unsigned count = 0;
    nvmlReturn_t result = NVML(DeviceGetComputeRunningProcesses_v2, card->handle, &count, &(nvmlProcessInfo_t){0});
    return !nvml_is_unsupported(result) && result != NVML_ERROR_NO_PERMISSION;
}

typedef nvmlReturn_t process_lister(nvmlDevice_t, unsigned *, nvmlProcessInfo_t *);

static nvmlReturn_t add_listed(process_lister *list, const struct card *card, bool draws, struct gpu_processes *all)
{
    static nvmlProcessInfo_t listed[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    nvmlReturn_t result = list ? list(card->handle, &count, listed) : NVML_ERROR_FUNCTION_NOT_FOUND;
    for (unsigned i = 0; !result && i < MIN(count, MAX_PROCESSES); i++) {
        bool is_sized = listed[i].usedGpuMemory != ULLONG_MAX;
        VEC_PUSH(all, (struct gpu_process){.pid = listed[i].pid,
                                           .draws = draws,
                                           .is_sized = is_sized,
                                           .bytes = is_sized ? listed[i].usedGpuMemory : 0});
    }
    return result;
}

static int by_pid(const void *a, const void *b)
{
    return COMPARE(((const struct gpu_process *)a)->pid, ((const struct gpu_process *)b)->pid);
}

/* Each list that has a process gives all of its memory. */
static void merge_repeats(struct gpu_processes *all)
{
    size_t kept = 0;
    VEC_SORT(all, by_pid);
    VEC_EACH (process, all) {
        if (!kept || all->items[kept - 1].pid != process->pid)
            all->items[kept++] = *process;
        struct gpu_process *first = &all->items[kept - 1];
        first->draws |= process->draws;
        first->is_sized |= process->is_sized;
        first->bytes = MAX(first->bytes, process->bytes);
    }
    all->count = kept;
}

static struct timing *timing_of(nvmlDevice_t handle)
{
    VEC_EACH (timing, &timings)
        if (timing->handle == handle)
            return timing;
    VEC_PUSH(&timings, (struct timing){.handle = handle});
    return &timings.items[timings.count - 1];
}

/* Only a process that has run something has a sample. Some cards never give one, so a busy card with none is not
 * believed. */
static void ask_timing(struct timing *timing, bool is_busy)
{
    static nvmlProcessUtilizationSample_t samples[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    nvmlReturn_t result = NVML(DeviceGetProcessUtilization, timing->handle, samples, &count, timing->last_stamp);
    timing->asked_ms = clock_steady_ms();
    timing->samples.count = 0;
    for (unsigned i = 0; !result && i < MIN(count, MAX_PROCESSES); i++) {
        VEC_PUSH(&timing->samples, samples[i]);
        timing->last_stamp = MAX(timing->last_stamp, samples[i].timeStamp);
    }
    timing->is_known = timing->samples.count || (!is_busy && (!result || result == NVML_ERROR_NOT_FOUND));
}

static void time_processes(const struct card *card, struct observation *seen)
{
    struct timing *timing = timing_of(card->handle);
    if (!timing->asked_ms || clock_steady_ms() - timing->asked_ms >= SAMPLE_PERIOD_MS)
        ask_timing(timing, seen->reading.percent > 0);
    seen->times_processes = timing->is_known;
    VEC_EACH (sample, &timing->samples) {
        struct gpu_process *process = bsearch(&(struct gpu_process){.pid = sample->pid}, seen->processes.items,
                                              seen->processes.count, sizeof(*process), by_pid);
        if (process)
            process->percent = MIN(sample->smUtil, 100);
    }
}

/* Of those that work through MPS, the first list has only the server. */
void nvml_observe_processes(const struct card *card, struct observation *seen)
{
    struct gpu_processes *all = &seen->processes;
    if (add_listed(nvml.DeviceGetComputeRunningProcesses_v2, card, false, all))
        return;
    nvmlReturn_t of_mps =
        all->count ? add_listed(nvml.DeviceGetMPSComputeRunningProcesses_v2, card, false, all) : NVML_SUCCESS;
    add_listed(nvml.DeviceGetGraphicsRunningProcesses_v2, card, true, all);
    merge_repeats(all);
    seen->lists_processes = !of_mps || nvml_is_unsupported(of_mps);
    if (seen->wants_times && all->count && card->handle == card->whole)
        time_processes(card, seen);
}
