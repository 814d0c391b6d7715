#include "lib/model/gpu_freq.h"

#include "lib/base/text.h"

static bool read_speed(const char *text, struct speed *speed)
{
    static const char *const names[] = {
        [SPEED_LOW] = "low", [SPEED_MEDIUM] = "medium", [SPEED_HIGH_M1] = "highm1", [SPEED_HIGH] = "high"};
    for (enum speed_kind kind = SPEED_LOW; kind < SPEED_MHZ; kind++) {
        if (strcaseeq(text, names[kind])) {
            *speed = (struct speed){kind};
            return true;
        }
    }
    speed->kind = SPEED_MHZ;
    return parse_u32(text, &speed->mhz) && speed->mhz;
}

bool gpu_freq_parse(const char *text, struct gpu_freq *freq)
{
    SCOPED(arena, arena);
    SCOPED(words, words);
    *freq = (struct gpu_freq){0};
    text_split(&arena, text, ",", &words);
    VEC_EACH (word, &words) {
        const char *memory = text_after(*word, "memory=");
        const char *core = text_or(text_after(*word, "graphics="), *word);
        struct speed *speed = memory ? &freq->memory : &freq->core;
        if (strcaseeq(*word, "verbose"))
            freq->verbose = true;
        else if (!read_speed(memory ? memory : core, speed))
            return false;
    }
    return true;
}

uint32_t speed_resolve(struct speed speed, const struct numbers *levels)
{
    size_t last = levels->count - 1;
    uint32_t low = levels->items[0];
    uint32_t high = levels->items[last];
    uint32_t best = low;
    if (speed.kind == SPEED_HIGH_M1)
        return levels->items[last - (last > 0)];
    uint32_t wanted;
    if (speed.kind == SPEED_LOW)
        wanted = low;
    else if (speed.kind == SPEED_HIGH)
        wanted = high;
    else if (speed.kind == SPEED_MEDIUM)
        wanted = low + (high - low) / 2;
    else
        wanted = speed.mhz;
    VEC_EACH (level, levels)
        if (llabs((int64_t)*level - wanted) <= llabs((int64_t)best - wanted))
            best = *level;
    return best;
}
