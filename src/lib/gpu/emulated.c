#include "lib/gpu/emulated.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/gpu/emulated_loads.h"

enum { DEFAULT_MHZ = 1095, LEAST_MHZ = 210, MAX_MHZ = 1410, STEP_MHZ = 15, MEMORY_MHZ = 1215 };
enum { LEAST_MW = 100000, DEFAULT_MW = 400000 };
/* Above the idle power: for waiting in a kernel that does nothing, and for full work, which swings. */
enum { HUNG_MW = 30000, LEAST_WORK_MW = 270000, SWING_MW = 60000 };

static struct {
    const char *dir;
    char *const *uuids;
    size_t count;
    VEC(struct card_event) events;
} emulated;

void emulated_provide(const char *dir, char *const *uuids, size_t count)
{
    emulated.dir = dir;
    emulated.uuids = uuids;
    emulated.count = count;
}

void emulated_announce(size_t index, uint32_t xid)
{
    VEC_PUSH(&emulated.events,
             (struct card_event){.index = index, .instance = {EVERY_INSTANCE, EVERY_INSTANCE}, .xid = xid});
}

static bool emulated_next_event(struct card_event *event)
{
    if (!emulated.events.count) {
        VEC_FREE(&emulated.events);
        return false;
    }
    *event = emulated.events.items[0];
    memmove(emulated.events.items, emulated.events.items + 1, --emulated.events.count * sizeof(*event));
    return true;
}

static enum presence emulated_open(UNUSED struct error *err)
{
    return VENDOR_OPEN;
}

static size_t emulated_count(void)
{
    return emulated.count;
}

static bool emulated_identify(size_t index, struct arena *arena, struct cards *cards)
{
    struct card *card = cards_add(cards, &emulated_vendor, index, arena);
    card->found->uuid = arena_strdup(arena, emulated.uuids[index]);
    card->dir = path_join(arena, emulated.dir, card->found->uuid);
    return true;
}

static uint32_t get(const struct card *card, const char *name, uint32_t if_not_set)
{
    uint64_t value;
    return sysfs_number(card->dir, name, &value) ? (uint32_t)value : if_not_set;
}

static bool put(const struct card *card, const char *name, uint32_t value, struct error *err)
{
    SCOPED(arena, arena);
    if (dir_make(card->dir, 0755) &&
        file_replace(path_join(&arena, card->dir, name), arena_printf(&arena, "%u\n", value), 0644))
        return true;
    return FAIL(err, "cannot write in %s: %s", card->dir, strerror(errno));
}

/* As a suspended job's is. It keeps its memory, and runs nothing. */
static bool is_stopped(uint32_t pid)
{
    SCOPED(arena, arena);
    return *text_field(&arena, sysfs_text(&arena, arena_printf(&arena, "/proc/%u", pid), "status"), "State:") == 'T';
}

/* Loads that want more than all of the time take turns. Returns the percentage that they have together. */
static uint32_t share_time(struct emulated_loads *loads)
{
    uint32_t wanted = 0;
    VEC_EACH (load, loads) {
        if (is_stopped(load->pid))
            load->percent = 0;
        wanted += load->percent;
    }
    VEC_EACH (load, loads)
        if (wanted > 100)
            load->percent = (uint32_t)divide_up((uint64_t)load->percent * 100, wanted);
    return MIN(wanted, 100);
}

/* Work moves memory, and its power is high and never steady. A hung kernel is as busy, and shows neither. */
static void observe_power(GpuReading *reading, uint32_t hung_percent)
{
    enum { SWING_STEP_MS = 100, SWING_STEPS = 61, STRIDE = 23, MEMORY_SHARE = 60 };
    uint32_t working_percent = reading->percent - MIN(hung_percent, reading->percent);
    uint32_t phase = (uint32_t)(clock_steady_ms() / SWING_STEP_MS * STRIDE % SWING_STEPS);
    uint32_t work_mw = LEAST_WORK_MW + SWING_MW * phase / SWING_STEPS;
    uint32_t mw = EMULATED_IDLE_MW + (work_mw * working_percent + HUNG_MW * (reading->percent - working_percent)) / 100;
    reading->power_mw = MIN(mw, reading->power_limit_mw);
    reading->streamed_case = GPU_READING__STREAMED_MEMORY_PERCENT;
    reading->memory_percent = (uint32_t)divide_up((uint64_t)working_percent * MEMORY_SHARE, 100);
}

static void emulated_observe(const struct card *card, struct observation *seen)
{
    SCOPED(emulated_loads, loads);
    GpuReading *reading = &seen->reading;
    uint32_t hung_percent = 0;
    reading->core_mhz = get(card, "core_mhz", DEFAULT_MHZ);
    reading->memory_mhz = MEMORY_MHZ;
    reading->power_limit_mw = get(card, "power_limit_mw", DEFAULT_MW);

    emulated_loads_read(emulated.dir, card->found->uuid, &loads);
    reading->timed_case = GPU_READING__TIMED_PERCENT;
    reading->percent = share_time(&loads);
    reading->sized_case = GPU_READING__SIZED_USED_MB;
    seen->lists_processes = seen->times_processes = true;
    VEC_EACH (load, &loads) {
        reading->used_mb += load->mem_mb;
        hung_percent += load->is_hung ? load->percent : 0;
        VEC_PUSH(&seen->processes,
                 (struct gpu_process){
                     .pid = load->pid, .is_sized = true, .bytes = load->mem_mb << 20, .percent = load->percent});
    }
    observe_power(reading, hung_percent);
}

static bool emulated_levels(UNUSED const struct card *card, enum clock clock, UNUSED uint32_t memory_mhz,
                            struct numbers *levels, UNUSED struct error *err)
{
    if (clock == CLOCK_MEMORY)
        VEC_PUSH(levels, MEMORY_MHZ);
    for (uint32_t mhz = LEAST_MHZ; clock == CLOCK_CORE && mhz <= MAX_MHZ; mhz += STEP_MHZ)
        VEC_PUSH(levels, mhz);
    return true;
}

/* The memory has one speed, and so is never set. */
static bool emulated_set_clock(const struct card *card, UNUSED enum clock clock, uint32_t mhz, struct intent *intent,
                               struct error *err)
{
    intent->undo->core_lock = true;
    intent->undo->core_lock = intent->keep(intent->context, err) && put(card, "core_mhz", mhz, err);
    return intent->undo->core_lock;
}

static bool emulated_reset_clocks(const struct card *card, Undo *undo, struct error *err)
{
    undo->core_lock = undo->core_lock && !put(card, "core_mhz", DEFAULT_MHZ, err);
    return !undo->core_lock;
}

static bool emulated_power_range(const struct card *card, uint32_t *least_mw, uint32_t *now_mw,
                                 UNUSED struct error *err)
{
    *least_mw = LEAST_MW;
    *now_mw = get(card, "power_limit_mw", DEFAULT_MW);
    return true;
}

static bool emulated_set_power(const struct card *card, uint32_t mw, struct error *err)
{
    return put(card, "power_limit_mw", mw, err);
}

const struct vendor emulated_vendor = {
    .name = "emulated",
    .open = emulated_open,
    .count = emulated_count,
    .identify = emulated_identify,
    .wire = NULL,
    .close = NULL,
    .observe = emulated_observe,
    .next_event = emulated_next_event,
    .levels = emulated_levels,
    .set_clock = emulated_set_clock,
    .reset_clocks = emulated_reset_clocks,
    .power_range = emulated_power_range,
    .set_power = emulated_set_power,
};
