#include "lib/policy/meter.h"

#include <math.h>

struct meter_name meter_name(bool of_qos, uint32_t id)
{
    SCOPED(buf, text);
    struct meter_name name;
    buf_printf(&text, "%c%u", of_qos ? 'q' : 'a', id);
    memcpy(name.text, text.data, text.size + 1);
    return name;
}

void meter_free(void *meter)
{
    struct meter *own = meter;
    VEC_EACH (tally, &own->tallies)
        free(*tally);
    VEC_FREE(&own->tallies);
    free(own);
}

struct tally *meter_tally(struct meter *meter, const char *what)
{
    VEC_EACH (tally, &meter->tallies)
        if (streq((*tally)->what, what))
            return *tally;
    struct tally *tally = xcalloc(1, sizeof(*tally));
    memcpy(tally->what, what, MIN(strlen(what), sizeof(tally->what) - 1));
    tally->meter = meter;
    VEC_PUSH(&meter->tallies, tally);
    return tally;
}

/* What was there decays, and so does each moment's use from when it came. */
double tally_at(const struct tally *tally, double now)
{
    double passed = MAX(0, now - tally->meter->as_of);
    double life = tally->meter->half_life_s / M_LN2;
    if (life == 0)
        return tally->seconds + tally->rate * passed;
    double lost = -expm1(-passed / life);
    return tally->seconds * (1 - lost) + tally->rate * life * lost;
}

void meter_advance(struct meter *meter, double now)
{
    VEC_EACH (tally, &meter->tallies)
        (*tally)->seconds = tally_at(*tally, now);
    meter->as_of = MAX(meter->as_of, now);
}

void meter_list(const struct meter *meter, double now, struct arena *arena, Spent ***list, size_t *count)
{
    VEC_EACH (tally, &meter->tallies)
        spent_add(arena, list, count, (*tally)->what, tally_at(*tally, now));
}
