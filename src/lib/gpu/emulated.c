#include "lib/gpu/emulated.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"

enum { DEFAULT_MHZ = 1095, LEAST_MHZ = 210, MAX_MHZ = 1410, STEP_MHZ = 15, MEMORY_MHZ = 1215 };
enum { LEAST_MW = 100000, DEFAULT_MW = 400000 };

static struct {
    const char *dir;
    char *const *uuids;
    size_t count;
} emulated;

void emulated_provide(const char *dir, char *const *uuids, size_t count)
{
    emulated.dir = dir;
    emulated.uuids = uuids;
    emulated.count = count;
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

static void emulated_observe(const struct card *card, struct observation *seen)
{
    seen->reading.core_mhz = get(card, "core_mhz", DEFAULT_MHZ);
    seen->reading.memory_mhz = MEMORY_MHZ;
    seen->reading.power_limit_mw = get(card, "power_limit_mw", DEFAULT_MW);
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
    .next_event = NULL,
    .levels = emulated_levels,
    .set_clock = emulated_set_clock,
    .reset_clocks = emulated_reset_clocks,
    .power_range = emulated_power_range,
    .set_power = emulated_set_power,
};
