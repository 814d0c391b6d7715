#include "lib/gpu/amd_clocks.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/model/record.h"

#define MODE "power_dpm_force_performance_level"

static const char *const tables[] = {[CLOCK_CORE] = "pp_dpm_sclk", [CLOCK_MEMORY] = "pp_dpm_mclk"};

static bool write_setting(const char *dir, const char *name, const char *text, struct error *err)
{
    if (sysfs_write(dir, name, text))
        return true;
    if ((errno != EACCES && errno != EPERM) || geteuid() == 0)
        return FAIL(err, "writing %s fails: %s", name, strerror(errno));
    return FAIL(err, ONLY_ROOT);
}

/* Lines such as "1: 1700Mhz *", in order of level. The one for deep sleep has no number, and cannot be chosen. */
bool amd_levels(const struct card *card, enum clock clock, UNUSED uint32_t memory_mhz, struct numbers *levels,
                struct error *err)
{
    SCOPED(arena, arena);
    const char *table = sysfs_text(&arena, card->dir, tables[clock]);
    for (uint64_t mhz;;) {
        const char *text = text_field(&arena, table, arena_printf(&arena, "%zu:", levels->count));
        if (!scan_number(&text, UINT32_MAX, &mhz))
            return levels->count || FAIL(err, "this card or its driver does not support it");
        VEC_PUSH(levels, (uint32_t)mhz);
    }
}

bool amd_set_clock(const struct card *card, enum clock clock, uint32_t mhz, struct intent *intent, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(numbers, levels);
    const char *mode = sysfs_text(&arena, card->dir, MODE);
    size_t level = 0;
    if (!amd_levels(card, clock, 0, &levels, err))
        return false;
    while (level + 1 < levels.count && levels.items[level] != mhz)
        level++;
    /* What was chosen in these modes cannot be read back, so it could not be restored. */
    if (!*intent->undo->mode && (!*mode || list_has("manual,perf_determinism", mode)))
        return *mode ? FAIL(err, "the site has set its clocks by hand") : FAIL(err, "%s cannot be read", MODE);
    if (!*intent->undo->mode) {
        record_set_text(&intent->undo->mode, mode);
        if (!intent->keep(intent->context, err) || !write_setting(card->dir, MODE, "manual", err)) {
            record_set_text(&intent->undo->mode, "");
            return false;
        }
    }
    return write_setting(card->dir, tables[clock], arena_printf(&arena, "%zu", level), err);
}

bool amd_reset_clocks(const struct card *card, Undo *undo, struct error *err)
{
    if (*undo->mode && !write_setting(card->dir, MODE, undo->mode, err))
        return false;
    record_set_text(&undo->mode, "");
    return true;
}

bool amd_power_range(const struct card *card, uint32_t *least_mw, uint32_t *now_mw, struct error *err)
{
    SCOPED(arena, arena);
    const char *sensors = amd_sensors(&arena, card);
    uint64_t least, now;
    if (!*sensors || !sysfs_number(sensors, "power1_cap", &now) || !sysfs_number(sensors, "power1_cap_min", &least))
        return FAIL(err, "this card or its driver does not support it");
    *least_mw = (uint32_t)(least / 1000);
    *now_mw = (uint32_t)(now / 1000);
    return true;
}

bool amd_set_power(const struct card *card, uint32_t mw, struct error *err)
{
    SCOPED(arena, arena);
    return write_setting(amd_sensors(&arena, card), "power1_cap", arena_printf(&arena, "%" PRIu64, mw * UINT64_C(1000)),
                         err);
}

const char *amd_sensors(struct arena *arena, const struct card *card)
{
    SCOPED(words, names);
    const char *dir = path_join(arena, card->dir, "hwmon");
    dir_list(arena, dir, &names);
    return names.count ? path_join(arena, dir, names.items[0]) : "";
}
